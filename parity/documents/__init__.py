"""Reading the files that people type, and saying where they are wrong."""
