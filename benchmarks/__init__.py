"""Measurements of parity itself. Run them from the repository's root with ``python -m``."""
