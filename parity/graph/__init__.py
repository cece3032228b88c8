"""What a graph computes: its nodes, ops, shapes, values and float64 reference."""
