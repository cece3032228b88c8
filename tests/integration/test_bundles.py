import hashlib
import json
import os
import shutil

import numpy as np
import onnx
import pytest
from small_case import SMALL_CASE

import parity
from parity.checking.items import Item, items_of
from parity.models.bundle import Bundle, RecordedSource
from parity.sampling.planner import Planner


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


@pytest.fixture(scope="module")
def with_paths(shared_checker, tmp_path_factory):
    """A bundle of a case that names files, all of which are gone."""
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("bundles")
    values = np.random.default_rng(0).normal(size=(3, 4, 6))
    np.savez(source / "inputs.npz", x=values[0])
    np.savez(source / "samples.npz", x=values[1])
    np.savez(source / "weights.npz", **{"dense_0.weight": values[2, :, :].repeat(2, 0)[:6]})
    case = parity.Case(
        inputs={"x": {"shape": [4, 6], "file": str(source / "inputs.npz")}},
        graph=[{"op": "dense", "units": 6}],
        weights=str(source / "weights.npz"),
        calibration=str(source / "samples.npz"),
    )
    place = shared_checker.record(Item("case", case, "mxnet", "onnxruntime", "fp32"), folder)
    shutil.rmtree(source)
    return place


@pytest.fixture
def edited(with_paths, tmp_path):
    """Opens a copy of that bundle, with other fields in its case."""
    manifest = shutil.copytree(with_paths, tmp_path / "bundle") / "bundle.parity.json"

    def open_with(**fields):
        content = json.loads(manifest.read_text())
        manifest.write_text(json.dumps(content | {"case": content["case"] | fields}))
        return Bundle(manifest)

    return open_with


@pytest.mark.parametrize("fields", [{}, {"model": "/no/model.onnx", "frameworks": "mxnet"}])
def test_a_replay_reads_none_of_the_case_s_files(edited, shared_checker, fields):
    bundle = edited(precisions=["fp32", "int8"], frameworks="mxnet")
    if fields:
        stated = {key: getattr(bundle.case, key) for key in ("inputs", "calibration", "precisions")}
        bundle.case = parity.Case(**stated, **fields)
    items = [item for item in items_of(bundle.case, "case", parity.Settings()) if not item.variant]
    results = [shared_checker.check(item, bundle) for item in items]
    assert results[0].verdict == "pass"
    assert [r.message for r in results if r.verdict not in ("pass", "built", "fallback")] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"builder": {"plugins": "../plugin.so"}},
        {"variants": {"v": {"builder": {"plugins": "../plugin.so"}}}},
        {"variants": {"v": {"environments": {"ort": "../bin/python"}}}},
        {"variants": {"v": {"environments": {"trt": {"env": {"PYTHONPATH": ".."}}}}}},
        {"variants": {"v": {"environments": {"trt": {"packages": "a @ file:///a.whl"}}}}},
    ],
)
def test_a_bundle_cannot_name_code_outside_it(edited, fields):
    with pytest.raises(parity.InputError, match="leads out of the bundle"):
        edited(**fields)


def test_a_bundle_s_graph_cannot_name_other_files(edited):
    folder = edited().folder
    (old,) = folder.glob("*.onnx")
    model = onnx.load(old)
    model.graph.initializer[0].external_data.add(key="location", value="../weights")
    content = model.SerializeToString()
    name = hashlib.sha256(content).hexdigest()
    (folder / f"{name}.onnx").write_bytes(content)
    manifest = folder / "bundle.parity.json"
    manifest.write_text(manifest.read_text().replace(old.stem, name))
    bundle = Bundle(manifest)
    planner = Planner(Item("case", bundle.case, "mxnet", "onnxruntime", "fp32"), parity.Settings())
    source = RecordedSource(bundle, None, 1)
    with pytest.raises(parity.InputError, match="names other files"):
        _ = source.model(planner, source.draws(planner)[0]).export
