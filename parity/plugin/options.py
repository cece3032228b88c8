"""The plugin's command-line options."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pytest


@cache
def suite_folder() -> Path:
    """The shipped cases: inside the package when it is installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "cases" if (package / "cases").is_dir() else package.parent / "cases"


_PATH_OPTIONS = {f"--parity-{n}" for n in ("bundle", "config", "html", "json", "keep", "retry")}


def joined(arguments: Sequence[str], here: Path) -> list[str]:
    """The arguments, with each option whose path lies outside ``here`` written as OPTION=PATH.

    With ``--tx`` all are, since xdist takes any argument that names a file for one to send.
    """
    words: list[str] = []
    hosts = any(str(word).partition("=")[0] == "--tx" for word in arguments)
    for word in map(str, arguments):
        outside = not Path(os.path.abspath(here / word)).is_relative_to(here)
        if words and words[-1] in _PATH_OPTIONS and (outside or hosts):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"should be a whole number; got {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal() and 1 <= int(number) <= int(total)):
        raise argparse.ArgumentTypeError(f"should be K/N with K from 1 to N; got {text!r}")
    return int(number), int(total)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare every ``--parity-*`` option."""
    option = parser.getgroup("parity", "checking models against TensorRT").addoption
    for name, metavar, text in (
        ("framework", "NAME", "only this framework, such as tensorflow or onnx"),
        ("target", "NAME", "only this target, such as tensorrt, onnxruntime or tftrt"),
        ("precision", "NAME", "only this precision, such as fp16 or int8"),
        ("require", "TARGET", "fail unless this target really executed comparisons"),
        ("env", "ROLE=ENV", "a framework's or target's preset, interpreter path or pins"),
    ):
        option(f"--parity-{name}", action="append", metavar=metavar, help=f"{text} (repeatable)")
    option("--parity-profile", default="quick", metavar="NAME", help="quick (default) or nightly")
    option("--parity-examples", type=_natural, metavar="N", help="random draws for each item")
    option("--parity-seed", type=_natural, metavar="N", help="the seed under which to draw")
    option("--parity-no-steer", action="store_true", help="let the seed alone choose the draws")
    option("--parity-draw", metavar="DRAW", help="check this one draw, such as N=1,H=3,seed=0")
    option("--parity-config", metavar="PATH", help="settings (default: the nearest parity.yaml)")
    option("--parity-json", metavar="PATH", help="write the run record")
    option("--parity-html", metavar="PATH", help="write the run as one HTML page")
    option("--parity-shard", type=_shard, metavar="K/N", help="check only the Kth of N parts")
    option("--parity-retry", metavar="PATH", help="also check the draws that this file lists")
    option("--parity-bundle", metavar="DIR", help="check nothing; record bundles to replay")
    option("--parity-keep", metavar="DIR", help="keep the saved models, ONNX files and engines")
    option("--parity-native", choices=("cpu", "gpu"), help="where the frameworks compute")
    option("--parity-locate", action="store_true", help="find the layer behind each mismatch")
    option("--parity-no-known-faults", action="store_true", help="let known faults fail")
    option("--parity-no-cache", action="store_true", help="export and build everything anew")
    option("--parity-suite", action="store_true", help="with no paths, run the shipped cases")
