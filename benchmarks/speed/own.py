"""parity against itself: warm and cold, one worker and many, one shape more, ten times the work."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.speed.steps import shares, timing_steps
from benchmarks.speed.timing import Row, cold_cache, parity_run, timed
from parity.case.schema import Case, load_case
from parity.case.settings import Config, Settings
from parity.checking.checker import Checker
from parity.checking.items import Item, items_of
from parity.graph.reference import reference
from parity.graph.weights import load_weights
from parity.plugin.options import suite_folder
from parity.reports.record import Machine, Record
from parity.results.result import Result
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.targets.base import Request

_SMALL = Case.model_validate(
    {
        "vary": {"N": {"min": 1, "max": 4}, "H": {"min": 4, "max": 32}, "W": {"min": 4, "max": 32}},
        "inputs": {"x": {"shape": ["N", 8, "H", "W"]}},
        "graph": [{"op": "conv2d", "filters": 8, "kernel": 3, "bias": True}, {"op": "relu"}],
        "checks": [],
    }
)
_PLAIN = {"fp32": {"rtol": 0.01, "atol": 0.01, "reason": "To time a draw without emulation."}}
_ITEMS = 5000
_ORT: str = "onnxruntime"


def suite(arguments: Sequence[str], folder: Path) -> Iterator[Row]:
    """The shipped suite: cold, and again."""
    env, arguments = cold_cache(folder), [*arguments, "-n", "auto"]
    cold, first = parity_run("suite, cold", arguments, folder, env)
    warm, again = parity_run("suite, again", arguments, folder, env)
    if [(r.verdict, r.examples) for r in first.results] != [
        (r.verdict, r.examples) for r in again.results
    ]:
        raise SystemExit("the second run did not check what the first did")
    done = f"{len(first.results)} items, {first.executed('tensorrt')} comparisons on engines"
    yield Row("The suite again", cold / warm, f"{warm:.0f} s against {cold:.0f} s; {done}", 5)


def _target(checker: Checker) -> str:
    return "tensorrt" if checker.has_gpu else _ORT


def _check(checker: Checker, case: Case, examples: int) -> tuple[float, Result]:
    item = Item("small", case.changed(examples=examples), "tensorflow", _target(checker), "fp32")
    started = time.monotonic()
    result = checker.check(item)
    if result.failed or result.examples < examples:
        raise SystemExit(f"the small case does not pass: {result.message}")
    return time.monotonic() - started, result


def _one_more(checker: Checker, case: Case, examples: int) -> tuple[dict[str, float], Result]:
    """The seconds of each step, for a draw after the first, which builds."""
    marks: list[tuple[float, dict[str, float]]] = []

    def mark(line: str) -> None:
        if "seed=" in line:
            marks.append((time.perf_counter(), dict(seconds)))

    checker.step = mark
    with timing_steps() as seconds:
        _, result = _check(checker, case, examples)
    checker.step = lambda _: None
    (start, before), (end, after), count = marks[1], marks[-1], len(marks) - 2
    each = {step: (own - before.get(step, 0)) / count for step, own in after.items()}
    each["the rest"] = (end - start) / count - sum(each.values()) + each["the rest"]
    each["Hypothesis"] = seconds["Hypothesis"] / examples  # which draws them all beforehand
    return each, result


def _bare(checker: Checker, result: Result, folder: Path) -> float:
    """The seconds for a draw's inputs and its reference, framework and runtimes."""
    item = Item("small", _SMALL, "tensorflow", _target(checker), "fp32")
    planner = Planner(item, checker.settings)
    draws = [Draw.parse(text, _SMALL.vary) for text in result.draws]
    native = checker.source(item).model(planner, draws[0])
    low, usual, high = (graph.tensors["x"].shape for graph in planner.profile(draws[0].binding))
    export, weights = native.export, load_weights(_SMALL.resolve())
    request = Request(export.path, folder, "fp32", export.profile({"x": (low, usual, high)}))
    graphs = [item.case.resolve(draw.binding) for draw in draws]
    with ExitStack() as stack:
        runtimes = (checker.target(name) for name in {item.target, _ORT})
        engines = [stack.enter_context(closing(own.build(request))) for own in runtimes]
        for position, (draw, graph) in enumerate(zip(draws, graphs, strict=True)):
            if position == 1:  # the first loads the model and the engine
                started = time.monotonic()
            feeds = graph.feeds(draw.seed)
            reference(graph, weights, feeds)
            native.in_framework.run(feeds)
            for engine in engines:
                engine.run(export.feeds(feeds))
    return (time.monotonic() - started) / (len(draws) - 1)


