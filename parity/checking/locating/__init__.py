"""Finding where in a graph a mismatch comes from. The entry point is ``search.locate``."""
