"""Have a release write what its users keep, and pack that as ``stored.tar.xz``.

Run it once, with the release's own interpreter, on a machine without a GPU:

    python tests/released/write_stored.py tests/released/<commit>

The files are packed as the release wrote them, except that the folders of this machine, which
tracebacks quote, get neutral names. In an archive, pytest does not collect the cases and bundles.
"""

import json
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image
from released_files import fuzz_until, read

import parity

CHECKOUT = Path(parity.__file__).parent.parent
STRICT = "--parity-no-known-faults"

SMALL = """\
description: A small convolution.
vary:
  N: {min: 1, max: 4, example: 3}
  H: {min: 3, max: 12, example: 8}
inputs:
  x: {shape: [N, 2, H, 5]}
graph:
  - {op: conv2d, filters: 3, kernel: 3, padding: 1, bias: true}
  - {op: relu}
frameworks: mxnet
"""

GAMMA = """\
description: MXNet's exporter ignores a fixed gamma.
vary:
  N: {min: 1, max: 9, example: 3}
inputs:
  x: {shape: [N, 2, 2, 2]}
graph:
  - {op: batch_norm, fix_gamma: true}
frameworks: mxnet
targets: onnxruntime
"""

CRASH = """\
description: Paddle's exporter aborts on NHWC.
inputs:
  x: {shape: [1, 2, 4, 5]}
graph:
  - {op: conv2d, filters: 4, kernel: 3, data_format: NHWC}
frameworks: paddle
targets: onnxruntime
"""

MODEL = """\
description: A saved ONNX model.
model: dense.onnx
vary:
  N: {min: 1, max: 4}
inputs:
  x: {shape: [N, 4]}
targets: onnxruntime
"""

FULL_GRAPH = """\
format: 1
description: Most fields of a graph.
layout: NCHW
seed: 7
vary:
  N: {min: 2, max: 8, step: 2, example: 4}
  K: {choices: [3, 1], example: 1}
  V: [signed, ties]
  OPSET: [17, 13]
sweep: pairs
opset: OPSET
inputs:
  x: {shape: [N, 2, 6, 5], values: V, scale: 0.5}
  counts: {shape: [N, 1], dtype: int32, uniform: [0, 9]}
  steps: {shape: [N, 1], uniform: [-3, 3], whole: true}
blocks:
  residual:
    inputs: [x]
    params: {width: null, size: 3}
    graph:
      - {op: conv2d, filters: width, kernel: size, padding: same, name: conv}
      - {op: relu, name: branch}
      - {op: add, inputs: [branch, x]}
graph:
  - op: conv2d
    filters: 4
    kernel: 3
    bias: true
    weights:
      weight: {file: weights.npz, key: kernel, axes: HWIO}
      bias: [0.5, -1, 2, 0]
  - {block: residual, width: 4, size: K, repeat: 2, name: early}
  - {op: flatten}
  - {op: dense, units: 10, name: scores}
  - {op: top_k, k: 3, name: best}
  - {op: negative, inputs: [counts], name: owed}
  - {op: abs, inputs: [steps], name: far}
outputs: [scores, best, owed, far]
weights: {file: weights.npz, rename: {weight: w}, partial: true}
frameworks: [tensorflow, paddle]
targets: [tensorrt, ort, tftrt]
precisions: [fp32, half, int8]
profiles: nightly
examples: 3
builder:
  workspace: 512
  optimization_level: 2
  flags: [SPARSE_WEIGHTS]
  keep_fp32: [scores]
  specialization: eager
  min_nodes: 2
  exclude: [TopKV2]
  max_batch: 8
native: cpu
coverage:
  tftrt: {engines: 1, nodes: 2, outside: [TopKV2]}
compare:
  scores: {top_k: 3, top_1: [1, 2]}
  best: {ties: true, order: any}
calibration: {batches: 4, method: percentile, percentile: 99.9}
variants:
  opset13: {opset: 13, frameworks: tensorflow, precisions: fp32}
  entropy: {method: entropy, precisions: int8, constrain: false}
allow_fallback: {int8-calibrator: The layers are small., tftrt-fp16: So are these.}
checks: [repeat, alone]
tolerances:
  int8: exact
  fp32: {rtol: 1e-4, atol: 1e-5, reason: What our service promises.}
known_faults:
  - id: ours
    reason: A large batch loses digits.
    versions: tensorrt>=8,<9
    stage: engine
    when: {vary: {N: {min: 6, max: 8}}}
    bound: {max_abs: 0.25}
"""

FULL_FILES = """\
description: Images and stored inputs.
layout: NHWC
inputs:
  photo:
    shape: [1, 8, 8, 3]
    image:
      path: [photo.png]
      resize: letterbox
      fill: 114
      filter: bicubic
      channels: bgr
      scale: 0.5
      mean: [1, 2, 3]
      std: 0.25
  x: {shape: [1, 8, 8, 3], file: samples.npz}
graph:
  - {op: add, inputs: [photo, x]}
calibration: other.npz
"""