def _resident_mib(checker: Checker) -> float:
    """Of this process and the framework's worker."""
    worker = checker.framework("tensorflow").worker.call("os:getpid")
    pages = (int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (worker, "self"))
    return sum(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20


def draws(config: Config, examples: int, folder: Path) -> Iterator[Row]:
    """One more shape, and ten times the shapes if there are a thousand."""
    with Checker(Settings(config, steer=False, cache=False)) as checker:
        for case, how in ((_SMALL, "noise"), (_SMALL.changed(tolerances=_PLAIN), "fixed bounds")):
            steps, result = _one_more(checker, case, examples)
            each, bare = sum(steps.values()), _bare(checker, result, folder)
            basis = f"{each * 1e3:.2f} ms against {bare * 1e3:.2f} ms on {result.target}"
            basis += f"; {shares(steps)}"
            yield Row(f"One more shape, with {how}", each / bare, basis, at_most=1.5)
        if examples >= 1000:
            few, before = _check(checker, _SMALL, examples // 10)[0], _resident_mib(checker)
            many, after = _check(checker, _SMALL, examples)[0], _resident_mib(checker)
            basis = f"{many:.1f} s against {few:.2f} s; {after:.0f} MiB against {before:.0f} MiB"
            yield Row("10 times the examples", many / few, basis, at_most=11)


def _copies(folder: Path, sources: Sequence[Path], count: int) -> Path:
    folder.mkdir()
    for index in range(count):
        source = sources[index % len(sources)]
        text = f"{source.read_text('utf-8')}seed: {index + 1}\n"
        (folder / f"c{index}_{source.name}").write_text(text, "utf-8")
    return folder


def amounts(folder: Path) -> Iterator[Row]:
    """Starting up, collecting, ten times the cases, and ten times the results."""
    python = [sys.executable, "-m"]
    seconds = statistics.median(timed([*python, "parity", "--help"], folder) for _ in range(9))
    yield Row("Seconds for parity --help", seconds, "the median of 9", at_most=0.3)

    paths = (p for name in ("ops", "sweeps", "fusions") for p in (suite_folder() / name).iterdir())
    sources = sorted(path for path in paths if not load_case(path).profiles)
    settings, count, items = Settings(), 0, 0
    while items < _ITEMS:
        items += len([*items_of(load_case(sources[count % len(sources)]), "", settings)])
        count += 1
    collect = [*python, "pytest", "-q", "--co", str(_copies(folder / "collected", sources, count))]
    seconds = statistics.median(timed(collect, folder) for _ in range(3))
    yield Row("Seconds to collect", seconds, f"{items:,} items in {count} files", at_most=3)

    route = ["--parity-framework=mxnet", "--parity-target=onnxruntime", "--parity-no-cache"]
    dense, times = [suite_folder() / "ops/dense.parity.yaml"], []
    for count in (50, 500):
        cases = _copies(folder / f"cases{count}", dense, count)
        seconds, run = parity_run(f"{count} cases", [str(cases), *route], folder, os.environ)
        times.append(seconds)
    yield Row("10 times the cases", *_growth(times, "500 cases"), at_most=11)

    times = []
    for count in (2_000, 20_000):
        copies = (run.results[0].model_copy(update={"case": f"c{n}"}) for n in range(count))
        Record.of(copies, Machine.here({})).save(folder / "many.json")
        words = [*python, "parity", "diff", "many.json", "many.json", "--html=many.html"]
        times.append(timed(words, folder))
    yield Row("10 times the results", *_growth(times, "a diff of 20,000 as HTML"), at_most=11)


def _growth(times: Sequence[float], what: str) -> tuple[float, str]:
    return times[1] / times[0], f"{times[1]:.1f} s for {what} against {times[0]:.1f} s"
