"""Reading tensors from npy, npz and safetensors files, and fetching those from Hugging Face."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from parity.arrays import Tensors
from parity.errors import InputError, UnavailableError
from parity.shortage import raise_if_short

_FREELY_UNPACKED = 256 * 1024 * 1024
_MAX_RATIO = 100


def read_tensors(path: Path) -> Tensors:
    """Every tensor in the file, by name; an npy file's takes the file's. Pickles are refused."""
    from safetensors.numpy import load_file

    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if path.suffix.lower() == ".safetensors":
            import ml_dtypes  # noqa: F401  # teaches NumPy the name bfloat16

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
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise InputError(f"{name!r} in {path} is not an array of numbers")
    return {name: v.astype(v.dtype.newbyteorder("="), copy=False) for name, v in tensors.items()}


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
