"""The ``model`` entry of a case."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parity.case.model_files import ModelFiles, recognise
from parity.documents.model import Model, PathText, Text, located
from parity.errors import InputError


class ModelSpec(Model):
    """A saved model, and what the user has already made of it."""

    path: PathText
    """The model's file, its folder, or ``FILE.py:FUNCTION``."""
    onnx: PathText | None = None
    """An export to check instead of a new one."""
    engine: PathText | None = None
    """A TensorRT engine to check instead of building one."""
    signature: Text | None = None
    """Which of a SavedModel's signatures to call."""
    rename: Mapping[str, Text] = {}
    """The name in ``onnx`` or ``engine`` of an input or output, where it cannot be matched."""

    shorthand = "path", str | Path

    @classmethod
    def expand(cls, data: Any) -> Any:
        data = super().expand(data)
        if isinstance(data, dict):
            return {key: str(v) if isinstance(v, Path) else v for key, v in data.items()}
        return data

    def files(self, folder: Path) -> ModelFiles:
        """Recognise the model, and see that the other files exist."""
        found = recognise(located(folder, self.path))
        if self.signature and found.kind != "savedmodel":
            raise InputError(f"only a SavedModel has signatures, and this is {found.title}")
        if self.rename and not (self.onnx or self.engine):
            raise InputError("rename applies to a given ONNX file or engine, and there is neither")
        if self.onnx and (shipped := recognise(located(folder, self.onnx))).kind != "onnx":
            raise InputError(f"{self.onnx} is {shipped.title}, not an ONNX model")
        if self.engine and not (engine := located(folder, self.engine)).is_file():
            raise InputError(f"there is no file {engine}")
        if self.engine and not engine.stat().st_size:
            raise InputError(f"{engine} is empty")
        return found
