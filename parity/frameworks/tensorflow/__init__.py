"""TensorFlow, exported by tf2onnx."""

from parity.registry import FrameworkSpec, ModelFormat

TENSORFLOW = FrameworkSpec(
    name="tensorflow",
    title="TensorFlow",
    aliases=("tf",),
    default=True,
    packages=("tensorflow", "tf2onnx", "keras"),
    worker="parity.frameworks.tensorflow.worker",
    exporter="tensorflow-onnx",
    formats={
        "savedmodel": ModelFormat("a SavedModel"),
        "keras": ModelFormat("a Keras model", (".keras", ".h5", ".hdf5")),
        "graphdef": ModelFormat("a frozen GraphDef", (".pb",)),
        "tflite": ModelFormat("a TFLite model", (".tflite",)),
    },
    layout="NHWC",
    kernel_libraries=("libtensorflow_cc.so.2", "python/_pywrap_tensorflow_internal.so"),
    script="parity.reproducing.scripts.tensorflow:write",
)
