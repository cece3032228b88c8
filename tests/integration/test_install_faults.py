"""Installs that are cut short, or have no network."""

import os
import signal
import socket
import subprocess
import sys
import zipfile

import pytest

import parity
from benchmarks.processes import Family, wait_until
from parity.environments import provision
from parity.environments.specs import EnvironmentSpec
from parity.errors import SetupError

PYTHON = "{}.{}".format(*sys.version_info)
SPEC = EnvironmentSpec(preset="onnxruntime", python=PYTHON, packages=["parity-tiny==1"])

PROVIDE = f"""
from parity.environments import provision, specs
spec = specs.EnvironmentSpec.model_validate_json({SPEC.model_dump_json(exclude_unset=True)!r})
print("asking", flush=True)
provision.provide(spec, print)
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A local port, as uv's only index. It accepts connections and never answers."""
    for name in [name for name in os.environ if name.startswith("UV_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.getsockname()[1]}/simple")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("UV_HTTP_TIMEOUT", "300")
        monkeypatch.setenv("PARITY_CACHE", str(tmp_path / "cache"))
        yield server


@pytest.fixture
def wheels(tmp_path):
    files = {
        "METADATA": "Metadata-Version: 2.1\nName: parity-tiny\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(tmp_path / "parity_tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("parity_tiny.py", "")
        for name, text in files.items():
            wheel.writestr(f"parity_tiny-1.dist-info/{name}", text)
    return str(tmp_path)


@pytest.mark.parametrize("victim", ["uv", "its run"])
def test_one_of_the_waiting_runs_finishes_a_killed_install(index, wheels, tmp_path, victim):
    families = [first := Family([sys.executable, "-c", PROVIDE], tmp_path, os.environ)]
    try:
        with index.accept()[0]:  # uv is now in the middle of its work
            offline = [sys.executable, "-c", PROVIDE.replace("print)", f"print, {wheels!r})")]
            families += (waiting := [Family(offline, tmp_path, os.environ) for _ in range(2)])
            assert wait_until(lambda: all(family.output for family in waiting))
            (uv,) = (pid for pid, line in first.members().items() if " pip install " in line)
            first.send(uv if victim == "uv" else first.head.pid, signal.SIGKILL)
            assert first.orphans() == []
        assert [family.head.wait(120) for family in waiting] == [0, 0], waiting[0].output
    finally:
        for family in families:
            family.orphans(0)
    assert ("MachineError: uv was killed by SIGKILL" in first.output) == (victim == "uv")
    assert sum("making" in family.output for family in waiting) == 1
    assert subprocess.run([provision.interpreter(SPEC), "-c", "import parity_tiny"]).returncode == 0


@pytest.mark.parametrize("offline", ["0", "1"])
def test_without_a_network_an_install_says_what_to_do(index, monkeypatch, offline):
    index.close()
    monkeypatch.setenv("UV_OFFLINE", offline)
    with pytest.raises(SetupError, match=r"index cannot be reached.*--wheels"):
        provision.provide(SPEC, print)
    assert not provision.location(SPEC).exists()


def test_environments_that_are_made_need_no_network(shared_checker, small_case, monkeypatch):
    shared_checker.framework("mxnet")
    for name in ("UV_OFFLINE", "HF_HUB_OFFLINE"):
        monkeypatch.setenv(name, "1")
    with parity.Checker(parity.Settings(selection=parity.Routes(targets="onnxruntime"))) as checker:
        assert [r.verdict for r in checker.check_case(parity.load_case(small_case))] == ["pass"]
