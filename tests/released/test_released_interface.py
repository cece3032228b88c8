"""Programs written for a release keep working: its names, arguments, flags and node ids remain."""

import inspect

import pytest
import released_surface as surface
from released_files import RELEASE, read
from released_surface import broken_calls, lost

import parity

OLD = read(RELEASE / "surface.json")


def departures(old, new):
    """How one description of an attribute fails to cover an older one."""
    rest = {key: value for key, value in old.items() if key != "parameters"}
    found = lost(rest, new)
    if "parameters" in old:
        found += broken_calls(old["parameters"], new.get("parameters", []))
        found += [] if "parameters" in new else ["it is no longer a function"]
    return found


def test_every_name_is_still_exported():
    assert set(OLD["homes"]) - {"parity.ops", *surface.public_names()} == set()
    assert "ops" in parity.__all__


def test_every_name_is_still_where_it_could_be_imported():
    def there(path):
        try:
            return surface.find(path)
        except (ImportError, AttributeError):
            return None

    moved = [
        path
        for name, paths in OLD["homes"].items()
        for path in paths
        if there(path) is not surface.public(name)
    ]
    assert moved == []


def test_every_parameter_field_method_and_property_remains():
    now = surface.api([name for name in OLD["homes"] if name != "parity.ops"])
    broken = {}
    for path, entries in (surface.inherited(OLD["api"]) | OLD["api"]).items():
        for old in entries:
            attempts = [departures(old, new) for new in now.get(path, ())]
            if nearest := min(attempts, key=len, default=["it is gone"]):
                broken[path] = nearest
    assert broken == {}


def test_attributes_that_are_set_on_instances_remain():
    with parity.Checker() as checker:
        assert (checker.settings, checker.versions) == (parity.Settings(), {})
        assert isinstance(checker.has_gpu, bool)
        assert callable(checker.step)
    assert parity.InputError("wrong", ("graph", 0)).at == ("graph", 0)


@pytest.mark.parametrize("name", OLD["commands"])
def test_a_command_takes_what_it_took(name):
    old, new = OLD["commands"][name], surface.commands()[name]
    assert new["passes_on"] or not old["passes_on"]
    assert len(new["arguments"]) >= len(old["arguments"])
    before, after = ({**dict(enumerate(c["arguments"])), **c["options"]} for c in (old, new))
    required = [key for key, entry in after.items() if entry["required"]]
    assert [key for key in required if not before.get(key, {}).get("required")] == []
    for key, entry in before.items():
        free = ("required", "default") if entry["required"] else ("required",)
        assert lost({key: {k: v for k, v in entry.items() if k not in free}}, after) == []


def test_every_pytest_option_remains():
    assert lost(OLD["pytest options"], surface.pytest_options()) == []


def test_the_plugin_keeps_its_name_and_its_fixture(pytestconfig, parity_check):
    assert pytestconfig.pluginmanager.has_plugin("parity")
    old = [["model", "positional_or_keyword"], ["options", "var_keyword"]]
    assert [*broken_calls(old, surface.parameters(parity_check))] == []


@pytest.mark.parametrize("profile", surface.PROFILES)
def test_every_node_id_of_the_shipped_cases_remains(profile):
    old = surface.unpacked(OLD[f"{profile} node ids"])
    assert old
    assert sorted(old - surface.node_ids(profile)) == []


def test_a_case_in_a_test_module_keeps_its_node_id(pytester):
    pytester.makepyfile(
        test_typed="""
        from parity import Case, Input, ops
        case_relu = Case(inputs={"x": Input(shape=(2, 3))}, graph=[ops.Relu()], frameworks="mxnet")
        """
    )
    done = pytester.runpytest_subprocess("--collect-only", "-q")
    assert "test_typed.py::case_relu::mxnet-onnxruntime-fp32" in done.outlines


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a=0, b=1, d=3, c=2: 0, True),
        (lambda a, b=1: 0, False),
        (lambda a, d=3, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b=5, *, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
    ],
    ids=lambda value: str(inspect.signature(value)) if callable(value) else None,
)
def test_only_changes_that_break_a_call_are_refused(new, fits):
    old = surface.parameters(lambda a, b=1, *, c=2: 0)
    assert (not any(broken_calls(old, surface.parameters(new)))) == fits
