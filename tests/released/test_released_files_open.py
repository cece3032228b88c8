"""What users stored with a release opens whole. No framework is started."""

import json
import re

import pytest
from parity.checking.bundle import Bundle
from released_files import dumped, read, stored, unpack
from released_surface import lost

import parity
from parity.reproducing import case_text

FILES = stored()
RECORDS = [name for name in FILES if re.search(r"/(run|baseline|runs/.*)\.json$", name)]


def test_the_files_name_no_folder_of_the_machine_that_wrote_them():
    private = re.compile(rb"/tmp/old|/work/|/root/|\.pyenv")
    assert [name for name, content in FILES.items() if private.search(content)] == []


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_opens_whole_and_is_saved_whole(name, tmp_path):
    (tmp_path / "old.json").write_bytes(FILES[name])
    old, record = read(tmp_path / "old.json"), parity.load_record(tmp_path / "old.json")
    assert lost(old, dumped(record)) == []
    record.save(tmp_path / "new.json")
    assert lost(old, read(tmp_path / "new.json")) == []


def test_results_are_read_as_they_were(tmp_path):
    record = parity.load_record(unpack("records", tmp_path) / "run.json")
    assert {r.name: (r.verdict, r.stage, r.failed) for r in record.results} == {
        "excused/gamma.parity.yaml::mxnet-onnxruntime-fp32": ("known", "export", False),
        "excused/small.parity.yaml::mxnet-onnxruntime-fp32": ("pass", None, False),
        "excused/small.parity.yaml::mxnet-tensorrt-fp16": ("built", None, False),
        "excused/small.parity.yaml::mxnet-tensorrt-fp32": ("built", None, False),
        "excused/small.parity.yaml::mxnet-tensorrt-int8": ("known", "build", False),
        "excused/small.parity.yaml::mxnet-tensorrt-int8-calibrator": ("unsupported", None, False),
        "strict/crash.parity.yaml::paddle-onnxruntime-fp32": ("error", "export", True),
        "strict/gamma.parity.yaml::mxnet-onnxruntime-fp32": ("mismatch", "export", True),
        "strict/invalid.parity.yaml::mxnet-onnxruntime-fp32": ("error", "export", True),
        "strict/strided.parity.yaml::paddle-onnxruntime-fp32": ("mismatch", "engine", True),
    }


def test_a_located_failure_keeps_its_layer(tmp_path):
    (result,) = parity.load_record(unpack("located", tmp_path) / "run.json").results
    assert result.failure.location.layer is not None


@pytest.mark.parametrize("part", ["records", "located", "judged"])
def test_a_record_gives_a_page(part, command, tmp_path):
    record = parity.load_record(unpack(part, tmp_path) / "run.json")
    done = command("report", "run.json", "--html", "run.html")
    assert done.returncode in (0, 1), done.stderr
    page = (tmp_path / "run.html").read_text()
    assert all(result.case.removesuffix(".parity.yaml") in page for result in record.results)


def test_the_result_of_a_finding_opens_whole():
    results = [json.loads(v)["result"] for k, v in FILES.items() if k.endswith("finding.json")]
    assert sorted(result["verdict"] for result in results) == ["error", "mismatch"]
    assert lost(results, [dumped(parity.Result.model_validate(r)) for r in results]) == []


def test_a_bundle_opens_whole(tmp_path):
    paths = sorted(unpack("bundles", tmp_path).rglob("bundle.parity.json"))
    assert {read(path)["framework"] for path in paths} == {"mxnet", "onnx"}
    for path in paths:
        old, bundle = read(path), Bundle(path)
        assert lost(old, dumped(bundle.manifest)) == []
        assert lost(old["case"], dumped(bundle.case)) == []
        assert (bundle.folder, bundle.framework) == (path.parent, old["framework"])
        assert bundle.versions == old["versions"]
        for file in set(path.parent.iterdir()) - {path}:
            assert bundle.file(file.stem, file.suffix) == file
            assert file.suffix != ".npz" or bundle.tensors(file.stem)


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    """The folder, and what the release made of its files."""
    folder = unpack("documents", tmp_path_factory.mktemp("documents"))
    return folder, json.loads((folder / "loaded.json").read_text().replace("<folder>", str(folder)))


@pytest.fixture(scope="module")
def cases(documents):
    folder, loaded = documents
    return {name: (old, parity.load_case(folder / name)) for name, old in loaded["cases"].items()}


def test_cases_open_whole(cases):
    before = {name: old["fields"] for name, (old, _) in cases.items()}
    assert lost(before, {name: dumped(case) for name, (_, case) in cases.items()}) == []


def test_cases_keep_their_hashes(cases):
    assert [name for name, (old, case) in cases.items() if case.content_hash != old["hash"]] == []


def test_a_case_is_still_written_as_text_that_reads_the_same(documents, cases):
    old, case = cases["shipped/residual_block.parity.yaml"]
    (path := documents[0] / "again.parity.yaml").write_text(case_text(case))
    assert lost(old["fields"], dumped(parity.load_case(path))) == []


def test_settings_open_whole(documents):
    folder, loaded = documents
    assert lost(loaded["settings"], dumped(parity.load_config(start=folder / "settings"))) == []


def test_the_case_of_a_finding_opens(tmp_path):
    paths = unpack("corpus", tmp_path).glob("*/case.parity.yaml")
    ops = [node.op for path in paths for node in parity.load_case(path).graph]
    assert sorted(ops) == ["batch_norm", "erf"]
