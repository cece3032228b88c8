"""Every road to an unbounded case ends in a prompt refusal that has its line."""

import struct
import time
import zipfile
import zlib

import pytest

from parity import InputError, load_case


def case(node="{op: relu}", more="", entry="", shape="[1, 3, 8, 8]"):
    return f"inputs:\n  x: {{shape: {shape}{entry}}}\ngraph:\n  - {node}\n{more}"


def variables(count, values):
    return "vary:\n" + "".join(f"  V{index}: {values}\n" for index in range(count))


def blocks(graph):
    """Fifteen blocks, each of which passes ``p`` on to the next."""
    lines = [f"  b{n}: {{params: {{p: 1}}, graph: [{graph % (n + 1)}]}}\n" for n in range(14)]
    last = "  b14: {params: {p: 1}, graph: [{op: gather, indices: p}]}\n"
    return case("{block: b0}", "blocks:\n" + "".join(lines) + last)


def numbers(count, start=0):
    return str(list(range(start, start + count)))


HUGE = 10**9
ROADS = {
    "a full file": (case(more="seed: [" + "1," * 130_000 + "]"), "more than 100,000 values"),
    "many keys": (case(more="".join(f"k{n}: 1\n" for n in range(25_000))), "unknown key"),
    "brackets": ("[" * 200_000, "nest(ed deeper|ing depth)"),
    "dashes": ("- " * 100_000, "nested deeper than 32"),
    "digits": (case(more="seed: 0x" + "f" * 9000), "at most 100 digits"),
    "merges": (
        "a0: &a0 {k: 1}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(14)),
        "more than 100,000 values",
    ),
    "nodes": (case("\n  - ".join(["{op: relu}"] * 15_000)), "more than 2000 nodes"),
    "repeated blocks": (blocks("{block: b%d, repeat: 1000}"), "more than 2000 nodes"),
    "arguments": (blocks("{block: b%d, p: [p, p, p, p, p, p]}"), "more than 100,000 values"),
    "repeated list": (
        case(f"{{op: gather, indices: {[0] * 20_000}, repeat: 2000}}"),
        "more than 100,000 values",
    ),
    "repeated choice": (
        case("{op: gather, indices: I, repeat: 2000}", f"vary: {{I: [{[0] * 20_000}]}}"),
        "more than 100,000 values",
    ),
    "repeated weights": (
        case("{op: dense, units: 16384, repeat: 2000}", shape="[1, 16384]"),
        "1,073,741,824 values in all",
    ),
    "tile": (case(f"{{op: tile, repeats: [1, 1, {HUGE}, {HUGE}]}}"), "268,435,456"),
    "doubling": (case("{op: upsample, repeat: 2000}"), "268,435,456"),
    "axes": (case(f"{{op: reshape, shape: {[1] * 99 + [-1]}}}"), "at most 8"),
    "filters": (case(f"{{op: conv2d, filters: {HUGE}, kernel: 1}}"), "268,435,456"),
    "kernel": (case(f"{{op: conv2d, filters: 1, kernel: {HUGE}, padding: same}}"), "the limit"),
    "pool kernel": (case(f"{{op: max_pool, kernel: {HUGE}, padding: same}}"), "on the way"),
    "windows": (
        case("{op: avg_pool, kernel: 999, stride: 1, padding: same}", shape="[1, 1, 999, 999]"),
        "on the way",
    ),
    "dilation": (
        case(f"{{op: conv2d, filters: 1, kernel: 3, dilation: {HUGE}, padding: same}}"),
        "on the way",
    ),
    "padding": (
        case(f"{{op: conv2d, filters: 1, kernel: 1, padding: {HUGE}, stride: {HUGE}}}"),
        "on the way",
    ),
    "cropping": (
        case(f"{{op: conv2d_transpose, filters: 1, kernel: 3, dilation: {HUGE}, padding: same}}"),
        "on the way",
    ),
    "pad": (case(f"{{op: pad, pads: [{HUGE}, 0, 0, 0]}}"), "268,435,456"),
    "scale": (case("{op: resize, scale: 1e6}"), "268,435,456"),
    "infinite scale": (case("{op: resize, scale: 1e300}"), "268,435,456"),
    "turning": (case("{op: resize, size: [999999, 1]}", shape="[1, 1, 1, 999999]"), "on the way"),
    "examples": (case(more=f"examples: {HUGE}"), "less than or equal to 10000"),
    "batches": (case(more=f"calibration: {{batches: {HUGE}}}"), "less than or equal to 10000"),
    "variables": (case(more=variables(5000, "{min: 1, max: 2}")), "the limit is 32"),
    "sweep": (
        case("{op: affine, factor: V0, offset: V1}", "sweep: all\n" + variables(2, numbers(65))),
        "the limit is 4,096",
    ),
    "sweep of a long graph": (
        case(
            "{op: affine, factor: V0, offset: V1, repeat: 2000}",
            "sweep: pairs\n" + variables(2, numbers(64)),
        ),
        "above the limit of 30,000",
    ),
    "impossible sweep": (
        case(
            "{op: max_pool, kernel: V0, stride: V1}", "sweep: all\n" + variables(2, numbers(64, 8))
        ),
        "the choice 9 gives no valid graph",
    ),
    "impossible choice among many": (
        case(
            "{op: slice, axis: 2, start: V0, stop: V1, step: V2}",
            f"vary: {{V0: [0, 9.5, 1], V1: {numbers(999, 5)}, V2: {numbers(999, 1)}}}",
        ),
        "above the limit of 30,000",
    ),
    "npz input": (case(entry=", file: zeros.npz"), "unpacks to"),
    "npz weights": (case("{op: bias_add}", "weights: zeros.npz"), "unpacks to"),
    "npz calibration": (case(more="calibration: zeros.npz"), "unpacks to"),
    "npy header": (case(entry=", file: claim.npy"), "cannot read tensors"),
    "image": (case(entry=", image: 12000.png"), "134,217,728 pixels"),
    "vast image": (case(entry=", image: 900000.png"), "pixels"),
    "list": (case(more="calibration: list.txt"), "100,000 lines"),
}


def png(side):
    """The start of a square image."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def npy(shape):
    """The start of an array."""
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with (
        zipfile.ZipFile(folder / "zeros.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
        zipped.open("x.npy", "w") as member,
    ):
        member.write(npy((2**19, 3, 8, 8)))
        for _ in range(384):
            member.write(bytes(2**20))
    (folder / "claim.npy").write_bytes(npy((2**40, 3, 8, 8)))
    for side in (12_000, 900_000):
        (folder / f"{side}.png").write_bytes(png(side))
    (folder / "list.txt").write_text("12000.png\n" * 1_000_000)
    return folder


@pytest.mark.parametrize("road", ROADS)
def test_a_case_beyond_a_limit_is_refused_at_once(folder, road):
    text, cause = ROADS[road]
    (folder / "a.parity.yaml").write_text(text)
    started = time.process_time()
    with pytest.raises(InputError, match=rf"a\.parity\.yaml:\d+: .*{cause}"):
        load_case(folder / "a.parity.yaml")
    assert time.process_time() - started < 2
