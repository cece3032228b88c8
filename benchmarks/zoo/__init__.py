"""A benchmark of fault detection on models that people ship."""
