"""The end of a real verbose log: TF-TRT was asked for int8, and TensorRT 8.5 chose fp16."""

import json
import re
from pathlib import Path

import pytest

from parity.checking.precision import weigh
from parity.targets.tensorrt.build_log import BuildLog
from parity.targets.tensorrt.inspection import read_inspection

LOG = (Path(__file__).parents[1] / "support/data/8.5-tftrt.log").read_text()
NAMES = re.findall(r"Layer\(\w+\): (.*), Tactic", LOG)


def evidence(log, names=NAMES):
    layers = read_inspection(BuildLog(log).completed(json.dumps({"Layers": names})), "").layers
    found = weigh("int8", layers, {"Conv"}, noise_ratio=1.0, may_use_tf32=False)
    return found.kind, found.ran


def test_each_layer_gets_its_types_and_its_tactic():
    layers = json.loads(BuildLog(LOG).completed(json.dumps({"Layers": NAMES})))["Layers"]
    conv = layers[2]
    assert conv["TacticName"].startswith("sm90_xmma_fprop_implicit_gemm_f16f16")
    assert conv["Outputs"] == [
        {"Name": "Relu", "Format/Datatype": "Half", "Dimensions": [-1, 512, 28, 28]}
    ]
    assert evidence(LOG) == ("observed", "fp16")


def test_the_last_build_of_the_same_layers_counts():
    in_int8 = LOG.replace("Half", "Int8").replace("f16f16_", "i8i8_")
    assert evidence(LOG + in_int8) == ("observed", "int8")
    assert evidence(in_int8 + LOG) == ("observed", "fp16")


@pytest.mark.parametrize(("log", "names"), [("", NAMES), (LOG, NAMES[1:])])
def test_the_log_of_another_engine_shows_nothing(log, names):
    assert evidence(log, names) == ("unknown", None)


@pytest.mark.parametrize("report", ["", '{"Layers": [', "{}"])
def test_a_report_that_cannot_be_read_is_left_as_it_is(report):
    assert BuildLog(LOG).completed(report) == report
