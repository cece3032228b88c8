"""Wrong values when running tanh in FP32 with TensorRT

Exits with 0 if the fault does not show.
"""

from __future__ import annotations

import base64
import itertools
import logging
import math
import sys
import tempfile
import traceback
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tensorrt as trt
from cuda.bindings import driver
from numpy.typing import NDArray


def unpack(text: str) -> bytearray:
    """Data that is stored in this file."""
    return bytearray(zlib.decompress(base64.b64decode(text)))


# The ONNX model; large weights are shown as inputs.
#   <
#      ir_version: 8,
#      opset_import: ["" : 17, "ai.onnx.ml" : 2]
#   >
#   tf2onnx (float[4,16] input_0) => (float[4,16] output_0) {
#      [Tanh] output_0 = Tanh (input_0)
#   }
MODEL = bytes(
    unpack(
        "eNrj4BBiL0kzys/Lq5DiNtQzNNczUPDLz0u16mDkkudiz8wrKC2JNxDiyC8tAbOkWEIS8zKUwCRcZ5Bqcn5eWWpRSWqK"
        "QlpRfq5Cknp8fGZeWmpRal5yanxBTmJmXrypepQkwkA+Lh4ORiEOLiYOFiAWSJLigluBLufEwsUgIOjEx8WVmKkHsk4v"
        "N0eACQCNcy6I"
    )
)


BUILD = {
    "profiles": [{"input_0": ((4, 16), (4, 16), (4, 16))}],
    "settings": {"workspace": 4096, "optimization_level": None, "flags": []},
    "tf32": False,
    "typed": False,
    "flag": None,
    "dtype": None,
    "products_only": False,
    "kept": {},
}


RTX = False


INPUTS = {
    "input_0": np.array(
        [
            -0.9678237,
            1.7906101,
            1.6312127,
            -0.30970752,
            0.76767457,
            -1.1398783,
            -1.7326503,
            -0.3449344,
            0.8649775,
            -1.8355604,
            -1.0321767,
            -0.9443777,
            1.7980374,
            -0.9065784,
            1.8993213,
            0.84169614,
            -1.6467446,
            0.59698737,
            0.56112176,
            -0.7855648,
            -0.2258903,
            0.36569974,
            -0.951451,
            0.4877463,
            1.4847468,
            -0.60860884,
            -0.0048463857,
            0.04405456,
            -0.19607486,
            -0.95827395,
            0.8756038,
            1.1954017,
            -0.46506375,
            2.1441295,
            -0.87997305,
            -0.21679601,
            -1.2548351,
            1.054804,
            0.6361971,
            -2.2665129,
            -0.4686872,
            2.197173,
            0.7550621,
            -0.66199833,
            1.1251706,
            0.5208444,
            -0.86741954,
            0.29699865,
            -1.0791823,
            0.5508939,
            -0.11881833,
            0.6874447,
            0.82068014,
            0.58316445,
            -1.0155462,
            1.2847275,
            1.0616747,
            0.4289711,
            -1.5145444,
            -0.39044636,
            -1.0120057,
            0.62072164,
            -0.78360295,
            -0.4737849,
        ],
        "float32",
    ).reshape((4, 16)),
}
# The framework's own result, before the export.
EXPECTED = {
    "output_0": np.array(
        [
            -0.7477464,
            0.94582486,
            0.9262341,
            -0.30017102,
            0.6455752,
            -0.8143731,
            -0.93936837,
            -0.33187547,
            0.69881326,
            -0.9503672,
            -0.7747799,
            -0.73722714,
            0.9466024,
            -0.719486,
            0.9561792,
            0.68670636,
            -0.9284095,
            0.53490233,
            0.50880927,
            -0.65588915,
            -0.222125,
            0.3502246,
            -0.74043924,
            0.45242584,
            0.9023536,
            -0.5431471,
            -0.004846348,
            0.04402608,
            -0.19360018,
            -0.74350595,
            0.7042101,
            0.83224666,
            -0.4342023,
            0.9729142,
            -0.7064058,
            -0.21346216,
            -0.84963393,
            0.783667,
            0.5623046,
            -0.97873235,
            -0.43713802,
            0.9756073,
            0.6381592,
            -0.57969177,
            0.8093599,
            0.47835144,
            -0.7000607,
            0.28856355,
            -0.7928957,
            0.5011899,
            -0.118262306,
            0.596338,
            0.6754399,
            0.5249616,
            -0.7680463,
            0.8577394,
            0.786304,
            0.4044611,
            -0.9077421,
            -0.37174496,
            -0.7665903,
            0.5516303,
            -0.65476984,
            -0.44125238,
        ],
        "float32",
    ).reshape((4, 16)),
}


