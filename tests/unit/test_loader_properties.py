"""Properties of the loaders: no file crashes them, and spelling changes nothing."""

import copy
import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity import InputError, Settings, load_case, load_config
from parity.checking.items import items_of
from parity.documents.yaml import Document
from parity.graph.images import image_paths

CASES = Path(__file__).parents[2] / "cases"

CASE = """\
layout: NCHW
vary:
  N: {min: 1, max: 4, example: 2}
  A: [0.1, 1.0e-5]
  X: {choices: [-1, 1], example: 1}
  C: [true, false]
  V: [signed, ties]
  OPSET: [17, 13]
sweep: pairs
opset: OPSET
inputs:
  x: {shape: [N, 3, 8, 8], values: V, scale: 0.5}
  y: {shape: [1, 3, 8, 8], image: {path: images/chelsea.png, resize: crop, mean: [0.5]}}
blocks:
  unit: {params: {size: 3}, graph: [{op: conv2d, filters: 3, kernel: size, padding: same}]}
graph:
  - {op: add, inputs: [x, y]}
  - {block: unit, size: 1, repeat: 2}
  - {op: bias_add, weights: {bias: [1, 2, 3]}}
  - {op: leaky_relu, alpha: A}
  - {op: max_pool, kernel: 2, ceil_mode: C}
  - {op: softmax, axis: X, name: last}
compare: {last: {top_k: 2}}
calibration: {method: percentile, batches: 2}
builder: {workspace: 64, plugins: []}
allow_fallback: {fp16: Too small.}
precisions: [fp32, fp16]
"""

SHARED = """\
variants:
  old: {opset: 13, frameworks: [tensorflow], constrain: false, builder: {plugins: [a.so]}}
tolerances:
  fp16: {rtol: 0.001, atol: 1.0e-5, reason: A plugin.}
  fp32: exact
checks: [repeat]
known_faults:
  - id: mine
    reason: It rounds.
    versions: [paddle2onnx<=2.1.0]
    stage: [export]
    when:
      opset: 13
      dynamic: true
      values: [ties]
      node: [{op: max_pool, has: {ceil_mode: true}, lacks: {padding: same}, before: relu, rank: 4}]
      vary: {A: [0.1], X: [-1]}
    bound: {max_abs: 0.001, message: is off}
"""

CONFIG = """\
targets: [tensorrt]
environments:
  paddle: {python: 3.11, packages: [paddlepaddle==3.2.2]}
  mxnet: {interpreter: bin/python}
timeout: 900
wheels: wheels
"""

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


class Project:
    def __init__(self, folder):
        shutil.copytree(CASES / "images", folder / "images")
        self.path = folder / "é a.parity.yml"
        own = self.read(CASE + SHARED)
        self.config = self.read(CONFIG + SHARED)
        shipped = [Document(path).data for path in sorted(CASES.glob("sweeps/*.yaml"))]
        self.cases = st.just(own) | st.sampled_from(shipped)

    def read(self, text):
        self.path.write_text(text, "utf-8")
        return Document(self.path).data

    def samples(self):
        cases = st.tuples(st.just(load_case), self.cases)
        return st.one_of(cases, cases, st.just((load_config, self.config)))

    def load(self, loader, text, encoding="utf-8"):
        self.path.write_bytes(text.encode(encoding))
        return loader(self.path)

    def loads_or_is_refused(self, loader, text):
        try:
            loaded = self.load(loader, text)
        except InputError as error:
            return bool(re.match(rf"{re.escape(str(self.path))}:\d+: \S", str(error)))
        if loader is load_config:
            return loaded.timeout > 0
        return all(item.builder for item in items_of(loaded, "case", Settings())) and bool(
            loaded.content_hash
        )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("my projéct"))


