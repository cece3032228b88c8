"""The models that look at photos.

timm's checkpoints are run without timm, which needs torchvision.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.zoo.exporting import Traceable
from benchmarks.zoo.samples import photos

_RESNET_NAMES = (
    (r"(^|(?<=model\.))conv1\.", "embedder.embedder.convolution."),
    (r"(^|(?<=model\.))bn1\.", "embedder.embedder.normalization."),
    (r"layer(\d)\.", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers."),
    (r"conv(\d)\.", lambda found: f"layer.{int(found[1]) - 1}.convolution."),
    (r"bn(\d)\.", lambda found: f"layer.{int(found[1]) - 1}.normalization."),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)
"""From timm's names for a ResNet's weights to those of transformers."""


def _download(source: str) -> dict[str, Tensor]:
    return dict(load_file(hf_hub_download(source, "model.safetensors")))


def _load_resnet(module: nn.Module, source: str) -> None:
    """Fill a module that is or holds a ResNet from a checkpoint with timm's names."""
    weights = {}
    for name, value in _download(source).items():
        for pattern, replacement in _RESNET_NAMES:
            name = re.sub(pattern, replacement, name)
        weights[name] = value
    module.load_state_dict({name: weights[name] for name in module.state_dict()})


class _Checkpoint:
    """A checkpoint's layers, applied by name."""

    def __init__(self, source: str) -> None:
        self.weights = _download(source)
        self.module = nn.Module()
        for name, value in self.weights.items():
            self.module.register_buffer(name.replace(".", "_"), value)

    def _affine(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")

    def conv(self, name: str, x: Tensor, stride: int = 1, *, depthwise: bool = False) -> Tensor:
        """Only depthwise and overlapping strided kernels are padded."""
        weight, bias = self._affine(name)
        filters, size = int(weight.shape[0]), int(weight.shape[-1])
        padding = 0 if size == stride else size // 2
        return functional.conv2d(x, weight, bias, stride, padding, 1, filters if depthwise else 1)

    def batch_norm(self, name: str, x: Tensor) -> Tensor:
        mean, variance = (self.weights[f"{name}.running_{kind}"] for kind in ("mean", "var"))
        return functional.batch_norm(x, mean, variance, *self._affine(name))

    def layer_norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._affine(name)
        return functional.layer_norm(x, [int(weight.shape[0])], weight, bias, 1e-6)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self._affine(name))


def resnet50(source: str) -> Traceable:
    """An ImageNet classifier of plain convolutions."""
    model = transformers.ResNetForImageClassification.from_pretrained(source)
    return Traceable(model, lambda x: [model(x).logits], {"pixels": photos()}, ["logits"])


def dinov2(source: str) -> Traceable:
    """A vision transformer, with its position table resized to 224x224 before the export."""
    model = transformers.Dinov2Model.from_pretrained(source, attn_implementation="eager")
    embeddings = model.embeddings
    table = embeddings.interpolate_pos_encoding(torch.zeros(1, 257, 384), 224, 224)
    embeddings.position_embeddings = nn.Parameter(table.detach())
    embeddings.interpolate_pos_encoding = lambda *_: embeddings.position_embeddings
    return Traceable(
        model, lambda x: [model(x).last_hidden_state], {"pixels": photos()}, ["features"]
    )


def efficientnet(source: str) -> Traceable:
    """EfficientNet-B0: depthwise convolutions, SiLU and squeeze-and-excitation."""
    net, silu = _Checkpoint(source), functional.silu
    stages = [(1, 1), (2, 2), (2, 2), (3, 2), (3, 1), (4, 2), (1, 1)]  # blocks and first stride

    def block(name: str, x: Tensor, stride: int) -> Tensor:
        norms = (f"{name}.bn{number}" for number in (1, 2, 3))
        expands = f"{name}.conv_pwl.weight" in net.weights
        if expands:
            x = silu(net.batch_norm(next(norms), net.conv(f"{name}.conv_pw", x)))
        x = net.conv(f"{name}.conv_dw", x, stride, depthwise=True)
        x = silu(net.batch_norm(next(norms), x))
        squeezed = silu(net.conv(f"{name}.se.conv_reduce", x.mean((2, 3), keepdim=True)))
        x = x * net.conv(f"{name}.se.conv_expand", squeezed).sigmoid()
        x = net.conv(f"{name}.conv_pwl" if expands else f"{name}.conv_pw", x)
        return net.batch_norm(next(norms), x)

    def forward(x: Tensor) -> list[Tensor]:
        x = silu(net.batch_norm("bn1", net.conv("conv_stem", x, 2)))
        for stage, (blocks, stride) in enumerate(stages):
            x = block(f"blocks.{stage}.0", x, stride)
            for index in range(1, blocks):
                x = block(f"blocks.{stage}.{index}", x, 1) + x
        x = silu(net.batch_norm("bn2", net.conv("conv_head", x)))
        return [net.linear("classifier", functional.adaptive_avg_pool2d(x, 1).flatten(1))]

    return Traceable(net.module, forward, {"pixels": photos()}, ["logits"])


