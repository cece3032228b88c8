"""Finding faults with random graphs."""