Array = NDArray[Any]


# A value at float32's end stands for "nothing", as the maximum of an empty window does. Where both
# sides have it, or one has the infinity beside it, it must not set the scale that the other
# values are held to.
FLOAT_END = 3e38


Finding = dict[str, Any]


class Limits(NamedTuple):
    """The largest error of each element, the largest root-mean-square error, the least cosine."""

    each: Array | float = 0.0
    rms: float = np.inf
    cosine: float | None = None
    rounding: Array | float = np.inf  # what rounding explains, which a ceiling may cut to `each`
    slices: Sequence[Array] = ()  # for each axis, the root-mean-square error of each slice
    gains: Sequence[tuple[Array | None, float]] = ()  # see `Difference.direction`


# Where rounding explains them, this share of the elements may lie beyond a ceiling.
_STRAYS = 1e-4


def _fault(
    kind: str,
    words: str,
    got: Array,
    want: Array,
    bad: Array,
    at: np.intp,
    allowed: float | None = None,
) -> Finding:
    index = tuple(map(int, np.unravel_index(at, bad.shape)))
    ours, theirs = got[index], want[index]
    message = (
        f"{bad.sum():,} of {bad.size:,} elements ({bad.mean():.1%}) {words}; "
        f"worst at {list(index)}: got {ours!s}, wanted {theirs!s}"
    )
    return {
        "kind": kind,
        "message": message if allowed is None else f"{message}, allowed ±{allowed:.3g}",
        "bad_share": float(bad.mean()),
        "index": index,
        "got": float(ours) if np.isfinite(ours) else None,
        "want": float(theirs) if np.isfinite(theirs) else None,
        "allowed": allowed,
    }


def inner(one: Array, other: Array) -> float:
    """The sum of the products, in float64 and without a copy."""
    return float(np.einsum("i,i->", one.reshape(-1), other.reshape(-1), dtype=np.float64))


def rms(values: Array) -> float:
    """The root of the mean square; 0 for no values."""
    return math.sqrt(inner(values, values) / values.size) if values.size else 0.0


def cosine(got: Array, want: Array, size: float) -> float:
    """The cosine similarity of two flat arrays. ``size`` is ``rms(want)``."""
    norms = rms(got) * size
    return min(inner(got, want) / got.size / norms, 1.0) if norms else float((got == want).all())


def peak(values: Array) -> float:
    """The largest magnitude; 0 for no values."""
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def finite_peak(values: Array) -> float:
    """The same among the finite values."""
    largest = peak(values)
    return largest if math.isfinite(largest) else peak(values[np.isfinite(values)])


def gain(error: Array, direction: Array) -> float:
    """The multiple of ``direction`` that fits the error best."""
    return inner(error, direction) / inner(direction, direction)


INFINITE = 1e300  # stands for infinity, which strict JSON cannot hold


def ratio(part: float, whole: float) -> float:
    """``part / whole``, where nothing of nothing is 0 and the result is always finite."""
    if part == 0:
        return 0.0
    return min(part / whole, INFINITE) if whole else INFINITE


def signed_error(got: Array, want: Array) -> Array:
    """Differences, as float64; 0 where either side is not finite."""
    with np.errstate(invalid="ignore"):
        error = np.subtract(got, want, dtype=np.float64)
    finite = np.isfinite(error)
    return np.asarray(error) if finite.all() else np.where(finite, error, 0.0)


def slice_means(values: Array) -> list[Array]:
    """For each axis, the mean of each slice along it."""
    found = []
    while values.ndim:
        found.append(values.reshape(len(values), -1).mean(axis=1))
        values = values.mean(axis=0)
    return found


