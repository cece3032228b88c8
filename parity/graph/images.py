"""Turning image files into input tensors."""

from __future__ import annotations

import os
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from parity.arrays import Array, Shape
from parity.documents.model import Int, Many, Model, Real, one_of
from parity.documents.text import read_text
from parity.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = (
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
_MAX_LIST_BYTES = 16 * 1024 * 1024
_MAX_LISTED = 100_000
_MAX_PIXELS = 2**27
_ACCENTS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")
_FITS = ("stretch", "crop", "letterbox")
_FILTERS = ("nearest", "bilinear", "bicubic")


class Preprocess(Model):
    """How pixels of 0 to 255 become values: fit to size, then (pixel * scale - mean) / std."""

    resize: Annotated[Literal["stretch", "crop", "letterbox"], one_of("resize", _FITS)] = "stretch"
    """How an image is fitted to the input. ``crop`` takes its centre."""
    crop: Annotated[Real, Field(gt=0, le=1)] = 1.0
    """For ``crop``: the share of the height and width to keep."""
    fill: Annotated[Int, Field(ge=0, le=255)] = 128
    """For ``letterbox``: the pixel value of the bars."""
    filter: Annotated[Literal["nearest", "bilinear", "bicubic"], one_of("filter", _FILTERS)] = (
        "bilinear"
    )
    """The filter for resizing."""
    channels: Annotated[Literal["rgb", "bgr"], one_of("channel order", ("rgb", "bgr"))] = "rgb"
    """The order of the channels, which ``mean`` and ``std`` follow."""
    scale: Real = 1 / 255
    """The factor on each pixel."""
    mean: Many[Real] = (0.0,)
    """What is then subtracted: one value, or one for each channel."""
    std: Many[Annotated[Real, Field(gt=0)]] = (1.0,)
    """What it is then divided by: one value, or one for each channel."""

    def check(self, shape: Shape, layout: str) -> tuple[int, int, int]:
        """Return channels, height and width, after checking that images can fill this shape."""
        if len(shape) != 4:
            raise InputError(f"images need an input with 4 axes, not shape {list(shape)}")
        channels, high, wide = (shape[layout.index(axis)] for axis in "CHW")
        if channels not in (1, 3):
            raise InputError(f"images have 1 or 3 channels, but {layout} {list(shape)} has not")
        if {len(self.mean), len(self.std)} - {1, channels}:
            raise InputError(f"mean and std should each have 1 or {channels} values")
        return channels, high, wide

    def batch(self, paths: Sequence[Path], shape: Shape, layout: str) -> Array:
        """A tensor of this shape. The images repeat if they are fewer than its rows."""
        channels, high, wide = self.check(shape, layout)
        loaded = {path: self._pixels(path, channels, (wide, high)) for path in paths[: shape[0]]}
        pixels = np.stack([loaded[paths[row % len(paths)]] for row in range(shape[0])])
        values = (pixels * self.scale - np.array(self.mean)) / np.array(self.std)
        return np.asarray(values.transpose(["NHWC".index(axis) for axis in layout]))

    def _pixels(self, path: Path, channels: int, size: tuple[int, int]) -> Array:
        from PIL import Image, ImageOps

        with _opened(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode == "F":
                raise ValueError("its pixels are floating point, with no known range")
            if image.mode.startswith("I"):  # converting would clip 16 bits at 255
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = self._fitted(image.convert("RGB" if channels == 3 else "L"), size)
        pixels = np.asarray(image).reshape(size[1], size[0], channels)
        return pixels[..., ::-1] if self.channels == "bgr" else pixels

    def _fitted(self, image: Image, size: tuple[int, int]) -> Image:
        from PIL import ImageOps
        from PIL.Image import Resampling

        method = Resampling[self.filter.upper()]
        if self.resize == "crop":
            return ImageOps.fit(image, size, method, bleed=(1 - self.crop) / 2)
        if self.resize == "letterbox":
            return ImageOps.pad(image, size, method, color=(self.fill,) * len(image.getbands()))
        return image.resize(size, method)


@contextmanager
def _opened(path: Path) -> Iterator[Image]:
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit is below
            file = Image.open(path)
        with file:
            if file.width * file.height > _MAX_PIXELS:
                raise ValueError(f"it is above the limit of {_MAX_PIXELS:,} pixels")
            yield file
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the image {path}: {cause}") from None


def check_image(path: Path) -> None:
    """Refuse a file that is no image or is too large, without decoding it."""
    if not path.is_file():
        raise InputError(f"there is no image {path}")
    with _opened(path):
        pass


def image_paths(source: Path) -> list[Path]:
    """The images in a folder and below it, those that a text file lists, or one image."""
    if source.is_dir():
        paths = sorted(
            path
            for path in source.rglob("*")
            if path.suffix.lower() in IMAGE_SUFFIXES
            and not any(part.startswith(".") for part in path.relative_to(source).parts)
        )
    elif source.suffix.lower() in IMAGE_SUFFIXES:
        check_image(source)
        paths = [source]
    else:
        paths = _listed(source)
    if not paths:
        raise InputError(f"{source} holds no images")
    return paths


def _listed(source: Path) -> list[Path]:
    """One path on each line, from the list's own folder. Blank lines and # lines are skipped."""
    lines = read_text(source, limit=_MAX_LIST_BYTES).rstrip().split("\n", _MAX_LISTED)
    if len(lines) > _MAX_LISTED:
        raise InputError(f"{source}:{len(lines)}: longer than the limit of {_MAX_LISTED:,} lines")
    paths = []
    for number, line in enumerate(lines, 1):
        text = line.strip().strip('"')
        if not text or text.startswith("#"):
            continue
        places = (source.parent / name for name in _spellings(text))
        found = next(filter(os.path.isfile, places), None)
        if found is None:
            raise InputError(f"{source}:{number}: there is no image {text!r:.200}")
        paths.append(found)
    return paths


def _spellings(text: str) -> Iterator[str]:
    """As written, as from Windows, and with accents joined or apart, as macOS has them."""
    for written in (text, text.replace("\\", "/")):
        for name in (written, *(unicodedata.normalize(form, written) for form in _ACCENTS)):
            yield os.fsdecode(name.encode())  # file names are UTF-8, also in an ASCII locale
