import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
from onnx_graphs import mlp
from uv import find_uv_bin

import parity
from parity.checking import checker
from parity.environments import found, indexes, provision
from parity.environments.machine import Gpu
from parity.environments.specs import (
    EnvironmentSpec,
    complete,
    default_tensorrt,
    for_machine,
    presets,
)
from parity.errors import SetupError, UnavailableError

PYTHON = "{}.{}".format(*sys.version_info)


def gpu(capability="9.0", driver="580.1", uuid="GPU-0"):
    return Gpu(name="test", capability=capability, memory_mib=8192, driver=driver, uuid=uuid)


def tiny(*packages):
    return EnvironmentSpec(preset="onnxruntime", python=PYTHON, packages=packages)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch, _shared_environments):
    monkeypatch.setenv("PARITY_CACHE", str(tmp_path / "cache"))


def version_in(python):
    code = "import six; print(six.__version__)"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()


@pytest.mark.usefixtures("empty_cache")
def test_many_askers_get_one_environment_with_progress():
    lines = []
    with ThreadPoolExecutor(4) as pool:
        found = set(
            pool.map(lambda _: provision.provide(tiny("six==1.16.0"), lines.append), range(4))
        )
    assert [version_in(python) for python in found] == ["1.16.0"]
    assert sum(line.startswith("making") for line in lines) == 1


@pytest.mark.usefixtures("empty_cache")
def test_an_install_that_was_cut_short_is_made_again():
    spec = tiny("six==1.16.0")
    (provision.location(spec) / "bin").mkdir(parents=True)
    provision.interpreter(spec).symlink_to(sys.executable)
    assert not provision.is_ready(spec)
    assert version_in(provision.provide(spec, print)) == "1.16.0"


@pytest.mark.usefixtures("empty_cache")
def test_environments_are_made_offline_from_wheels(tmp_path):
    provision.download_wheels(tiny("six==1.15.0"), tmp_path / "wheels", print)
    wheels = str(tmp_path / "wheels")
    assert version_in(provision.provide(tiny("six==1.15.0"), print, wheels)) == "1.15.0"
    with pytest.raises(SetupError, match="does not install"):  # so no index was asked
        provision.provide(tiny("six==1.14.0"), print, wheels)


def test_releases_are_listed_in_order():
    found = provision.releases("six", PYTHON, after="1.12.0", before="1.16.0", wheels=None)
    assert found == ["1.13.0", "1.14.0", "1.15.0"]


@pytest.mark.parametrize(
    ("device", "preset"),
    [
        (None, "tensorrt-rtx"),
        (gpu(), "tensorrt-11"),
        (gpu("12.0"), "tensorrt-11"),
        (gpu(driver="550.54"), "tensorrt-11-cuda12"),
        (gpu("6.1"), "tensorrt-8.5"),
    ],
)
def test_the_default_tensorrt_suits_the_gpu(device, preset):
    assert default_tensorrt(device) == preset == complete("tensorrt", None, device).preset


def test_pins_replace_those_of_the_preset():
    config = parity.Config().with_environments(["tf=tensorflow==2.21.0", "trt=tensorrt-rtx==1.5"])
    packages = complete("tensorflow", config.environments["tensorflow"], None).packages
    assert [text for text in packages if text.startswith("tensorflow")] == ["tensorflow==2.21.0"]
    assert "tf2onnx==1.17.0" in packages
    assert complete("tensorrt", config.environments["tensorrt"], gpu()).preset == "tensorrt-rtx"


def test_workers_spread_over_the_gpus(monkeypatch):
    monkeypatch.setattr(checker, "visible_gpus", lambda: (gpu(uuid="GPU-a"), gpu(uuid="GPU-b")))
    members = [parity.Checker(run="spread") for _ in range(3)]
    module = "parity.targets.onnxruntime.worker"
    workers = [m._pool.get("onnxruntime", None, module, gpu=True).worker for m in members]
    workers.append(members[0].target("onnxruntime").environment.worker)  # it has no use for one
    asked = [worker.call("os:getenv", key="CUDA_VISIBLE_DEVICES") for worker in workers]
    for member in members:
        member.close()
    assert asked == ["GPU-a", "GPU-b", "GPU-a", ""]


def test_an_interpreter_of_the_user_is_used_as_it_is(command, small_case, tmp_path, shared_checker):
    shared_checker.framework("mxnet")
    python = provision.interpreter(complete("mxnet", None, None))
    (tmp_path / "parity.yaml").write_text(f"environments: {{mxnet: {python}}}\ntargets: ort\n")
    assert command("run", small_case).returncode == 0
    (tmp_path / "parity.yaml").write_text(
        f"environments: {{mxnet: {sys.executable}}}\ntargets: ort"
    )
    done = command("run", small_case)
    assert done.returncode == 1
    assert "the mxnet environment does not import" in done.stdout
    doctor = command("doctor")
    assert doctor.returncode == 2
    assert "No module named 'mxnet'" in doctor.stdout


@pytest.mark.usefixtures("empty_cache")
def test_env_and_doctor_install_nothing_and_say_how(command):
    assert "not made" in command("env").stdout
    done = command("doctor")
    assert done.returncode == 0
    assert "parity env tensorflow" in done.stdout
    assert not (provision.cache_folder() / "envs").exists()
    wrong = command("env", "tensorflw")
    assert (wrong.returncode, "did you mean 'tensorflow'" in wrong.stderr) == (2, True)


@pytest.mark.usefixtures("empty_cache")
def test_a_package_without_a_build_for_this_machine_is_unavailable():
    with pytest.raises(UnavailableError, match="has no build for this machine"):
        provision.provide(tiny("pywin32==308"), print)


@pytest.mark.parametrize("name", ["tensorflow", "litert"])
def test_presets_resolve_on_arm(name):
    preset = presets()[name]
    command = [find_uv_bin(), "pip", "compile", "-", "--python-version", preset.python]
    done = subprocess.run(
        [*command, "--python-platform", "aarch64-manylinux_2_31", "--only-binary", ":all:"],
        input="\n".join(for_machine(preset.packages, "aarch64")),
        env=indexes.uv_variables(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("empty_cache")
def test_what_pip_is_told_holds_for_uv(tmp_path, monkeypatch):
    provision.download_wheels(tiny("six==1.15.0"), tmp_path / "index/six", print)
    wheel = next((tmp_path / "index/six").glob("six*")).name
    (tmp_path / "index/six/index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {(tmp_path / 'index').as_uri()}\n")
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert version_in(provision.provide(tiny("six==1.15.0"), print)) == "1.15.0"
    with pytest.raises(SetupError, match="does not install"):  # so no other index was asked
        provision.provide(tiny("six==1.14.0"), print)


def test_a_tensorrt_that_is_installed_is_used_and_named(command, shared_checker, tmp_path):
    python = provision.provide(
        complete("tensorrt", EnvironmentSpec(preset="tensorrt-rtx"), None), print
    )
    assert "tensorrt_rtx" in found.contents(str(python)).modules
    onnx.save(mlp(), tmp_path / "m.onnx")
    env = {**os.environ, "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    done = command("check", "m.onnx", "--precision", "tf32", env=env)
    assert f"using the TensorRT that is installed for {python.parent}" in done.stderr
    assert "built 1 engine" in done.stdout