class Difference:
    """Two float arrays of one shape. Their ``ends``, where both mean "nothing", count as 0."""

    def __init__(self, got: Array, want: Array) -> None:
        self.ends: Array | None = None
        if finite_peak(want) > FLOAT_END:
            with np.errstate(invalid="ignore", over="ignore"):
                alike = np.isfinite(want) & (got * np.sign(want) > FLOAT_END)
            self.ends = ends = alike & (np.abs(want) > FLOAT_END)
            got, want = np.where(ends, 0, got), np.where(ends, 0, want)
        self.got, self.want = got, want
        self.finite = np.isfinite(got) & np.isfinite(want)
        whole = self.finite.all()
        self.ours, self.theirs = (v.reshape(-1) if whole else v[self.finite] for v in (got, want))

    def direction(self, skip: Array | None = None) -> Array:
        """What a wrong scale would scale: the wanted values, or what a block adds to its input."""
        return signed_error(self.want, np.zeros(()) if skip is None else skip)

    def judge(self, limits: Limits) -> tuple[float, Finding | None]:
        """The share of the limits that is used, and the first of them that is broken."""
        got, want = self.got, self.want
        signed = signed_error(got, want)
        error = np.abs(signed)
        error_rms = rms(error)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            shares = error / limits.each
            np.copyto(shares, 0, where=error == 0)
            if 0 < np.count_nonzero(shares > 1) <= _STRAYS * shares.size:
                stray = (shares > 1) & np.isfinite(limits.rounding)
                shares = np.where(stray, error / limits.rounding, shares)
        shaped, pattern = self._pattern(signed, limits)
        used = max(peak(shares), ratio(error_rms, limits.rms), shaped)

        strange = ~self.finite & (got != want) & ~(np.isnan(got) & np.isnan(want))
        if strange.any():
            words = "differ in being NaN or infinite"
            return used, _fault("nonfinite", words, got, want, strange, strange.argmax())
        if (shares > 1).any():
            at, kind, words = shares.argmax(), "values", "are out of tolerance"
            explained = np.isfinite(limits.rounding) & (error <= limits.rounding)
            if explained.all() and error_rms <= limits.rms:
                kind, words = "ceiling", "are beyond the ceiling"
            allowed = np.broadcast_to(limits.each, error.shape).flat[at]
            return used, _fault(kind, words, got, want, shares > 1, at, allowed)
        if error_rms > limits.rms:
            words = (
                f"are off by more than the {limits.rms:.3g} allowed on average "
                f"(root-mean-square error {error_rms:.3g})"
            )
            bad = error > limits.rms
            return used, _fault("values", words, got, want, bad, error.argmax(), limits.rms)
        if pattern:
            return used, pattern
        if limits.cosine is not None:
            similarity = cosine(self.ours, self.theirs, rms(self.theirs))
            if similarity < limits.cosine:
                message = f"has cosine similarity {similarity:.4f}, below {limits.cosine}"
                return used, {"kind": "values", "message": message}
        return used, None

    def _pattern(self, error: Array, limits: Limits) -> tuple[float, Finding | None]:
        """The same for the limits on single slices and on a gain."""
        found: list[tuple[float, str]] = [(0.0, "")]
        means = slice_means(np.square(error)) if limits.slices else []
        for axis, (mean, allowed) in enumerate(zip(means, limits.slices, strict=True)):
            with np.errstate(divide="ignore", invalid="ignore"):
                at = int(np.argmax(np.where(mean > 0, np.sqrt(mean) / allowed, 0)))
            size = math.sqrt(mean[at])
            words = f"is off at index {at} of axis {axis}, by {size:.3g} (root mean square)"
            found.append((ratio(size, float(allowed[at])), f"{words}, allowed {allowed[at]:.3g}"))
        for skip, limit in limits.gains:
            scale = gain(error, self.direction(skip))
            what = "is" if skip is None else "adds to its input something that is"
            words = f"{what} scaled by {1 + scale:.6g} throughout, allowed ±{limit:.2g}"
            found.append((ratio(abs(scale), limit), words))
        used, words = max(found)
        return used, {"kind": "values", "message": words} if used > 1 else None


Tensors = dict[str, Array]


def report(name: str, finding: Finding | None, *arrays: Array) -> None:
    """If something was found, print it with what was got and expected, and exit with 1."""
    if finding:
        kind = finding["kind"] if finding["kind"] in ("missing", "shape", "dtype") else "values"
        print(f"MISMATCH in {name}, {kind}: {finding['message']}")
        with np.printoptions(threshold=64, edgeitems=2, linewidth=100):
            for title, array in zip(("got", "expected"), arrays, strict=False):
                print(f"{title}:\n{array}")
        sys.exit(1)


