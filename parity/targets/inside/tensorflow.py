"""Runs in a worker: TF-TRT."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from parity.arrays import Tensors
from parity.errors import UnsupportedError
from parity.frameworks.lowering import Names
from parity.targets.inside.plans import summary

# An engine op that cannot run its engine has to fail, and not run the same nodes natively.
os.environ["TF_TRT_ALLOW_ENGINE_NATIVE_SEGMENT_EXECUTION"] = "False"

_ENGINE = "TRTEngineOp"
_NO_WORK = {"Const", "Identity", "IdentityN", "NoOp", "Placeholder"}
_PLAN = re.compile(b"[pf]trt")
_ENGINES_FOR_SHAPES = 1000


def tensorrt_version() -> str:
    """The release that TensorFlow has loaded."""
    advice = "the preset tftrt has TensorFlow 2.14 with TensorRT 8.5: --parity-env tftrt=tftrt"
    if tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 18):
        raise UnsupportedError(
            f"TF-TRT was removed in TensorFlow 2.18, and this is {tf.__version__}; {advice}"
        )
    from tensorflow.compiler.tf2tensorrt import _pywrap_py_utils as linked

    if not linked.is_tensorrt_enabled():
        raise UnsupportedError(f"this TensorFlow has no TensorRT, or cannot load it; {advice}")
    return ".".join(map(str, linked.get_loaded_tensorrt_version()))


def convert(
    folder: str,
    names: Names,
    precision: str,
    profile: dict[str, list[list[int]]],
    dtypes: dict[str, str],
    settings: dict[str, Any],
    calibration: list[Tensors],
) -> None:
    """Convert ``saved_model``, build its engines, and save it all as ``converted``."""
    from tensorflow.python.compiler.tensorrt.trt_convert import TrtGraphConverterV2

    os.environ["TF_TRT_OP_DENYLIST"] = ",".join(settings["exclude"])
    dynamic = settings["max_batch"] is None
    converter = TrtGraphConverterV2(
        input_saved_model_dir=f"{folder}/saved_model",
        use_dynamic_shape=dynamic,
        max_workspace_size_bytes=settings["workspace"] << 20,
        precision_mode=precision.upper(),
        minimum_segment_size=settings["min_nodes"],
        use_calibration=bool(calibration),
        # With an implicit batch, any other change of shape takes another engine.
        allow_build_at_runtime=not dynamic,
        maximum_cached_engines=1 if dynamic else _ENGINES_FOR_SHAPES,
    )

    def named(batches: list[Tensors]) -> Iterator[dict[str, Any]]:
        return ({names["inputs"][n]: tf.constant(v) for n, v in b.items()} for b in batches)

    if dynamic:
        shapes = [{name: ends[end] for name, ends in profile.items()} for end in (1, 0, 2)]
    else:
        opened = {name: ends[0][:1] != ends[2][:1] for name, ends in profile.items()}
        batch = settings["max_batch"]
        shapes = [{n: [batch, *e[1][1:]] if opened[n] else e[1] for n, e in profile.items()}]
    blanks = [{n: np.zeros(shape, dtypes[n]) for n, shape in own.items()} for own in shapes]
    converter.convert((lambda: named(calibration)) if calibration else None)
    converter.build(lambda: named(blanks))
    converter.save(f"{folder}/converted")


class Converted:
    """The converted model, loaded again."""

    def __init__(self, folder: str, names: Names, **_: Any) -> None:
        self._folder, self._names = Path(folder, "converted"), names
        self._loaded = tf.saved_model.load(str(self._folder))
        self._function = self._loaded.signatures["serving_default"]

    def run(self, feeds: Tensors) -> Tensors:
        """Call the signature."""
        inputs, outputs = self._names["inputs"], self._names["outputs"]
        results = self._function(**{inputs[name]: tf.constant(v) for name, v in feeds.items()})
        return {name: np.asarray(results[key]) for name, key in outputs.items()}

    def caches(self) -> bool:
        """What is compared has been through its files already."""
        return False

    def describe(self) -> dict[str, Any]:
        """The partition of the graph that was loaded."""
        records = (
            record.numpy()
            for path in sorted(self._folder.glob("assets/trt-serialized-engine.*"))
            for record in tf.data.TFRecordDataset(str(path)).take(1)
        )
        # A record is a message for which the wheel has no Python class. The engine is its end.
        plans = (record[found.start() :] for record in records if (found := _PLAN.search(record)))
        engines, inside, outside = partition(self._function.graph.as_graph_def())
        return summary(engines, inside, outside, plans)


def partition(graph: Any) -> tuple[int, int, list[str]]:
    """The number of engines, the number of nodes in them, and the op of each other node."""
    functions = {function.signature.name: function for function in graph.library.function}

    def working(nodes: Any) -> Iterator[Any]:
        for node in nodes:
            if node.op.endswith("PartitionedCall"):
                yield from working(functions[node.attr["f"].func.name].node_def)
            elif node.op not in _NO_WORK:
                yield node

    nodes = list(working(graph.node))
    segments = [functions[n.attr["segment_func"].func.name] for n in nodes if n.op == _ENGINE]
    inside = sum(len(list(working(segment.node_def))) for segment in segments)
    return len(segments), inside, [node.op for node in nodes if node.op != _ENGINE]
