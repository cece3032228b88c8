import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import planting
import pytest
from small_case import SMALL_CASE

import parity
from parity.environments.machine import visible_gpus

ROOT = Path(__file__).parents[2]
CPU = ("--parity-target=onnxruntime",)
STRICT = SMALL_CASE + "tolerances: {fp32: exact}\n"


@pytest.fixture
def project(pytester):
    (pytester.path / "small.parity.yaml").write_text(SMALL_CASE)
    return pytester


def collected(project, *arguments):
    lines = project.runpytest_subprocess("--collect-only", "-q", *arguments).outlines
    return [line for line in lines if "::" in line]


def test_item_names_and_selection(project):
    routes = ["onnxruntime-fp32", "tensorrt-fp32", "tensorrt-fp16"]
    assert collected(project) == [f"small.parity.yaml::mxnet-{route}" for route in routes]
    assert collected(project, "--parity-precision=INT8", "--parity-precision=bfloat16") == [
        f"small.parity.yaml::mxnet-tensorrt-{end}" for end in ("int8", "int8-calibrator", "bf16")
    ]
    assert collected(project, "--parity-framework=paddle") == []


def test_collection_imports_no_framework(project):
    project.makeconftest(
        """
        import sys
        def pytest_unconfigure():
            heavy = {"tensorflow", "mxnet", "paddle", "tensorrt", "tensorrt_rtx", "onnx", "numpy"}
            print("imported:", *sorted(heavy & set(sys.modules)))
        """
    )
    assert "imported: numpy" in project.runpytest_subprocess("--collect-only").outlines


