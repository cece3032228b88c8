"""Metrics of detections. Each is a row of x1, y1, x2, y2, score and class."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from parity.arrays import Array
from parity.errors import InputError
from parity.numerics.tasks.estimates import Estimate

CONFIDENT, _OVERLAP = 0.25, 0.5
_MOST = 100  # in one image, as in COCO
_FOLDS = 10
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
"""The 97.5th percentile of Student's t, for 2 to 10 folds."""


def as_rows(outputs: Sequence[Array]) -> Array:
    """(images, detections, 6), from such an output, or from boxes, scores and classes."""
    first, *others = outputs
    columns = [first, *(other.reshape(*first.shape[:-1], 1) for other in others)]
    found = np.concatenate(columns, -1, dtype=np.float64)
    if found.shape[-1] != 6 or found.ndim not in (2, 3):
        raise ValueError(
            "detections are rows of x1, y1, x2, y2, score and class, or three outputs that are "
            f"named as BOXES,SCORES,CLASSES; the shape is {list(first.shape)}"
        )
    return found if found.ndim == 3 else found[None]


def as_truth(labels: Array) -> Array:
    """Labelled boxes as detections that are certain."""
    if labels.ndim != 3 or labels.shape[-1] != 5:
        raise ValueError("the labels of each sample should be rows of x1, y1, x2, y2 and class")
    return np.insert(labels.astype(np.float64), 4, 1, axis=-1)


def _real(image: Array) -> Array:
    """The best first, without padding and without rows that are not finite."""
    image = image[np.isfinite(image).all(1) & (image[:, 4] > 0) & (image[:, 5] >= 0)]
    return image[np.argsort(-image[:, 4], kind="stable")]


def _overlaps(ours: Array, theirs: Array) -> Array:
    """The intersection over union of each pair of one class."""
    a, b = ours[:, None], theirs[None]
    sides = np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])
    both = sides.clip(0).prod(-1)
    union = sum((own[..., 2:4] - own[..., :2]).prod(-1) for own in (a, b)) - both
    return np.where((a[..., 5] == b[..., 5]) & (union > 0), both / union, 0)


def matched(got: Array, want: Array) -> Array:
    """For each detection that either side is confident of, whether the other has it at all."""
    found: list[bool] = []
    for ours, theirs in zip(map(_real, got), map(_real, want), strict=True):
        overlaps, free = _overlaps(ours, theirs), np.ones(len(ours), bool)
        for index, score in enumerate(theirs[:, 4]):
            near = np.flatnonzero(free & (overlaps[:, index] >= _OVERLAP))
            free[near[:1]] = False
            if max([score, *ours[near[:1], 4]]) >= CONFIDENT:
                found.append(bool(near.size))
        found += [False] * int((ours[free, 4] >= CONFIDENT).sum())
    return np.array(found, bool)


class AveragePrecision:
    """COCO's mAP, from pycocotools. That ranks all detections, so each image's best are held."""

    def __init__(self) -> None:
        try:
            from pycocotools import coco, cocoeval
        except ImportError:
            raise InputError("map needs pycocotools: pip install 'trt-parity[detection]'") from None
        self._coco, self._evaluation = coco.COCO, cocoeval.COCOeval
        self._got: list[Array] = []
        self._truth: list[Array] = []

    def add(self, got: Array, want: Array) -> None:
        """The confident ones of ``want`` are the truth."""
        for ours, theirs in zip(map(_real, got), map(_real, want), strict=True):
            self._got.append(ours[:_MOST].astype(np.float32))
            self._truth.append(theirs[theirs[:, 4] >= CONFIDENT].astype(np.float32))

    def estimate(self) -> Estimate:
        """The interval is the jackknife's, which leaves out each tenth of the images in turn."""
        if not any(map(len, self._truth)):
            return Estimate()
        images, folds = len(self._got), min(len(self._got), _FOLDS)
        with redirect_stdout(io.StringIO()):
            own = self._evaluation(self._set(self._truth), self._set(self._got), "bbox")
            own.params.areaRng, own.params.maxDets = [[-math.inf, math.inf]], [_MOST]
            own.evaluate()
            each = own.evalImgs

            def without(fold: int | None) -> float:
                own.evalImgs = [e if e and e["image_id"] % folds != fold else None for e in each]
                own.accumulate()
                precision = own.eval["precision"][own.eval["precision"] >= 0]
                return round(float(precision.mean()), 12) if precision.size else math.nan

            value, rest = without(None), [*map(without, range(folds))]
        if math.isnan(sum(rest)):
            return Estimate(value, None, images)
        half = _STUDENT[folds - 2] * math.sqrt((folds - 1) * np.var(rest))
        return Estimate(value, (max(value - half, 0), min(value + half, 1)), images)

    def _set(self, images: Sequence[Array]) -> Any:
        listed = ((index, row) for index, own in enumerate(images) for row in own.tolist())
        classes = {round(kind) for own in self._truth for kind in own[:, 5].tolist()}
        found = self._coco()
        found.dataset = {
            "images": [{"id": index} for index in range(len(images))],
            "categories": [{"id": kind} for kind in classes],
            "annotations": [
                {"id": number, "image_id": index, "category_id": round(kind), "score": score}
                | {"bbox": [x, y, right - x, bottom - y], "area": 1, "iscrowd": 0}
                for number, (index, (x, y, right, bottom, score, kind)) in enumerate(listed, 1)
            ],
        }
        found.createIndex()
        return found
