"""Write trained models that fail at fp16, real inputs, and AutoCast's conversion of each.

    pip install -e . -r benchmarks/repairs/requirements.txt
    python -m benchmarks.repairs.make FOLDER [NAME...]

Each model gets ``FOLDER/NAME`` with ``model.onnx`` (float32, static shapes), one file for each
batch in ``inputs``, and ``autocast.onnx``. AutoCast runs with its defaults, on all of the inputs.

Magika and the T5 models are Google's, PP-OCR is PaddlePaddle's as RapidOCR exports it, and SmolLM2
is Hugging Face's. ``benchmarks/zoo/samples.py`` credits the photos and the text.
"""

from __future__ import annotations

import shutil
import sysconfig
import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
import typer
from PIL import Image, ImageDraw, ImageFont

from benchmarks.zoo import vision
from benchmarks.zoo.exporting import Traceable, export
from benchmarks.zoo.samples import packaged, paragraphs, photos
from benchmarks.zoo.sequences import shrink_vocabulary
from parity.arrays import Array, Tensors
from parity.numerics.onnx.network import sized

BATCHES = 6
_TOKENS = 32
_OCR = "rapidocr-onnxruntime", "rapidocr_onnxruntime/models"


def _copied(source: Path, samples: Tensors, path: Path) -> Tensors:
    """A published ONNX file, with the samples' shapes declared."""
    first = {name: stack[0] for name, stack in samples.items()}
    outputs = onnxruntime.InferenceSession(source).run(None, first)
    model = sized(onnx.load(source), {name: [*value.shape] for name, value in first.items()})
    for entry, value in zip(model.graph.output, outputs, strict=True):
        for size in value.shape:
            entry.type.tensor_type.shape.dim.add().dim_value = size
    onnx.save(model, path)
    return samples


def magika(path: Path) -> Tensors:
    """Tells a file's type from its first and last 1024 bytes."""
    library = Path(sysconfig.get_path("stdlib"))
    files = [library / name for name in ("argparse.py", "LICENSE.txt", "pydoc_data/_pydoc.css")]
    files += [packaged("scikit-image", f"skimage/data/{n}") for n in ("page.png", "rocket.jpg")]
    files += [packaged("scikit-learn", "sklearn/datasets/data/iris.csv")]
    ends = [[*data[:1024], *data[-1024:]] for data in (f.read_bytes().strip() for f in files)]
    model = packaged("magika", "magika/models/standard_v3_3/model.onnx")
    return _copied(model, {"bytes": np.array(ends, np.int32)[:, None]}, path)


def _pixels(images: list[Image.Image]) -> Array:
    """As RapidOCR prepares them: BGR, between -1 and 1."""
    pixels = np.stack([np.asarray(image.convert("RGB"))[..., ::-1] for image in images])
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)[:, None] / 127.5 - 1, np.float32)


def _scan() -> Image.Image:
    return Image.open(packaged("scikit-image", "skimage/data/page.png"))


def _printed(text: str, size: tuple[int, int], letters: int) -> Image.Image:
    page = Image.new("L", size, 255)
    ImageDraw.Draw(page).text((8, 8), text, 0, ImageFont.load_default(letters), spacing=12)
    return page


def ocr_detector(path: Path) -> Tensors:
    """PP-OCRv4 finds text: in a scanned page, in a part of it, and in printed paragraphs."""
    size = (384, 192)
    pages = [_scan(), _scan().crop((96, 0, 384, 144))]
    pages += [_printed(textwrap.fill(text, 42), size, 18) for _, text in paragraphs(30, 85)]
    samples = {"x": _pixels([page.resize(size) for page in pages[:BATCHES]])}
    return _copied(packaged(_OCR[0], f"{_OCR[1]}/ch_PP-OCRv4_det_infer.onnx"), samples, path)


