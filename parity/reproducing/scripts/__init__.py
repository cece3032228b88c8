"""The text of the standalone scripts."""
