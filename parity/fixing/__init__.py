"""Repairing a model: which nodes to keep in float32, and which to write another way."""
