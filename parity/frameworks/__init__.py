"""The frameworks. Each module named after one runs inside that framework's worker."""
