"""Precisions, tolerances and metrics: deciding whether two results agree."""
