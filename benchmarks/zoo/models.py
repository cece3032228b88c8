"""The zoo's twelve models, in two halves.

Thresholds may be tuned on the tuning half. The held-out half is only for measuring them.
``make.py`` writes the files. This module imports no framework.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Half = Literal["tuning", "held-out"]
OPSET = 17
RACED = ("resnet50", "dinov2", "whisper", "convnext")
"""The models that are timed beside Polygraphy."""


@dataclass(frozen=True)
class Model:
    """One model, and where it comes from."""

    name: str
    """Also the name of its folder."""
    source: str
    """A Hugging Face repository, a PyPI package or a case file."""
    weights: Literal["trained", "seeded", "trained encoder, seeded decoder"]
    half: Half


MODELS = {
    model.name: model
    for model in (
        Model("resnet50", "microsoft/resnet-50", "trained", "tuning"),
        Model("minilm", "sentence-transformers/all-MiniLM-L6-v2", "trained", "tuning"),
        Model("dinov2", "facebook/dinov2-small", "trained", "tuning"),
        Model("whisper", "openai/whisper-tiny", "trained", "tuning"),
        Model("efficientnet", "timm/efficientnet_b0.ra_in1k", "trained", "tuning"),
        Model("silero", "silero-vad", "trained", "tuning"),
        Model("convnext", "timm/convnext_tiny.fb_in1k", "trained", "held-out"),
        Model("detr", "facebook/detr-resnet-50", "trained", "held-out"),
        Model("distilgpt2", "distilbert/distilgpt2", "trained", "held-out"),
        Model("unet", "timm/resnet18.a1_in1k", "trained encoder, seeded decoder", "held-out"),
        Model("yolov4", "cases/models/yolov4.parity.yaml", "seeded", "held-out"),
        Model("reranker", "cross-encoder/ms-marco-MiniLM-L6-v2", "trained", "held-out"),
    )
}
