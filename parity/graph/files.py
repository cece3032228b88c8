"""Reading tensors from npy, npz and safetensors files, and fetching those from Hugging Face."""

from __future__ import annotations

import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from parity.arrays import Array, Shape, Tensors, widen
from parity.errors import InputError, UnavailableError
from parity.graph.images import IMAGE_SUFFIXES
from parity.shortage import raise_if_short

_FREELY_UNPACKED = 256 * 1024 * 1024
_MAX_RATIO = 100

TENSOR_SUFFIXES = (".npy", ".npz", ".safetensors")


def files_in(folder: Path) -> list[Path]:
    """With those of its subfolders, in order of name, and without hidden ones."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in found if not any(n[0] == "." for n in p.relative_to(folder).parts))


def tensor_files(source: Path) -> list[Path]:
    """The files of tensors that a file or folder stands for. A folder with images has none."""
    files = files_in(source) if source.is_dir() else [source]
    if any(file.suffix.lower() in IMAGE_SUFFIXES for file in files):
        return []
    return [file for file in files if file.suffix.lower() in TENSOR_SUFFIXES]


def read_tensors(path: Path) -> Tensors:
    """Every tensor in the file, by name; an npy file's takes the file's. Pickles are refused."""
    from safetensors.numpy import load_file

    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if path.suffix.lower() == ".safetensors":
            _extra_dtype("bfloat16")  # which teaches NumPy its name
            return load_file(path)
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                tensors = {path.stem: np.lib.format.read_array(file, allow_pickle=False)}
        elif zipfile.is_zipfile(path):
            _refuse_swelling(path)
            with np.load(path, allow_pickle=False) as archive:
                tensors = {name: archive[name] for name in archive.files}
        else:
            raise InputError(
                f"{path} is cut short or is not an npz file; write one with numpy.savez"
            )
    except InputError:
        raise
    except Exception as error:  # a damaged file can fail in zipfile, zlib, NumPy or safetensors
        raise InputError(f"cannot read tensors from {path}: {error}") from None
    for name, value in tensors.items():
        if not isinstance(value, np.ndarray) or not (value.dtype.kind in "biuf" or _raw(value)):
            raise InputError(f"{name!r} in {path} is not an array of numbers")
    return {name: _native(value) for name, value in tensors.items()}


def save_tensors(path: Path, tensors: Tensors) -> None:
    """Write an npz file. ``np.savez`` takes names as keywords, and one may well be "file"."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)


def _extra_dtype(name: str) -> Any:
    """The dtype of that name, or None if NumPy has it itself."""
    if hasattr(np, name):
        return None
    import ml_dtypes  # which is slow to import

    return getattr(ml_dtypes, name, None)


def _native(value: Array) -> Array:
    if value.dtype.name == "void16":  # of the dtypes that NumPy lacks, no other has two bytes
        return np.asarray(value.view(_extra_dtype("bfloat16")))
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("="))


def _raw(value: Array) -> bool:
    """NumPy saves a dtype that it does not know itself, such as bfloat16, as bare bytes."""
    return value.dtype.name in ("void8", "void16")


def decoded(value: Array, dtype: str) -> Array:
    """A stored tensor of a model that declares it as ``dtype``, in a dtype that NumPy has.

    Bare bytes hold that dtype's bits. So do unsigned integers, for a float that NumPy lacks.
    """
    own = _extra_dtype(dtype)
    bits = _raw(value) or (value.dtype.kind == "u" and "float" in dtype)
    if own and bits and value.itemsize == np.dtype(own).itemsize:
        return widen(value.view(own))
    if _raw(value):
        raise InputError(f"a tensor of {dtype} is stored as bare bytes; save it as float32")
    return value if value.dtype == np.float16 else widen(value)


def as_dtype(values: Array, dtype: str) -> Array:
    """In that dtype, or rounded to it and widened if NumPy lacks it."""
    with np.errstate(all="ignore"):
        if own := _extra_dtype(dtype):
            return widen(np.asarray(values, own, order="C"))
        return np.asarray(values, dtype, order="C")


def cached_tensors(path: Path) -> Tensors:
    """``read_tensors`` for a file that is asked for again and again. Do not change them."""
    return _tensors(path, _stamp(path))


def stored_shapes(path: Path) -> dict[str, Shape]:
    """The shape of each tensor in the file."""
    return _shapes(path, _stamp(path))


def _stamp(path: Path) -> object:
    stat = path.stat() if path.is_file() else None
    return stat and (stat.st_dev, stat.st_ino, stat.st_ctime_ns, stat.st_size)


@lru_cache(maxsize=1)
def _tensors(path: Path, stamp: object) -> Tensors:
    return read_tensors(path)


@lru_cache(maxsize=1 << 16)
def _shapes(path: Path, stamp: object) -> dict[str, Shape]:
    return {name: value.shape for name, value in _tensors(path, stamp).items()}


def _refuse_swelling(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > max(_FREELY_UNPACKED, _MAX_RATIO * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to {size:,} bytes, above the limit of {_MAX_RATIO} times its size; "
            "write it with numpy.savez, which does not compress"
        )


def download(repo: str, file: str, revision: str | None) -> Path:
    """The file's place in the Hugging Face cache, which is filled if need be."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # the hub raises its own, its HTTP client's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise_if_short(f"cannot get {file}: {cause}")
        raise UnavailableError(f"cannot get {file} from Hugging Face's {repo}: {cause}") from None