FULL_MODEL = """\
model: {path: dense.onnx, onnx: dense.onnx, rename: {y: y}}
inputs:
  x: {shape: [2, 4]}
compare:
  y: {order: any, score: 1}
"""

SETTINGS = """\
format: 1
frameworks: [tensorflow, paddle]
targets: [tensorrt, onnxruntime]
precisions: [fp32, fp16, int8]
environments:
  tensorrt: tensorrt-8.5
  paddle: {preset: paddle, python: "3.11", packages: [paddlepaddle==3.2.2]}
  tensorflow: {interpreter: /opt/tf/bin/python, env: {LD_LIBRARY_PATH: /opt/tf/lib}}
variants:
  everything:
    frameworks: tensorflow
    targets: [tensorrt, tftrt]
    precisions: int8
    opset: 13
    calibrator: true
    method: entropy
    constrain: false
    builder: {workspace: 256, plugins: [libmine.so], specialization: none}
    native: gpu
    coverage: {engines: 2}
    environments: {tensorrt: tensorrt-rtx}
tolerances:
  int8: exact
  fp32: {rtol: 1e-4, atol: 1e-5, reason: What our service promises.}
  fp16: {peer: tf-trt, reason: To match the old suite.}
  tf32: {noise_rms: 3, floor: 0.001, reason: Long sums.}
  bf16: {noise: 5, ceiling: {rtol: 0.1, atol: 0.01}, reason: A plugin rounds twice.}
  fp8: {loss: 0.3, reason: Only the top class matters.}
known_faults:
  - id: pooling
    project: TensorRT
    kind: wrong
    reason: The last window is lost.
    link: https://example.com/1
    example: pooling
    versions: [tensorrt>=8.5, tensorrt-rtx<2]
    stage: [build, engine]
    sometimes: true
    when:
      frameworks: paddle
      targets: tensorrt
      precisions: [fp32, fp16]
      variants: everything
      capability: ">=7.5"
      opset: "<22"
      outside: false
      dynamic: true
      values: ties
      node:
        op: max_pool
        has: {ceil_mode: true}
        lacks: {padding: 0}
        rank: 4
        dtype: float32
        shared: false
        geometry: overhang
        before: {op: relu}
    bound: {wrong: [values, shape], message: window}
  - {id: coarse, reason: TF32., versions: tensorrt-rtx<2, stage: engine, bound: {precision: tf32}}
checks: [repeat, reload]
native: cpu
cache: 2.5
builds: 3
timeout: 120
per_gpu: 4
wheels: wheels
"""

PLANT = """\
import sys, pytest
sys.path.append({tests!r})
import planting
planting.in_engine(pytest.MonkeyPatch())
"""


