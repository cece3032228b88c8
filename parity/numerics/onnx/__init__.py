"""Working on ONNX graphs: converting them to a precision, and emulating one on the CPU."""
