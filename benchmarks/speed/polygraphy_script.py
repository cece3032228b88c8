"""Runs in Polygraphy's environment: one process, and one dynamic engine for each job.

Its argument is a JSON file of jobs, each with an ``onnx`` file, the file to ``build``, ``fp16``,
the ``shapes`` to compare at, and the ``tactics`` of a builder that times its kernels.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator, CompareFunc
from polygraphy.logger import G_LOGGER


def _engine_runner(job: dict[str, Any]) -> Any:
    from polygraphy.backend import trt

    profile, (low, *_, high) = trt.Profile(), job["shapes"]
    for name, usual in job["shapes"][len(job["shapes"]) // 2].items():
        profile.add(name, min=low[name], opt=usual, max=high[name])
    options: dict[str, Any] = {"fp16": True} if job["fp16"] else {}
    timings = None
    if job["tactics"]:
        import tensorrt

        options["tactic_sources"] = [getattr(tensorrt.TacticSource, n) for n in job["tactics"]]
        options["memory_pool_limits"] = {tensorrt.MemoryPoolType.WORKSPACE: 4 << 30}
        options["load_timing_cache"] = timings = "timings.cache"
    config = trt.CreateConfig(profiles=[profile], **options)
    network = trt.NetworkFromOnnxPath(job["build"])
    engine = trt.engine_from_network(network, config, save_timing_cache=timings)
    if job["tactics"]:
        return trt.TrtRunner(engine)
    # Each shape is run once, so TensorRT-RTX would compile its specialised kernels in vain.
    from tensorrt_rtx import DynamicShapesKernelSpecializationStrategy as Strategy

    settings = engine.create_runtime_config()
    settings.dynamic_shapes_kernel_specialization_strategy = Strategy.NONE
    return trt.TrtRunner(engine.create_execution_context(settings))


def main() -> None:
    """Compare every job, and print how many comparisons were made."""
    G_LOGGER.module_severity = G_LOGGER.WARNING
    random, count = np.random.RandomState(0), 0
    for job in json.loads(Path(sys.argv[1]).read_text("utf-8")):
        feeds = [
            {name: random.standard_normal(shape).astype("float32") for name, shape in own.items()}
            for own in job["shapes"]
        ]
        witness = OnnxrtRunner(SessionFromOnnx(job["onnx"]))
        other = _engine_runner(job) if job["gpu"] else OnnxrtRunner(SessionFromOnnx(job["onnx"]))
        results = Comparator.run([witness, other], data_loader=feeds)
        compare = CompareFunc.simple(rtol=job["bound"], atol=job["bound"])
        if not Comparator.compare_accuracy(results, compare_func=compare):
            sys.exit(f"{job['onnx']} differs")
        count += len(feeds)
    print(count)


if __name__ == "__main__":
    main()
