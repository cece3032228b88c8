"""Runs in a worker: reading straight-line framework code off the real lowerings."""
