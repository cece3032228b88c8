"""Case files and settings: their schema, their validation, and the known faults."""
