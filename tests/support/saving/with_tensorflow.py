"""Writes TensorFlow models as its users do. Run by the tensorflow environment's Python."""

import os
import sys

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

os.chdir(sys.argv[1])
keras.utils.set_random_seed(1)
random = np.random.RandomState(0)


def saved(name, function, *specs):
    module = tf.Module()
    specs = [tf.TensorSpec(s, name="x") if isinstance(s, list) else s for s in specs]
    module.call = tf.function(function, input_signature=specs, autograph=False)
    tf.saved_model.save(module, name, module.call.get_concrete_function())


def freeze(name, function):
    frozen = convert_variables_to_constants_v2(function.get_concrete_function())
    tf.io.write_graph(frozen.graph, ".", name, as_text=False)


def classifier():
    image = keras.Input((12, 10, 3), name="image")
    y = keras.layers.Conv2D(8, 3, bias_initializer="random_normal")(image)
    y = keras.layers.BatchNormalization(gamma_initializer="random_uniform")(y)
    y = keras.layers.MaxPool2D()(keras.layers.ReLU()(y))
    return keras.Model(image, keras.layers.Dense(5, name="scores")(keras.layers.Flatten()(y)))


model = classifier()
model.save("clean.keras")
model.save("clean.h5")
model.save_weights("only.weights.h5")
model.export("clean_saved", verbose=False)
spec = tf.TensorSpec([None, 12, 10, 3], name="image")
call = tf.function(lambda image: model(image), input_signature=[spec])
freeze("clean.pb", call)
tf.io.write_graph(call.get_concrete_function().graph, ".", "unfrozen.pb", as_text=False)
tf2onnx.convert.from_function(call, [spec], inputs_as_nchw=["image"], output_path="nchw.onnx")

converter = tf.lite.TFLiteConverter.from_saved_model("clean_saved")
with open("clean.tflite", "wb") as file:
    file.write(converter.convert())
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: (
    [random.randn(1, 12, 10, 3).astype("f4")] for _ in range(20)
)
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = tf.int8
with open("int8.tflite", "wb") as file:
    file.write(converter.convert())

wide = [keras.layers.Conv2D(64, 3), keras.layers.BatchNormalization(), keras.layers.ReLU()]
large = keras.Sequential([keras.Input((6, 6, 64)), *wide, keras.layers.Conv2D(64, 3)])
large.save("wide.keras")
freeze("wide.pb", tf.function(lambda x: large(x), [tf.TensorSpec([None, 6, 6, 64])]))

ids, extra = keras.Input((None,), dtype="int32", name="ids"), keras.Input((4,), name="extra")
pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(37, 4)(ids))
outputs = {"sum": pooled + extra, "product": pooled * extra}
keras.Model({"ids": ids, "extra": extra}, outputs).save("two_inputs.keras")

keras.Model(extra, {"one": extra * 2, "more": [extra + 1, extra - 1]}).save("nested.keras")
saved("labelled", lambda x: {"p": tf.nn.softmax(x), "label": tf.as_string(x)}, [2, 3])
saved("noisy", lambda x: x + tf.random.normal([2, 3]), [2, 3])

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    x = tf.compat.v1.placeholder("float32", [None, 4])
    y = x @ tf.compat.v1.get_variable("w", [4, 3], use_resource=False)
    session.run(tf.compat.v1.global_variables_initializer())
    tf.compat.v1.saved_model.simple_save(session, "reference_variables", {"x": x}, {"y": y})

wide = random.randn(256, 64).astype("f4")
saved("wide", lambda x: x @ wide, [None, 256])
converter = tf.lite.TFLiteConverter.from_saved_model("wide")
converter.optimizations = [tf.lite.Optimize.DEFAULT]
with open("dynamic_range.tflite", "wb") as file:
    file.write(converter.convert())

marked = keras.layers.Lambda(lambda x: (open("code-ran", "w").close(), x)[1], output_shape=(4,))
for name in ("lambda.keras", "lambda.h5"):
    keras.Model(extra, marked(extra)).save(name)
saved("python_saved", lambda x: tf.ensure_shape(tf.py_function(abs, [x], "float32"), [2]), [2])

gather = tf.function(lambda x: tf.gather(x, [3, 0], axis=1), [tf.TensorSpec([2, 5], "int8", "x")])
freeze("gather.pb", gather)
saved("unranked", lambda x: tf.tanh(x), tf.TensorSpec(None, name="x"))

saved("area_resize", lambda x: tf.image.resize(x, [3, 3], "area"), [1, 7, 7, 1])
saved("exact_gelu", tf.nn.gelu, [2, 16])
saved("resize_3_to_5", lambda x: tf.image.resize(x, [5, 5]), [1, 3, 3, 1])
kernel = random.randn(1, 1, 2, 3).astype("f4")
saved("strided_same", lambda x: tf.nn.conv2d(x, kernel, 4, "SAME"), [1, None, None, 2])
if os.path.exists("code-ran"):
    os.remove("code-ran")
