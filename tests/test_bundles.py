import json
import os
import shutil

import pytest

import parity
from conftest import SMALL_CASE


@pytest.fixture
def recorded(command, tmp_path):
    """A bundle, on a host that has neither the case file nor the framework."""
    case = tmp_path / "small.parity.yaml"
    case.write_text(
        SMALL_CASE + "precisions: [fp32, fp8]\nvariants: {old: {opset: 13, targets: ort}}\n"
    )
    assert command("run", case, "--json", "live.json").returncode == 0
    assert command("bundle", "made", case).returncode == 0
    case.unlink()
    shutil.move(tmp_path / "made", tmp_path / "moved")
    (tmp_path / "parity.yaml").write_text("environments: {mxnet: /no/such/python}\n")
    return next(tmp_path.glob("moved/*/mxnet"))


def test_a_replay_equals_the_live_run(recorded, command, tmp_path):
    assert command("run", "moved", "--json", "replay.json").returncode == 0
    live, replay = (parity.load_record(tmp_path / f"{name}.json") for name in ("live", "replay"))
    assert len(replay.results) == 4
    for one, other in zip(live.results, replay.results, strict=True):
        fields = ("name", "verdict", "examples", "case_hash", "inputs_hash")
        assert [getattr(one, f) for f in fields] == [getattr(other, f) for f in fields]
    assert replay.environment.packages["mxnet"] == live.environment.packages["mxnet"]
    assert parity.diff(live, replay).changes == ()


def test_damage_is_refused_and_nothing_leads_out_of_the_bundle(recorded, command, tmp_path):
    def refusal():
        done = command("run", recorded, "--parity-target=onnxruntime")
        assert done.returncode != 0
        return done.stdout

    (model,) = recorded.glob("*.onnx")
    outside = shutil.copy(model, tmp_path / "outside.onnx")
    model.write_bytes(model.read_bytes()[:-1])
    assert "has changed" in refusal()
    model.unlink()
    os.symlink(outside, model)
    assert "is missing, or is a link" in refusal()
    manifest = recorded / "bundle.parity.json"
    text = manifest.read_text()
    manifest.write_text(text.replace(model.stem, "../../../outside"))
    assert "is damaged or is no bundle" in refusal()
    manifest.write_text(json.dumps(json.loads(text) | {"format": 2}))
    assert "has format 2" in refusal()
