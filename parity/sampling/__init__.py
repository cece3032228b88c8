"""Choosing the shapes and values that an item is checked on."""
