"""The parts that all scripts share, and putting a script together."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from parity.numerics.compare import FLOAT_END

_STANDARD = ("base64", "contextlib", "ctypes", "os", "re", "sys", "tempfile", "traceback", "zlib")

_UNPACK = """\
def unpack(text):
    return bytearray(zlib.decompress(base64.b64decode(text)))"""

_STEP = """\
@contextlib.contextmanager
def step(name):
    print(f"Step: {name}", flush=True)
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback.print_exc(limit=-3)
        print(f"FAILED: {type(error).__name__}: {error}")
        print("Expected: this step succeeds.")
        sys.exit(1)"""

COMPARE = """\
def difference(got, want, largest, rms):
    if got is None:
        return "missing: there is no such output"
    if got.shape != want.shape:
        return f"shape: got {got.shape}, expected {want.shape}"
    if got.dtype != want.dtype:
        return f"dtype: got {got.dtype}, expected {want.dtype}"
    same = (got == want) | ((got != got) & (want != want))
    # At the end of float32's range, as for the maximum of no values, infinity is as good.
    ends = (np.minimum(got, want) > FLOAT_END) | (np.maximum(got, want) < -FLOAT_END)
    same |= ends & np.isfinite(want)
    with np.errstate(invalid="ignore"):
        error = np.where(same, 0, np.abs(got.astype(np.float64) - want))
    beyond = np.where(error <= largest, 0, error)
    if same.all() or (not beyond.any() and np.sqrt(np.mean(error**2)) <= rms):
        return None
    worst = (beyond if beyond.any() else error).argmax()
    at = tuple(int(index) for index in np.unravel_index(worst, error.shape))
    return (
        f"values: got {got[at]!s} at {at}, expected {want[at]!s}\\n"
        f"error {error[at]:.3g} (allowed {np.broadcast_to(largest, error.shape)[at]:.3g}), "
        f"root-mean-square error {np.sqrt(np.mean(error**2)):.3g} (allowed {rms:.3g})"
    )


def compare(got, expected):
    np.set_printoptions(threshold=64, edgeitems=2, linewidth=100)
    for name, (largest, rms) in ALLOWED.items():
        if found := difference(got.get(name), expected[name], largest, rms):
            print(f"MISMATCH in {name}, {found}")
            print(f"got:\\n{got.get(name)}\\nexpected:\\n{expected[name]}")
            sys.exit(1)""".replace("FLOAT_END", f"{FLOAT_END:g}")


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
    title: str,
    imports: Sequence[str],
    parts: Sequence[str],
    main: Sequence[str],
    preamble: str = "",
) -> str:
    """``imports`` leave out the standard library. ``preamble`` runs before them."""
    body = "\n".join(f"    {line}" for block in main for line in block.splitlines())
    ending = f'def main():\n{body}\n    print("OK: the fault does not show.")'
    blocks = [*filter(None, parts), _STEP, ending, 'if __name__ == "__main__":\n    main()']
    if any("unpack(\n" in block for block in blocks):
        blocks.insert(0, _UNPACK)
    code = "\n\n\n".join(blocks)
    bare = re.sub(r'(?m)^#.*|"[^"\n]*"', "", f"{preamble}\n{code}")
    standard = "\n".join(f"import {n}" for n in _STANDARD if re.search(rf"(?<![\w.]){n}\.", bare))
    modules = [*imports, *["numpy as np"] * ("np." in bare)]
    others = "\n".join(f"import {name}" for name in sorted(modules, key=_module))
    summary = f'"""{title}\n\nExits with 0 if the fault does not show.\n"""'
    head = "\n\n".join(filter(None, (summary, standard, preamble, others)))
    gap = "\n\n\n" if code.startswith(("def ", "class ", "@")) else "\n\n"
    return f"{head}{gap}{code}\n"


def _module(clause: str) -> str:
    return clause.split()[0]