def test_an_unrelated_run_is_the_same_as_without_the_plugin(pytester, monkeypatch):
    monkeypatch.setenv("PARITY_CACHE", str(pytester.path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    pytester.makeconftest(
        """
        import sys
        def pytest_unconfigure():
            print(*sys.modules, file=sys.stderr)
        """
    )
    pytester.makepyfile(test_other="def test_good(): assert 1\ndef test_bad(): assert 0")
    pytester.makefile(".yaml", parity="[not even read")

    def run(*options):
        words = [sys.executable, "-m", "pytest", "-rA", *options]
        done = subprocess.run(words, capture_output=True, text=True)
        lines = re.sub(r"plugins: .*|=+ (.*) in [\d.]+s =+", r"\1", done.stdout)
        return (done.returncode, lines, sorted(pytester.path.rglob("*"))), set(done.stderr.split())

    (without, usual), (with_it, modules) = run("-p", "no:parity"), run()
    assert with_it == without
    assert "1 failed, 1 passed" in with_it[1]
    added = {name for name in modules - usual if name.split(".")[0] not in sys.stdlib_module_names}
    assert {name for name in added if not name.startswith("parity.plugin")} == {"parity"}


def test_workers_results_are_merged_into_one_strict_record(project):
    (project.path / "strict.parity.yml").write_text(STRICT)
    planting.in_project(project.path, named="strict")
    options = ("--parity-json=out/run.json", "--junitxml=junit.xml", "--parity-html=out/run.html")
    done = project.runpytest_subprocess("-n2", *CPU, *options)
    done.assert_outcomes(passed=1, failed=1)
    done.stdout.re_match_lines([r"small +pass", r"strict +mismatch", "1 pass, 1 mismatch"])
    text = (project.path / "out/run.json").read_text()
    data = json.loads(text, parse_constant=pytest.fail)
    jsonschema.validate(data, json.loads((ROOT / "docs/record.schema.json").read_text()))
    assert (data["format"], data["partial"]) == (1, False)
    assert data["environment"]["packages"]["mxnet"]["mxnet"] == "1.9.1"
    assert [(r["verdict"], r["stage"], r["examples"]) for r in data["results"]] == [
        ("pass", None, 9),
        ("mismatch", "engine", 1),
    ]
    properties = ElementTree.parse(project.path / "junit.xml").iter("property")
    assert ("parity.stage", "engine") in {(p.get("name"), p.get("value")) for p in properties}
    assert "1 pass, 1 mismatch" in (project.path / "out/run.html").read_text()


def test_a_failure_says_enough_and_its_command_replays_it(pytester):
    (pytester.path / "it's strict.parity.yaml").write_text(STRICT)
    planting.in_project(pytester.path)
    done = pytester.runpytest_subprocess(*CPU)
    done.stdout.re_match_lines(
        [
            "mismatch at stage engine",
            r".* of \d+ elements \([\d.]+%\) .* worst at \[.*\]: got .*, wanted .*, allowed ±0",
            r"inputs: +x \[1, 2, 3, 5\] \(N=1,H=3,seed=0, shrunk from N=3,H=8,seed=0\)",
        ]
    )
    replay = next(line for line in done.outlines if line.startswith("replay:"))
    again = pytester.runpytest_subprocess(*shlex.split(replay)[2:])
    again.assert_outcomes(failed=1)
    assert next(line for line in done.outlines if "worst at" in line) in again.outlines


@pytest.mark.skipif(bool(visible_gpus()), reason="describes a machine without a GPU")
def test_without_a_gpu_the_run_says_so_and_require_fails_it(project):
    done = project.runpytest_subprocess("--parity-keep=kept")
    assert done.ret == 0
    done.assert_outcomes(passed=1, skipped=2)
    done.stdout.fnmatch_lines(["1 pass, 2 built", "No TensorRT engine ran: there is no GPU*"])
    kept = {path.name for path in project.path.glob("kept/*/mxnet-tensorrt-fp16/0/*")}
    assert {"model-symbol.json", "model.onnx", "model.fp16.onnx", "model.engine"} <= kept
    required = project.runpytest_subprocess("--parity-require=tensorrt")
    assert required.ret == 1
    required.stdout.fnmatch_lines(["FAILED: tensorrt was required, but executed no comparison"])


def test_require_fails_a_run_that_selects_nothing(project):
    assert project.runpytest_subprocess("-k", "nothing", "--parity-require=onnxruntime").ret == 1


@pytest.mark.parametrize("processes", ["0", "2"])
def test_a_bad_case_is_refused_at_collection_and_the_others_run(project, processes):
    (project.path / "bad.parity.yaml").write_text(SMALL_CASE.replace("relu", "rlu"))
    done = project.runpytest_subprocess(*CPU, "--parity-json=run.json", "-n", processes)
    done.assert_outcomes(passed=1, errors=1)
    done.stdout.fnmatch_lines(["*bad.parity.yaml:9: *unknown op 'rlu'; did you mean 'relu'?"])
    assert parity.load_record(project.path / "run.json").failed


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--parity-precision=fp61", "unknown precision 'fp61'"),
        ("--parity-env=tensorrt=tensorrt-rtz", "did you mean 'tensorrt-rtx'"),
        ("--parity-shard=3/2", "should be K/N"),
        ("--parity-config=none.yaml", "cannot read it"),
    ],
)
def test_bad_options_exit_2_with_the_cause(command, small_case, option, cause):
    done = command("run", small_case, option)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_mistake_in_the_settings_has_its_line(command, small_case, tmp_path):
    (tmp_path / "parity.yaml").write_text("timeout: 5\ntolerances:\n  fp16: {rtol: 1}\n")
    done = command("run", small_case)
    assert done.returncode == 2
    assert "parity.yaml:3: tolerances.fp16: a changed tolerance needs a reason" in done.stderr


def test_run_finds_the_shipped_suite_from_any_folder(command, tmp_path):
    done = command("run", "-k", "gather and mxnet and onnxruntime", "--json", "run.json")
    assert done.returncode == 0
    (result,) = parity.load_record(tmp_path / "run.json").results
    assert (result.case, result.verdict) == ("cases/ops/gather_int8.parity.yaml", "pass")


def test_a_typed_case_in_a_test_module_is_collected(pytester):
    pytester.makepyfile(
        test_typed="""
        from parity import Case, Input, ops
        case_relu = Case(inputs={"x": Input(shape=(2, 3))}, graph=[ops.Relu()], frameworks="mxnet")
        """
    )
    done = pytester.runpytest_subprocess("-v", *CPU)
    done.stdout.fnmatch_lines(["test_typed.py::case_relu::mxnet-onnxruntime-fp32 PASSED*"])


