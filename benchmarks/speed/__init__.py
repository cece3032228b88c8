"""How fast parity is, alone and beside Polygraphy. docs/speed.md gives the method."""