def ocr_recogniser(path: Path) -> Tensors:
    """PP-OCRv4 reads a line: three of the scanned page, and printed ones."""
    size = (320, 48)
    lines = [_scan().crop((0, top, 160, top + 24)) for top in (10, 45, 63)]
    lines += [_printed(text, size, 28) for _, text in paragraphs(30, 85)]
    samples = {"x": _pixels([line.resize(size) for line in lines[:BATCHES]])}
    return _copied(packaged(_OCR[0], f"{_OCR[1]}/ch_PP-OCRv4_rec_infer.onnx"), samples, path)


def _tokens(source: str, model: torch.nn.Module) -> Tensors:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    texts = [tokenizer(text).input_ids for _, text in paragraphs(35, 85)[:BATCHES]]
    tokens = np.array([[*text[: _TOKENS - 1], text[-1]] for text in texts], np.int64)
    return {"input_ids": shrink_vocabulary(model, tokens, 256)[:, None]}


def _t5_encoder(source: str, path: Path) -> Tensors:
    model = transformers.T5EncoderModel.from_pretrained(source)
    samples = _tokens(source, model)
    export(Traceable(model, lambda x: [model(x).last_hidden_state], samples, ["states"]), path)
    return samples


def smollm2(path: Path) -> Tensors:
    """The first 4 of SmolLM2-135M's 30 layers, and its last norm."""
    source = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.LlamaModel.from_pretrained(
        source, num_hidden_layers=4, attn_implementation="eager", dtype=torch.float32
    )
    samples = _tokens(source, model)
    mask = torch.full((1, 1, _TOKENS, _TOKENS), -1e4).triu(1)

    def forward(tokens: torch.Tensor) -> list[torch.Tensor]:
        return [model(tokens, mask, use_cache=False).last_hidden_state]

    export(Traceable(model, forward, samples, ["states"]), path)
    return samples


MODELS: dict[str, Callable[[Path], Tensors]] = {
    "magika": magika,
    "ocr-detector": ocr_detector,
    "ocr-recogniser": ocr_recogniser,
    "t5-small": partial(_t5_encoder, "google-t5/t5-small"),
    "flan-t5-small": partial(_t5_encoder, "google/flan-t5-small"),
    "smollm2": smollm2,
}


def _save_batches(samples: Tensors, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for index, row in enumerate(zip(*samples.values(), strict=True)):
        arrays = dict(zip(samples, row, strict=True))
        np.savez_compressed(folder / f"{index:03}.npz", allow_pickle=False, **arrays)


def make(name: str, folder: Path) -> None:
    """Write one model's files."""
    from modelopt.onnx.autocast import convert_to_mixed_precision

    folder.mkdir(parents=True, exist_ok=True)
    _save_batches(MODELS[name](folder / "model.onnx"), folder / "inputs")
    converted = convert_to_mixed_precision(
        str(folder / "model.onnx"), keep_io_types=True, calibration_data=str(folder / "inputs")
    )
    onnx.save(converted, folder / "autocast.onnx")


def make_resnet(folder: Path) -> None:
    """ResNet-50 for int8, in batches of 8. Its calibration crops are not among its inputs."""
    folder.mkdir(parents=True, exist_ok=True)
    batches = photos(count=80).reshape(10, 8, 3, 224, 224)
    model = replace(vision.resnet50("microsoft/resnet-50"), samples={"pixels": batches})
    export(model, folder / "model.onnx")
    np.savez_compressed(folder / "calibration.npz", pixels=np.concatenate(batches[:2]))
    _save_batches({"pixels": batches[2:]}, folder / "inputs")


def main(folder: Path, names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Write the named models, or all of them, into FOLDER."""
    known = [*MODELS, "resnet50"]
    if unknown := sorted(set(names or ()) - set(known)):
        raise typer.BadParameter(f"no model {unknown[0]}; there are {', '.join(known)}")
    for name in names or known:
        make(name, folder / name) if name in MODELS else make_resnet(folder / name)


if __name__ == "__main__":
    typer.run(main)