def test_weights_that_cannot_be_had_skip_with_the_reason(pytester, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(pytester.path / "empty"))
    case = ROOT / "cases/models/resnet18_cat.parity.yaml"
    done = pytester.runpytest_subprocess(case, *CPU, "--parity-framework=mxnet")
    done.assert_outcomes(skipped=1)
    done.stdout.fnmatch_lines(["1 item skipped: cannot get model.safetensors from Hugging Face*"])


def test_shards_are_disjoint_whole_and_stable(project):
    for number in range(8):
        (project.path / f"c{number}.parity.yaml").write_text(SMALL_CASE)
    shards = [collected(project, f"--parity-shard={k}/3") for k in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == sorted(collected(project))
    (project.path / "another.parity.yaml").write_text(SMALL_CASE)
    assert set(shards[0]) <= set(collected(project, "--parity-shard=1/3"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_a_partial_record_and_no_worker(project, how):
    project.makepyfile(
        test_zz="import time\ndef test_waits():\n open('waits', 'w'); time.sleep(99)"
    )
    process = project.popen(
        [sys.executable, "-m", "pytest", *CPU, "--parity-json=run.json"],
        stdout=subprocess.DEVNULL,
        stdin=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (project.path / "waits").exists():
        assert process.poll() is None
        time.sleep(0.1)
    workers = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    pids = workers.read_text().split() if workers.exists() else []
    process.send_signal(how)
    process.communicate()
    record = parity.load_record(project.path / "run.json")
    assert (record.partial, [r.verdict for r in record.results]) == (True, ["pass"])
    time.sleep(0.5)
    for stat in (Path(f"/proc/{pid}/stat") for pid in pids):
        assert not stat.exists() or ") Z " in stat.read_text()


def test_two_hosts_share_a_run_through_socket_gateways(project):
    """Each gateway has its own copy of the cases and its own temporary folder."""
    servers, specs = [], []
    try:
        for name in ("one", "two"):
            home = project.mkdir(f".{name}")
            (home / "tmp").mkdir()
            for number in range(4):
                (home / f"c{number}.parity.yaml").write_text(SMALL_CASE)
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                address = "127.0.0.1:%d" % probe.getsockname()[1]  # noqa: UP031
            server = subprocess.Popen(
                [sys.executable, "-u", "-m", "execnet.script.socketserver", address],
                cwd=home,
                env=os.environ | {"TMPDIR": str(home / "tmp")},
                stdout=subprocess.PIPE,
            )
            servers.append(server)
            server.stdout.readline()
            specs.append(f"--tx=socket={address}//chdir={home}")
        done = project.runpytest_subprocess(
            "-v", "--dist=load", *specs, *CPU, "--parity-json", "r.json"
        )
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    done.assert_outcomes(passed=4)
    done.stdout.fnmatch_lines_random(["*gw0*PASSED*", "*gw1*PASSED*"])
    assert len(parity.load_record(project.path / "r.json").results) == 4
    assert not list(project.path.glob(".*/tmp/parity-*"))


def test_a_record_outside_the_project_does_not_move_the_root(project, tmp_path):
    project.makeini("[pytest]\ntestpaths = small.parity.yaml")
    project.makepyfile(test_other="def test_other(): assert False")
    for _ in ("the record is new", "the record exists"):
        done = project.runpytest_subprocess("-n1", *CPU, "--parity-json", tmp_path / "run.json")
        done.assert_outcomes(passed=1)


def test_two_workers_take_a_framework_each(pytester):
    for name in "ab":
        text = SMALL_CASE.replace("mxnet", "[mxnet, paddle]")
        (pytester.path / f"{name}.parity.yaml").write_text(text)
    done = pytester.runpytest_subprocess("-v", "-n2", "--parity-target=onnxruntime")
    done.assert_outcomes(passed=4)
    assert len({*re.findall(r"(gw\d).* PASSED .*::(\w+)", done.stdout.str())}) == 2
