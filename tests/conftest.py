import functools
import itertools
import os
import subprocess
import sys
import zlib

import pytest
from saved_models import saved_by
from small_case import SMALL_CASE

import parity
from parity.checking.items import Item
from parity.environments.machine import visible_gpus
from parity.environments.provision import cache_folder

os.environ["PARITY_CACHE_GIB"] = "0"  # a planted export must not outlive its test

_CACHE = str(cache_folder())


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not visible_gpus():
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def _shared_environments(monkeypatch):
    """pytester moves HOME, which would otherwise make every environment again."""
    monkeypatch.setenv("PARITY_CACHE", _CACHE)


@pytest.fixture(scope="session")
def shared_checker():
    with parity.Checker(parity.Settings(parity.load_config())) as checker:
        yield checker


@pytest.fixture
def check(shared_checker, request):
    """Checks one item of a case that is given by its fields."""
    seeds = itertools.count(zlib.crc32(request.node.name.encode()))

    def run(route="mxnet-onnxruntime-fp32", *, options=None, **fields):
        conv = {"op": "conv2d", "filters": 16, "kernel": 3, "padding": 1, "bias": True}
        small = {
            "vary": {"N": {"min": 1, "max": 4, "example": 3}, "H": {"min": 3, "max": 12}},
            "inputs": {"x": {"shape": ["N", 16, "H", 5]}},
            "graph": [conv, {"op": "relu"}],
        }
        if "inputs" in fields:
            small["vary"] = {}
        # Other weights for each call, so that a planted export is not found by another test.
        case = parity.Case(**{**small, "seed": next(seeds), **fields})
        case.verify()
        parts = route.split("-") if isinstance(route, str) else route
        item = Item("case", case, *parts, options=options or parity.Variant())
        return shared_checker.check(item)

    return run


@pytest.fixture
def command(tmp_path):
    """Runs the ``parity`` command in a temporary folder."""

    def run(*arguments, **options):
        words = [sys.executable, "-m", "parity", *map(str, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)
        # A framework's traceback may be quoted as the cause; one of our own must never show.
        assert "parity/cli" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def small_case(tmp_path):
    path = tmp_path / "small.parity.yaml"
    path.write_text(SMALL_CASE)
    return path


@pytest.fixture(scope="session")
def saved(tmp_path_factory, worker_id):
    """Gives the path of a model such as ``paddle/clean.json``."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent
    return lambda name: saved_by(name.partition("/")[0], root) / name.partition("/")[2]


@pytest.fixture
def check_model(shared_checker):
    """``parity.check``, by default on ONNX Runtime alone."""
    return functools.partial(parity.check, checker=shared_checker, target="onnxruntime")