def convnext(source: str) -> Traceable:
    """ConvNeXt-tiny: 7x7 depthwise convolutions between layer norms and dense layers."""
    net = _Checkpoint(source)

    def channel_norm(name: str, x: Tensor) -> Tensor:
        return net.layer_norm(name, x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    def block(name: str, x: Tensor) -> Tensor:
        y = net.conv(f"{name}.conv_dw", x, depthwise=True).permute(0, 2, 3, 1)
        y = functional.gelu(net.linear(f"{name}.mlp.fc1", net.layer_norm(f"{name}.norm", y)))
        y = net.linear(f"{name}.mlp.fc2", y) * net.weights[f"{name}.gamma"]
        return y.permute(0, 3, 1, 2) + x

    def forward(x: Tensor) -> list[Tensor]:
        x = channel_norm("stem.1", net.conv("stem.0", x, 4))
        for stage, blocks in enumerate((3, 3, 9, 3)):
            name = f"stages.{stage}"
            if stage:
                x = net.conv(f"{name}.downsample.1", channel_norm(f"{name}.downsample.0", x), 2)
            for index in range(blocks):
                x = block(f"{name}.blocks.{index}", x)
        pooled = functional.adaptive_avg_pool2d(x, 1).flatten(1)
        return [net.linear("head.fc", net.layer_norm("head.norm", pooled))]

    return Traceable(net.module, forward, {"pixels": photos()}, ["logits"])


def detr(source: str) -> Traceable:
    """A detector at 256x320: a ResNet-50 under a transformer with 100 queries."""
    config = transformers.DetrConfig.from_pretrained(source, attn_implementation="eager")
    config.use_timm_backbone = config.use_pretrained_backbone = False
    config.backbone = config.backbone_kwargs = None
    config.backbone_config = transformers.ResNetConfig(out_features=["stage4"])
    model = transformers.DetrForObjectDetection(config)
    _load_resnet(model, source)

    def forward(x: Tensor) -> list[Tensor]:
        found = model(x)
        return [found.logits, found.pred_boxes]

    return Traceable(model, forward, {"pixels": photos(256, 320)}, ["logits", "boxes"])


def unet(source: str) -> Traceable:
    """A segmenter of 8 classes: a seeded U-Net decoder on a trained ResNet-18."""
    widths = [64, 128, 256, 512]
    encoder = transformers.ResNetModel(
        transformers.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=widths)
    )
    _load_resnet(encoder, source)

    def unit(inputs: int, outputs: int) -> list[nn.Module]:
        conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [conv, nn.BatchNorm2d(outputs, momentum=None), nn.ReLU()]

    torch.manual_seed(0)
    stages = nn.ModuleList(nn.Sequential(*unit(3 * n, n), *unit(n, n)) for n in (256, 128, 64))
    head = nn.Sequential(
        *(nn.ConvTranspose2d(64, 32, 2, 2), nn.ReLU(), *unit(32, 32)),
        *(nn.ConvTranspose2d(32, 16, 2, 2), nn.ReLU(), *unit(16, 16)),
        nn.Conv2d(16, 8, 1),
    )

    def forward(pixels: Tensor) -> list[Tensor]:
        *skips, x = encoder(pixels, output_hidden_states=True).hidden_states
        for stage in stages:
            x = functional.interpolate(x, scale_factor=2, mode="bilinear")
            x = stage(torch.cat([x, skips.pop()], 1))
        return [head(x)]

    pixels = photos()
    encoder.eval()
    with torch.no_grad():  # the decoder's batch norms take their statistics from real photos
        forward(torch.from_numpy(pixels[-8:, 0]))
    layers = nn.ModuleDict({"encoder": encoder, "stages": stages, "head": head})
    return Traceable(layers, forward, {"pixels": pixels}, ["logits"])


BUILDERS: dict[str, Callable[[str], Traceable]] = {
    build.__name__: build for build in (resnet50, dinov2, efficientnet, convnext, detr, unet)
}