def places(value):
    """Each list or mapping in the value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


ODD = [None, True, 0, -1, 2**31, 10**30, 0.5, 1e300, "", " ", "²", "-1", "N", "x", "same", "\0"]
ODD += ["~nobody-at-all/a", "a" * 300, ".", "images", "a{99999999999}", [], {}, [[]], [None]]
ODD += [[1, "a"], [{}], {"a": 1}, {"op": "relu"}, {"min": 2, "max": 1}]


@given(st.data())
@seeded
def test_any_change_of_a_value_loads_or_is_refused_with_its_line(project, data):
    loader, content = copy.deepcopy(data.draw(project.samples()))
    for _ in range(data.draw(st.integers(1, 2))):
        spots = st.sampled_from([*places(content)])
        (holder, key), (donor, name) = data.draw(spots), data.draw(spots)
        change = data.draw(st.sampled_from(["odd", "odd", "copy", "add", "drop"]))
        value = data.draw(st.sampled_from(ODD)) if change == "odd" else donor[name]
        if change == "drop":
            del holder[key]
        else:
            adds = change == "add" and isinstance(holder, dict)
            holder[str(name) if adds else key] = copy.deepcopy(value)
    assert project.loads_or_is_refused(loader, json.dumps(content, indent=1))


PIECES = [*"\n\t :,-[]{}#&*!|>'\"%@`?\\\0\x85\ufeffé9", "", "---\n", "<<: ", "&a ", "*a", "!!int "]
PIECES += [".nan", ".inf", '"\\ud800"', "%YAML 9.9\n", "? ", "!!float ", "!%ff "]


@given(st.data())
@seeded
def test_any_slip_of_the_keys_loads_or_is_refused_with_its_line(project, data):
    loader, text = data.draw(st.sampled_from([(load_case, CASE), (load_config, CONFIG)]))
    text += SHARED
    for _ in range(data.draw(st.integers(1, 3))):
        start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 4))
        text = text[:start] + data.draw(st.sampled_from(PIECES)) + text[start + length :]
    assert project.loads_or_is_refused(loader, text)


ALIASES = {"fp16": "float16", "fp32": "Float32", "tensorflow": "TF", "tensorrt": "trt"}
WORDS = {"op", "padding", "mode", "coordinates", "dtype", "layout", "sweep", "resize", "method"}
WORDS |= {"precisions", "frameworks", "targets", "profiles", "checks", "stage", "before", "values"}
LISTS = {"precisions", "frameworks", "targets", "checks", "stage", "versions", "packages", "mean"}


def respelled(value, random, variables, key=None):
    """The value as YAML, in any of the spellings that mean the same."""
    if isinstance(value, dict):
        pairs = (f"{k}: {respelled(v, random, variables, k)}" for k, v in value.items())
        return "{" + random.choice([", ", ",\n  ", ", # note\n  "]).join(pairs) + "}"
    if isinstance(value, list):
        members = [respelled(member, random, variables, key) for member in value]
        alone = key in LISTS and len(members) == 1 and random.random() < 0.5
        return members[0] if alone else f"[{', '.join(members)}]"
    if isinstance(value, str):
        fixed = key in WORDS and value not in variables
        return json.dumps(
            random.choice([value, value.upper(), ALIASES.get(value, value)]) if fixed else value
        )
    plain = json.dumps(value)
    if isinstance(value, bool):
        return random.choice([plain, plain.upper(), f"'{plain}'", f"'{value}'"])
    if isinstance(value, float):
        return random.choice([plain, f"'{plain}'", f"{value:.17E}"])
    return plain if value is None else random.choice([plain, f'"{plain}"', f"{value:+}"])


def meaning(loaded):
    """All that a run depends on. Attributes are read only when they get their values."""
    stated = loaded.model_dump(
        exclude={"graph", "blocks", "inputs", "known_faults"}, warnings=False
    )
    if not hasattr(loaded, "graph"):
        return stated, [fault.when.vary for fault in loaded.known_faults]
    graph = loaded.resolve()
    steps = [(step.node.name, step.op) for step in graph.steps]
    faults = [
        (fault.model_dump(exclude={"when": {"node"}}), [*map(node.matches, dict(steps).values())])
        for fault in loaded.known_faults
        for node in fault.when.node
    ]
    return stated, graph.inputs, steps, faults


@given(
    st.data(),
    st.randoms(use_true_random=True),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    st.sampled_from(["\n", "\r\n"]),
)
@settings(seeded, max_examples=200)
def test_equivalent_spellings_load_equal(project, data, random, encoding, newline):
    loader, content = data.draw(project.samples())
    usual = meaning(project.load(loader, json.dumps(content)))
    text = respelled(content, random, content.get("vary", ())).replace("\n", newline)
    assert meaning(project.load(loader, text, encoding)) == usual


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("[true, false]", "[true, ture, false]", 6, "the choice 'ture' gives no valid graph"),
        ("[-1, 1], example", "[-1, 4, 1], example", 5, "axis 4 is out of range"),
        ("[-1, 1], example", "[-1, 1], step: 2, example", 5, "not with choices"),
        ("  fp32: exact", "  half: exact", 32, "'half' means the same as 'fp16'"),
        ("Too small.", "Small., FP16: Tiny.", 26, "'FP16' means the same as 'fp16'"),
        ("lacks: {padding: same}", "lacks: {padding: sane}", 43, "did you mean 'same'?"),
        ("has: {ceil_mode: true}", "has: {kernel: K}", 43, "has.kernel: should be"),
        ("values: [ties]", "values: []", 42, "at least 1 item"),
        ("opset: 13\n", "opset: ''\n", 40, "should not be empty"),
        ("vary: {A:", "vary: {a:", 44, "unknown variable 'a'; did you mean 'A'?"),
        ("a.so", "~nobody-at-all/a.so", 29, "a home folder that does not exist"),
        ("chelsea.png", "CREDITS.md", 13, "cannot read the image"),
        ("checks:", "---\nchecks:", 34, "a second document"),
        ("Too small.", "Too\x01small.", 26, "the control character U+0001"),
    ],
)
def test_a_mistake_that_would_narrow_the_test_is_refused(project, old, new, line, cause):
    with pytest.raises(InputError, match=rf"yml:{line}: .*{re.escape(cause)}"):
        project.load(load_case, (CASE + SHARED).replace(old, new))


def test_a_choice_may_need_another_choice(project):
    text = "vary: {K: [1, 3], P: [0, 2]}\nsweep: each\ninputs: {x: {shape: [1, 1, 4, 4]}}\n"
    case = project.load(load_case, text + "graph: [{op: max_pool, kernel: K, padding: P}]")
    assert case.vary["P"].choices == (0, 2)


def test_paths_may_come_from_windows(project):
    usual = project.load(load_case, CASE)
    assert project.load(load_case, CASE.replace("images/", "images\\")) == usual


def test_two_settings_files_in_one_folder_are_refused(tmp_path):
    (tmp_path / "parity.yml").write_text("builds: 1")
    assert load_config(start=tmp_path).builds == 1
    (tmp_path / "parity.yaml").write_text("builds: 2")
    with pytest.raises(InputError, match="keep one"):
        load_config(start=tmp_path)


def test_a_list_finds_an_image_whose_accents_are_stored_apart(tmp_path):
    (tmp_path / "cafe\u0301.png").touch()
    (tmp_path / "list.txt").write_text("caf\xe9.png\n", "utf-8")
    assert image_paths(tmp_path / "list.txt") == [tmp_path / "cafe\u0301.png"]
