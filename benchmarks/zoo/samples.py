"""Real photos, text and speech, cut into the same samples on every run.

Credits:

- Photos from scikit-image's sample data, public domain or CC0: astronaut and hubble_deep_field
  (NASA), rocket (SpaceX), chelsea (Stefan van der Walt), coffee (Rachel Michetti), camera (Lav
  Varshney), retina (Mikael Häggström), coins (Brooklyn Museum), ihc (Center for Microscopy and
  Molecular Imaging), brick and grass (CC0Textures). Its motorcycle is from the Middlebury 2014
  stereo benchmark (Scharstein and others).
- Photos from scikit-learn, CC BY 2.0: china (danielbuechele) and flower (vultilion).
- Text from the Python language reference that ships as ``pydoc_data``, under the PSF licence.
- Speech from Debian's ``pocketsphinx-testdata`` (Carnegie Mellon University, BSD licence), which
  includes a LibriVox reading of "Sense and Sensibility".
"""

from __future__ import annotations

import re
import wave
from importlib.metadata import distribution
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from PIL import Image

from parity.arrays import Array

INPUTS, CALIBRATION = 20, 8
COUNT = INPUTS + CALIBRATION
RATE = 16_000
"""Samples of speech per second."""

_RECORDINGS = Path("/usr/share/pocketsphinx/test/data")
_PHOTOS = {
    ("scikit-learn", "sklearn/datasets/images"): "china.jpg flower.jpg",
    ("scikit-image", "skimage/data"): (
        "astronaut.png chelsea.png coffee.png rocket.jpg motorcycle_left.png camera.png "
        "hubble_deep_field.jpg ihc.png retina.jpg coins.png brick.png grass.png"
    ),
}


def packaged(package: str, path: str) -> Path:
    """A file of an installed package, which is not imported."""
    return Path(str(distribution(package).locate_file(path)))


def photos(
    height: int = 224,
    width: int = 224,
    mean: tuple[float, ...] = (0.485, 0.456, 0.406),
    std: tuple[float, ...] = (0.229, 0.224, 0.225),
    count: int = COUNT,
) -> Array:
    """Crops of each photo in turn as (count, 1, 3, height, width), normalised for ImageNet."""
    paths = [
        packaged(package, f"{folder}/{name}")
        for (package, folder), names in _PHOTOS.items()
        for name in names.split()
    ]
    random = np.random.default_rng(0)
    crops = []
    for index in range(count):
        photo = Image.open(paths[index % len(paths)]).convert("RGB")
        share = 0.95 if index < len(paths) else 0.6
        zoom = share * min(photo.width / width, photo.height / height)
        left = random.uniform(0, photo.width - zoom * width)
        top = random.uniform(0, photo.height - zoom * height)
        box = (left, top, left + zoom * width, top + zoom * height)
        crops.append(np.asarray(photo.resize((width, height), Image.Resampling.BICUBIC, box)))
    pixels = (np.stack(crops) / 255 - mean) / std
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)[:, None], np.float32)


def paragraphs(fewest: int, most: int) -> list[tuple[str, str]]:
    """COUNT paragraphs of prose with this many words, each after the title of its topic."""
    found: dict[str, str] = {}
    for _, topic in sorted(topics.items()):
        for block in topic.split("\n\n"):
            text = " ".join(block.split())
            prose = re.fullmatch(r"[A-Z][\w ,.;'\"()-]+\.", text)
            if prose and fewest <= len(text.split()) <= most:
                found.setdefault(text, topic.splitlines()[0])
    pairs = [(title, text) for text, title in found.items()]
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))[:COUNT]]


def speech(length: int) -> Array:
    """Overlapping windows of about 45 s of recordings, as (COUNT, length) between -1 and 1."""
    if not _RECORDINGS.is_dir():
        raise SystemExit("the speech models need recordings: apt install pocketsphinx-testdata")
    parts = [path.read_bytes() for path in sorted(_RECORDINGS.glob("*.raw"))]
    for path in sorted(_RECORDINGS.glob("*/*.wav")):
        with wave.open(str(path)) as recording:
            parts.append(recording.readframes(recording.getnframes()))
    sound = np.frombuffer(b"".join(parts), "<i2").astype(np.float32) / 2**15
    starts = np.linspace(0, len(sound) - length, COUNT).astype(int)
    return np.stack(
        [sound[at : at + length] for at in np.random.default_rng(0).permutation(starts)]
    )