def structure_fault(got: Array | None, want: Array) -> Finding | None:
    """The output has to exist, with the wanted shape and dtype."""
    if got is None:
        return {"kind": "missing", "message": "is missing"}
    if got.shape != want.shape:
        message = f"has shape {list(got.shape)}, wanted {list(want.shape)}"
        return {"kind": "shape", "message": message}
    if got.dtype != want.dtype:
        return {"kind": "dtype", "message": f"has dtype {got.dtype}, wanted {want.dtype}"}
    return None


def paired(name: str, results: Tensors, expected: Tensors) -> tuple[Array, Array]:
    """An output and what is expected of it, once they are seen to have one shape and dtype."""
    report(name, structure_fault(results.get(name), expected[name]))
    return np.atleast_1d(results[name]), np.atleast_1d(expected[name])


STORED = {
    "slices 0": np.array(
        [
            2.7874333741879277e-06,
            2.3146753721616605e-06,
            2.415643230576449e-06,
            2.1499540787478177e-06,
        ],
        "float64",
    ).reshape((4,)),
    "slices 1": np.array(
        [
            3.5085827476409523e-06,
            2.578891235921852e-06,
            2.6314370607307142e-06,
            2.2381348063511854e-06,
            2.9490749542362644e-06,
            2.8888275184756834e-06,
            2.992129420759948e-06,
            2.566462772084592e-06,
            3.2971660342071845e-06,
            2.954491074417526e-06,
            2.7469974661063726e-06,
            2.345548800649328e-06,
            2.72361270398995e-06,
            2.7528055283440325e-06,
            3.0764312507066584e-06,
            2.26889447101048e-06,
        ],
        "float64",
    ).reshape((16,)),
}


def check(results, expected):
    name = "output_0"
    got, want = paired(name, results, expected)
    limits = Limits(
        each=1.6689300537109375e-06,
        rms=6.807715666197107e-07,
        cosine=None,
        slices=[STORED["slices 0"], STORED["slices 1"]],
        gains=[(None, 2e-06)],
    )
    _, finding = Difference(got, want).judge(limits)
    report(name, finding, got, want)


def _checked(reply: tuple[Any, ...]) -> Any:
    status, *values = reply
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA reports {status.name}")
    return values[0] if values else None


@cache
def device() -> dict[str, Any]:
    """Make the first visible GPU current, and describe it."""
    _checked(driver.cuInit(0))
    handle = _checked(driver.cuDeviceGet(0))
    _checked(driver.cuCtxSetCurrent(_checked(driver.cuDevicePrimaryCtxRetain(handle))))
    kinds = driver.CUdevice_attribute
    parts = (
        kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )
    return {
        "name": _checked(driver.cuDeviceGetName(256, handle)).split(b"\0")[0].decode(),
        "capability": [_checked(driver.cuDeviceGetAttribute(part, handle)) for part in parts],
    }


@cache
def stream() -> int:
    """The stream on which engines run."""
    device()
    return int(_checked(driver.cuStreamCreate(0)))


class Buffer:
    """Device memory that grows on demand, and is freed with the object."""

    def __init__(self) -> None:
        self.address = 0
        self._size = 0

    def __del__(self) -> None:
        if self.address:
            driver.cuMemFree(self.address)

    def reserve(self, size: int) -> None:
        """Make room for ``size`` bytes. What was there may be lost."""
        if size > self._size or not self.address:
            old, self.address, self._size = self.address, 0, 0
            if old:
                _checked(driver.cuMemFree(old))
            self.address, self._size = int(_checked(driver.cuMemAlloc(max(size, 1)))), size

    def fill(self, size: int, byte: int) -> None:
        """Set the first ``size`` bytes."""
        self.reserve(size)
        _checked(driver.cuMemsetD8(self.address, byte, size))

    def enqueue_fill(self, size: int) -> None:
        """Have the stream set the first ``size`` bytes to zero."""
        self.reserve(size)
        _checked(driver.cuMemsetD8Async(self.address, 0, size, stream()))

    def upload(self, array: Array) -> None:
        """Copy an array in."""
        array = np.ascontiguousarray(array)
        self.reserve(array.nbytes)
        if array.size:
            _checked(driver.cuMemcpyHtoD(self.address, array.ctypes.data, array.nbytes))

    def download(self, size: int) -> Array:
        """Copy the first ``size`` bytes out."""
        array = np.empty(size, np.uint8)
        _checked(driver.cuMemcpyDtoH(array.ctypes.data, self.address, size))
        return array


