"""TensorRT as the frameworks embed it: they cut the graph into engines and run the rest."""
