"""The text is TensorRT 8.5.3.1's own."""

import onnx
import pytest
from onnx_graphs import parsed

from parity.case.known import shipped_faults
from parity.fuzzing.causes import complaint
from parity.reproducing.fault import Fault
from parity.reproducing.running import Run, shows
from parity.results.cause import Cause
from parity.results.outcome import Outcome
from parity.targets.tensorrt.refusals import with_node_named

REFUSAL = (
    "TensorRT's parser refuses the model: In node 1 (importFallbackPluginImporter): "
    'UNSUPPORTED_NODE: Assertion failed: creator && "Plugin not found, are the plugin name, '
    'version, and namespace correct?"'
)


def named(op, folder, refusal=REFUSAL):
    model = parsed(f"(float[2] x) => (float[2] y) {{ h = Relu(x) y = {op}(h) }}", 18)
    onnx.save(model, folder / "m.onnx")
    return with_node_named(refusal, folder / "m.onnx")


def test_a_node_that_is_given_by_its_number_is_named(tmp_path):
    assert named("Mish", tmp_path) == f"{REFUSAL}\nIn node 1, 'y', the op is Mish"


def test_a_stored_finding_keeps_its_words(tmp_path):
    causes = (Cause(kind="error", detail=text) for text in (REFUSAL, named("Mish", tmp_path)))
    assert len({*map(complaint, causes)}) == 1


def test_a_script_is_confirmed_although_it_does_not_name_the_node(tmp_path):
    fault = Fault("build", "seed=0", Cause(kind="error", detail=named("Mish", tmp_path)))
    assert shows(Run(1, f"Step: build\nFAILED: RuntimeError: {REFUSAL}"), fault, "build", None)


@pytest.mark.parametrize("refusal", [REFUSAL.replace("node 1", "node 7"), "the builder fails"])
def test_other_errors_stay_as_they_are(tmp_path, refusal):
    assert named("Mish", tmp_path, refusal) == refusal


@pytest.mark.parametrize(("op", "covered"), [("Mish", True), ("Softplus", False)])
def test_only_the_ops_that_are_known_to_be_missing_are_excused(tmp_path, op, covered):
    (fault,) = (own for own in shipped_faults() if own.id == "tensorrt8-missing-ops")
    outcome = Outcome("error", "build", Cause(kind="error", detail=named(op, tmp_path)))
    assert fault.covers(outcome) == covered