def run(folder, *arguments, status=0):
    words = [sys.executable, "-m", "parity", *arguments]
    done = subprocess.run(words, cwd=folder)
    assert done.returncode == status, words


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def dense(folder):
    weight = np.arange(12, dtype="f4").reshape(4, 3) / 8 - 0.5
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"], "product")],
        "dense",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", 4])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["N", 3])],
        [numpy_helper.from_array(weight, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "dense.onnx")
    return weight


def records(folder):
    """One record of two runs, since known faults are on for one and off for the other."""
    write(folder / "pytest.ini", "")
    write(folder / "excused/small.parity.yaml", SMALL + "precisions: [fp32, fp16, int8]\n")
    write(folder / "excused/gamma.parity.yaml", GAMMA)
    write(folder / "strict/gamma.parity.yaml", GAMMA)
    write(folder / "strict/crash.parity.yaml", CRASH)
    for name, fault in (
        ("invalid", "mxnet-export-constant-name-twice"),
        ("strided", "onnxruntime-same-convolution-negative-padding"),
    ):
        text = (CHECKOUT / f"cases/faults/{fault}.parity.yaml").read_text()
        write(folder / f"strict/{name}.parity.yaml", text.replace("profiles: nightly\n", ""))
    run(folder, "run", "excused", "--json=excused.json")
    run(folder, "run", "strict", STRICT, "--parity-locate", "--json=strict.json", status=1)
    run(folder, "merge", "excused.json", "strict.json", "--json=run.json", status=1)
    for name in ("excused.json", "strict.json"):
        (folder / name).unlink()


def located(folder):
    """No real fault on the CPU can be laid to one layer, so the engine's kernels are flipped."""
    write(folder / "pytest.ini", "")
    write(folder / "small.parity.yaml", SMALL + "targets: onnxruntime\n")
    write(folder / "conftest.py", PLANT.format(tests=str(CHECKOUT / "tests")))
    run(folder, "run", ".", "--parity-locate", "--json=run.json", status=1)
    (folder / "conftest.py").unlink()


def judged(folder):
    folder.mkdir()
    x = np.arange(8, dtype="f4").reshape(2, 4)
    np.savez(folder / "inputs.npz", x=x)
    np.savez(folder / "outputs.npz", y=x @ dense(folder) + np.eye(2, 3, dtype="f4"))
    files = ("dense.onnx", "--inputs=inputs.npz", "--outputs=outputs.npz")
    run(folder, "judge", *files, "--precision=fp16", "--json=run.json", status=1)


def nights(folder):
    """A night that becomes the baseline, and one that fails and so fills the retry list."""
    write(folder / "pytest.ini", "")
    write(folder / "small.parity.yaml", SMALL + "targets: onnxruntime\n")
    write(folder / "gamma.parity.yaml", GAMMA)
    night = ("nightly", ".", "--history=history", "--require=onnxruntime", "--parity-examples=2")
    run(folder, *night)
    run(folder, *night, STRICT, status=1)


def retry_list(folder):
    from parity.checking.retry import Retry

    draws = {"small.parity.yaml::mxnet-onnxruntime-fp32": ("N=2,H=7,seed=77", "N=4,H=5,seed=78")}
    Retry(draws=draws, only=True).save(folder / "retry.json")


def bundles(folder):
    write(folder / "pytest.ini", "")
    source = folder / "source"
    write(source / "small.parity.yaml", SMALL + "variants: {old: {opset: 13, targets: ort}}\n")
    write(source / "gamma.parity.yaml", GAMMA)
    write(source / "model.parity.yaml", MODEL)
    dense(source)
    run(folder, "bundle", "recorded", "source", "--parity-examples=1")
    shutil.rmtree(source)
    run(folder, "run", "recorded", "--json=run.json")


def corpus(folder):
    """One mismatch and one error are kept, of whatever else the fuzzer meets."""
    folder.mkdir()
    kept = []
    for op, verdict in (("erf", "error"), ("batch_norm", "mismatch")):

        def wanted(op=op, verdict=verdict):
            return [
                path
                for path in folder.glob(f"mxnet-export-{op}-??????/finding.json")
                if read(path)["finished"] and read(path)["result"]["verdict"] == verdict
            ]

        def enough(op=op):
            return wanted() and (op == "erf" or (folder / "seeds.json").exists())

        fuzz_until(enough, folder, f"--op={op}", "--corpus=.")
        kept.append(wanted()[0])
    for path in set(folder.glob("*/finding.json")).difference(kept):
        shutil.rmtree(path.parent)


def documents(folder):
    """Cases and settings, and beside them what the release makes of each."""
    for name, text in (("graph", FULL_GRAPH), ("files", FULL_FILES), ("model", FULL_MODEL)):
        write(folder / f"{name}.parity.yaml", text)
    write(folder / "settings/parity.yaml", SETTINGS)
    dense(folder)
    ramp = np.arange(192, dtype="f4").reshape(1, 8, 8, 3)
    Image.fromarray(ramp[0].astype("u1")).save(folder / "photo.png")
    np.savez(folder / "samples.npz", x=ramp)
    np.savez(folder / "other.npz", x=ramp + 1, photo=-ramp)
    np.savez(
        folder / "weights.npz",
        kernel=np.ones((3, 3, 2, 4), "f4"),
        **{"scores.w": np.ones((10, 48), "f4")},
    )
    for path in (CHECKOUT / "cases").rglob("*.parity.yaml"):
        if path.parent.name != "models" and "images/" not in path.read_text():
            write(folder / "shipped" / path.relative_to(CHECKOUT / "cases"), path.read_text())
    cases = {}
    for path in sorted(folder.rglob("*.parity.yaml")):
        case = parity.load_case(path)
        fields = case.model_dump(mode="json", warnings=False)
        cases[str(path.relative_to(folder))] = {"hash": case.content_hash, "fields": fields}
    config = parity.load_config(folder / "settings/parity.yaml")
    assert config.model_fields_set == set(parity.Config.model_fields)
    text = json.dumps({"cases": cases, "settings": config.model_dump(mode="json")})
    write(folder / "loaded.json", text.replace(str(folder), "<folder>"))


def pack(root, archive):
    neutral = {
        str(root): "/project",
        sys.prefix: "/venv",
        str(CHECKOUT): "/checkout",
        str(Path.home() / ".pyenv"): "/python",
        str(Path.home()): "/home/user",
    }
    with lzma.open(archive, "wb", preset=9) as file, tarfile.open(fileobj=file, mode="w") as tar:
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            name = path.relative_to(root)
            if any(part.startswith((".", "__")) for part in name.parts):
                continue
            for own, other in neutral.items():
                if own.encode() in (content := path.read_bytes()):
                    assert path.suffix not in (".onnx", ".npz"), path
                    path.write_bytes(content.replace(own.encode(), other.encode()))
            entry = tarfile.TarInfo(str(name))
            entry.size = path.stat().st_size
            with path.open("rb") as content:
                tar.addfile(entry, content)


def main():
    os.environ["PARITY_CACHE_GIB"] = "0"
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for step in (documents, records, located, judged, nights, bundles, corpus):
            step(root / step.__name__)
        retry_list(root / "nights")
        pack(root, Path(sys.argv[1]) / "stored.tar.xz")


if __name__ == "__main__":
    main()
