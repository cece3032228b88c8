"""The side that an engine is compared with: a graph of ops, a saved model or a bundle."""