class Allocator(trt.IOutputAllocator):
    """Gives the engine as much as it asks for, and notes the shape that it then reports."""

    def __init__(self, buffer: Buffer) -> None:
        trt.IOutputAllocator.__init__(self)
        self._buffer = buffer
        self.shape: tuple[int, ...] | None = None

    def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
        self._buffer.reserve(size)
        return self._buffer.address

    def reallocate_output_async(
        self, name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int:
        return self.reallocate_output(name, memory, size, alignment)

    def notify_shape(self, name: str, shape: Any) -> None:
        self.shape = tuple(shape)


BITS = {"BF16": "uint16", "FP8": "uint8"}


_LOG = logging.getLogger(__name__)


class _Logger(trt.ILogger):
    """Keeps the errors, prints warnings too so that they outlive a crash, and logs the rest."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(message)
        line = f"[TensorRT {severity.name.lower()}] {message}"
        if int(severity) <= int(trt.ILogger.Severity.WARNING):
            print(line, file=sys.stderr)
        else:
            _LOG.log(logging.INFO if severity.name == "INFO" else logging.DEBUG, line)


LOGGER = _Logger()


_DOUBLE = ("float64", "float32")


_DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "BOOL": "bool",
    **BITS,
}


# Outputs are filled before each run, so that what a kernel leaves unwritten cannot pass for an
# answer. Both bytes make a float NaN or absurd; they alternate since either is a fair integer.
_POISONS = (0xFF, 0x7F)


def from_bits(bits: Array) -> Array:
    """The values of bfloat16 if the integers have two bytes, and else those of E4M3."""
    if bits.itemsize == 2:
        return np.asarray(bits.astype(np.uint32) << np.uint32(16), np.uint32).view(np.float32)
    exponent, mantissa = (bits >> 3 & 15).astype(np.int32), bits & 7
    size = np.ldexp(np.where(exponent > 0, mantissa + 8, 2 * mantissa), exponent - 10)
    return np.asarray(np.where(bits & 127 == 127, np.nan, np.where(bits > 127, -size, size)), "f4")


def require(result: Any, failure: str) -> Any:
    """Return ``result``, unless it is the None or False by which TensorRT reports failure."""
    if result is None or result is False:
        cause = f": {LOGGER.errors[0].strip()}" if LOGGER.errors else ""
        raise RuntimeError(failure + cause)
    return result


def synchronise() -> None:
    """Wait for all work, and raise if any of it failed."""
    _checked(driver.cuCtxSynchronize())


def to_bits(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """The other way, for values that the type holds exactly."""
    values = np.asarray(values, np.float32)
    if dtype.itemsize == 2:
        return np.asarray(values.view(np.uint32) >> 16, dtype)
    steps = from_bits(np.arange(128, dtype=np.uint8))  # they rise, and end in NaN
    return np.asarray(np.searchsorted(steps, np.abs(values)) | np.signbit(values) * 128, dtype)


class Executor:
    """A deserialised engine and its execution context.

    By default TensorRT-RTX runs general kernels or specialised ones, whichever it has compiled.
    So that a result depends on neither timing nor the cache, a context here uses one kind only.
    """

    def __init__(
        self,
        plan: Any,
        kernels: bytes = b"",
        *,
        specialise: bool = True,
        host_code: bool = False,
        profile: int = 0,
    ) -> None:
        device()
        self._runtime = trt.Runtime(LOGGER)
        if host_code and hasattr(self._runtime, "engine_host_code_allowed"):
            self._runtime.engine_host_code_allowed = True
        self._engine = require(
            self._runtime.deserialize_cuda_engine(plan), "TensorRT cannot load the engine"
        )
        self._profile = profile
        self._configs: tuple[Any, ...] = ()
        self._cache: Any = None
        self._open(kernels, specialise)

    def _open(self, kernels: bytes, specialise: bool) -> None:
        self._context = require(
            self._engine.create_execution_context(*self._configs[-1:]),
            "TensorRT cannot create a context",
        )
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        self._inputs = [n for n in names if self._engine.get_tensor_mode(n).name == "INPUT"]
        self._outputs = [name for name in names if name not in self._inputs]
        if self._profile and self.dynamic:
            chosen = self._context.set_optimization_profile_async(self._profile, stream())
            require(chosen, f"the engine has no profile {self._profile}")
        on_host = (n for n in self._inputs if self._engine.get_tensor_location(n).name == "HOST")
        self._on_host: Tensors = {name: np.zeros(0) for name in on_host}
        """The inputs that are shapes, whose values the context reads here."""
        self._buffers = {name: Buffer() for name in names if name not in self._on_host}
        self._poisons = itertools.cycle(_POISONS)
        self._allocators: dict[str, Allocator] = {}

    def __del__(self) -> None:
        vars(self).pop("_context", None)  # before the cache and the engine that it points to

    def _ends(self, name: str, profile: int) -> list[list[int]]:
        ends = [self._engine.get_tensor_shape(name)] * 3
        if -1 in tuple(ends[0]):
            ends = self._engine.get_tensor_profile_shape(name, profile)
        return [[*end] for end in ends]

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        for name in self._inputs:
            # The parser puts __ before the name of an input that is also an output.
            if (own := name if name in feeds else name.removeprefix("__")) not in feeds:
                raise RuntimeError(f"the engine has an input {name!r}, which the model lacks")
            value = self._as_input(name, feeds[own])
            accepted = self._context.set_input_shape(name, value.shape)
            require(accepted, f"the engine refuses shape {list(value.shape)} for {name!r}")
            if name in self._on_host:
                held = self._on_host[name] = np.ascontiguousarray(value)
                bound = self._context.set_tensor_address(name, held.ctypes.data)
                require(bound, f"cannot bind {name!r}")
            else:
                self._buffers[name].upload(value)
        shapes = {name: tuple(self._context.get_tensor_shape(name)) for name in self._outputs}
        poison = next(self._poisons)
        for name, shape in shapes.items():
            if min(shape, default=0) >= 0:
                self._buffers[name].fill(math.prod(shape) * self._dtype(name).itemsize, poison)
                continue
            if name not in self._allocators:
                self._allocators[name] = Allocator(self._buffers[name])
                self._context.set_output_allocator(name, self._allocators[name])
            self._allocators[name].shape = None
        for name in self._buffers.keys() - self._allocators.keys():
            bound = self._context.set_tensor_address(name, self._buffers[name].address)
            require(bound, f"cannot bind {name!r}")
        synchronise()
        self.enqueue()
        synchronise()
        for name, allocator in self._allocators.items():
            shapes[name] = require(allocator.shape, f"the engine gives {name!r} no shape")
        return {name: self._download(name, shape) for name, shape in shapes.items()}

    def enqueue(self) -> None:
        """Start the engine on the inputs of the last run."""
        require(self._context.execute_async_v3(stream()), "the engine does not run")

    def _download(self, name: str, shape: tuple[int, ...]) -> Array:
        dtype = self._dtype(name)
        data = np.zeros(shape, dtype)
        if data.size:
            data = self._buffers[name].download(data.nbytes).view(dtype).reshape(shape)
        return from_bits(data) if self._kind(name) in BITS else data

    def _kind(self, name: str) -> str:
        return str(self._engine.get_tensor_dtype(name).name)

    def _dtype(self, name: str) -> np.dtype[Any]:
        if (kind := self._kind(name)) not in _DTYPES:
            raise RuntimeError(f"the engine's {name!r} is {kind}, which NumPy cannot hold")
        return np.dtype(_DTYPES[kind])

    def _as_input(self, name: str, value: Array) -> Array:
        """TensorRT reads float64 as float32, and before 10 int64 as int32, but no other type."""
        dtype = self._dtype(name)
        if self._kind(name) in BITS:
            return to_bits(value, dtype)
        narrowed = value.astype(dtype, copy=False)
        fits = value.dtype == np.int64 and (narrowed == value).all()
        if not (value.dtype == dtype or fits or (value.dtype.name, dtype.name) == _DOUBLE):
            raise RuntimeError(f"the engine takes {name!r} as {dtype}, but it is {value.dtype}")
        return narrowed


def _apply(settings: dict[str, Any], config: Any) -> None:
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace"] << 20)
    for flag in settings["flags"]:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if settings["optimization_level"] is not None:
        if not hasattr(config, "builder_optimization_level"):
            raise RuntimeError(f"TensorRT {trt.__version__} has no optimization level")
        config.builder_optimization_level = settings["optimization_level"]


def _leave_out_libraries(config: Any) -> None:
    """Use TensorRT's own kernels only, as it does by default from release 10 on."""
    if not trt.__version__.startswith("8."):
        return
    sources = config.get_tactic_sources()
    for name in ("CUDNN", "CUBLAS", "CUBLAS_LT"):
        sources &= ~(1 << int(getattr(trt.TacticSource, name)))
    config.set_tactic_sources(sources)


@cache
def _load_own() -> None:
    if hasattr(trt, "init_libnvinfer_plugins"):
        trt.init_libnvinfer_plugins(LOGGER, "")


@cache
def builder() -> Any:
    """The process's builder. Creating one takes seconds in some releases."""
    _load_own()
    return trt.Builder(LOGGER)


def _profile(
    inputs: list[Any], shapes: dict[str, list[list[int]]], values: dict[str, list[int]]
) -> Any:
    profile = builder().create_optimization_profile()
    for tensor in inputs:
        # The parser puts __ before the name of an input that is also an output.
        name = tensor.name if tensor.name in shapes else tensor.name.removeprefix("__")
        if tensor.is_shape_tensor and name in values:
            profile.set_shape_input(tensor.name, *[values[name]] * 3)
        else:
            profile.set_shape(tensor.name, *shapes[name])
    return profile


def _set_flags(network: Any, config: Any, flag: str | None) -> None:
    if flag:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    ends = [network.get_input(index) for index in range(network.num_inputs)]
    ends += [network.get_output(index) for index in range(network.num_outputs)]
    for tensor in ends:
        if tensor.dtype == trt.DataType.INT8:
            tensor.dynamic_range = (-127.0, 127.0)  # a scale of 1: plain integers
            config.set_flag(trt.BuilderFlag.INT8)


def build(
    *,
    onnx: str,
    profiles: list[dict[str, list[list[int]]]],
    settings: dict[str, Any],
    tf32: bool,
    typed: bool,
    flag: str | None,
    dtype: str | None,
    products_only: bool,
    kept: dict[str, list[str]],
    shape_values: dict[str, list[int]] | None = None,
) -> Any:
    """Return the serialised engine. A network that is not ``typed`` gets its precision here."""
    kinds = trt.NetworkDefinitionCreationFlag
    kind = kinds.STRONGLY_TYPED if typed else getattr(kinds, "EXPLICIT_BATCH", None)
    network = builder().create_network(0 if kind is None else 1 << int(kind))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse_from_file(onnx):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RuntimeError("TensorRT's parser refuses the model: " + "\n".join(errors))

    config = builder().create_builder_config()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    (config.set_flag if tf32 else config.clear_flag)(trt.BuilderFlag.TF32)
    _apply(settings, config)
    _leave_out_libraries(config)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    outputs = [network.get_output(index) for index in range(network.num_outputs)]
    # An output is open, although no input is, if its shape depends on the data.
    if shape_values or any(-1 in tuple(tensor.shape) for tensor in inputs + outputs):
        for profile in profiles:
            config.add_optimization_profile(_profile(inputs, profile, shape_values or {}))
    constrained = False
    if not typed:
        _set_flags(network, config, flag)

    context: AbstractContextManager[None] = nullcontext()
    with context:
        if constrained:
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        plan = builder().build_serialized_network(network, config)
        if plan is None and constrained:  # some layer has no such kernel
            config.clear_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
            config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
            plan = builder().build_serialized_network(network, config)
    return require(plan, "TensorRT's builder fails")


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name what comes next, in case it crashes, and exit with 1 if it raises."""
    print(f"Step: {name}", flush=True)
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback.print_exc(limit=-3)
        print(f"FAILED: {type(error).__name__}: {error}")
        print("Expected: this step succeeds.")
        sys.exit(1)


def main():
    try:
        device()
    except (OSError, RuntimeError) as error:
        print(f"This needs an NVIDIA GPU: {error}")
        sys.exit(2)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file, step("build the engine"):
        file.write(MODEL)
        file.flush()
        plan = build(onnx=file.name, **BUILD)
    print(f"The engine has {plan.nbytes} bytes.")
    with step("run the engine"):
        results = Executor(plan, specialise=True).run(INPUTS)
    check(results, EXPECTED)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
