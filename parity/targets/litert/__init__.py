"""LiteRT, which runs what TensorFlow's converter writes."""
