"""The ``onnxruntime`` target."""
