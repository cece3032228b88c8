"""Putting a script together, and the functions that are pasted into scripts of every kind."""

from __future__ import annotations

import base64
import sys
import textwrap
import traceback
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from parity.arrays import Array, Tensors
from parity.numerics.limits import Finding, structure_fault
from parity.reproducing.scripts.pasting import paste

_IMPORTS = """\
import os, sys, tempfile, numpy as np, onnx
from parity.numerics.discrete import reorder, untie
from parity.numerics.limits import Difference, Limits, class_fault, integer_fault
from parity.numerics.limits import judge_loss, unsaturated
from parity.reproducing.scripts.assembly import paired, report, step, unpack
from parity.targets.onnxruntime.worker import Session
"""


@dataclass(frozen=True)
class Script:
    """A script, and what the report and the confirmation have to know of it."""

    text: str
    step: str
    """The step in which an error is expected."""
    packages: tuple[str, ...]
    graph: str
    """The model, as people can read it."""
    language: str


def assemble(
    title: str, head: str, parts: list[str], main: list[str], omit: Sequence[str] = ()
) -> str:
    """A script of these top-level ``parts``, which runs ``main``. See ``paste`` for the rest."""
    body = textwrap.indent("\n".join([*main, 'print("OK: the fault does not show.")']), "    ")
    blocks = [*parts, f"def main():\n{body}", 'if __name__ == "__main__":\n    main()']
    code = paste(_IMPORTS + head, blocks, tuple(omit))
    return f'"""{title}\n\nExits with 0 if the fault does not show.\n"""\n\n{code}\n'


def unpack(text: str) -> bytearray:
    """Data that is stored in this file."""
    return bytearray(zlib.decompress(base64.b64decode(text)))


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name what comes next, in case it crashes, and exit with 1 if it raises."""
    print(f"Step: {name}", flush=True)
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback.print_exc(limit=-3)
        print(f"FAILED: {type(error).__name__}: {error}")
        print("Expected: this step succeeds.")
        sys.exit(1)


def paired(name: str, results: Tensors, expected: Tensors) -> tuple[Array, Array]:
    """An output and what is expected of it, once they are seen to have one shape and dtype."""
    report(name, structure_fault(results.get(name), expected[name]))
    return np.atleast_1d(results[name]), np.atleast_1d(expected[name])


def report(name: str, finding: Finding | None, *arrays: Array) -> None:
    """If something was found, print it with what was got and expected, and exit with 1."""
    if finding:
        kind = finding["kind"] if finding["kind"] in ("missing", "shape", "dtype") else "values"
        print(f"MISMATCH in {name}, {kind}: {finding['message']}")
        with np.printoptions(threshold=64, edgeitems=2, linewidth=100):
            for title, array in zip(("got", "expected"), arrays, strict=False):
                print(f"{title}:\n{array}")
        sys.exit(1)
