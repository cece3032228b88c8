"""Users' own models: recognising their files, and putting them down the chain."""
