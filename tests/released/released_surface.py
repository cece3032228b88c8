"""Describes what programs may use of the installed parity, for later releases to be held to.

A release's snapshot is written once, with that release's interpreter, from its checkout:

    python tests/released/released_surface.py tests/released/<commit>

Types without a public name are described under the attributes that lead to them, such as
``parity.Result.failure.draw``, so they may be renamed and moved.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import subprocess
import sys
import typing
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePath

import pydantic
import typer

import parity

PROFILES = ("quick", "nightly")
BEYOND_ALL = (
    "parity.checking.bundle.Bundle",
    "parity.checking.items.Item",
    "parity.checking.items.items_of",
    "parity.reproducing.Reproducer",
    "parity.reproducing.case_text",
    "parity.reproducing.write_reproducer",
)


def lost(old, new, at=""):
    """The places where ``new`` lacks or changes a value of ``old``. It may have further keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            place
            for key, value in old.items()
            for place in (lost(value, new[key], f"{at}/{key}") if key in new else [f"{at}/{key}"])
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [place for index, pair in pairs for place in lost(*pair, f"{at}/{index}")]
    return [] if old == new else [f"{at}: {old!r} is now {new!r}"]


def find(name):
    """What ``from module import attribute`` gives, for ``module.attribute``."""
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def public_names():
    names = [f"parity.{name}" for name in parity.__all__ if name != "ops"]
    return [*names, *(f"parity.ops.{name}" for name in parity.ops.__all__), *BEYOND_ALL]


def public(name):
    op = name.removeprefix("parity.ops.")
    return find(name) if op == name else getattr(parity.ops, op)


def homes():
    """For each public name, the other paths by which it can be imported."""
    found = {"parity.ops": ["parity.api.ops", "parity.graph.ops"]}
    for name in public_names():
        last, value = name.rpartition(".")[2], public(name)
        modules = {getattr(value, "__module__", "parity.graph.ops.base")}
        if name not in BEYOND_ALL:
            modules.add("parity.graph.ops" if name.startswith("parity.ops.") else "parity.api")
        found[name] = sorted({f"{module}.{last}" for module in modules} - {name})
    return found


def _plain(value):
    if isinstance(value, pydantic.BaseModel):
        return _plain(dict(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(v) for v in (value if isinstance(value, list | tuple) else sorted(value))]
    if isinstance(value, PurePath):
        return str(value)
    return value if isinstance(value, str | int | float | None) else "<object>"


def parameters(function):
    """Each as its name, its kind and, if it has one, its default."""
    return [
        [p.name, p.kind.name.lower(), *([] if p.default is p.empty else [_plain(p.default)])]
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def broken_calls(old, new):
    """Why some call that fits the old parameters may not fit the new ones, or may mean another."""
    now = {name: (index, kind, default) for index, (name, kind, *default) in enumerate(new)}
    for index, (name, kind, *default) in enumerate(old):
        if kind.startswith("var_"):
            if kind not in [entry[1] for entry in new]:
                yield f"*{name} is gone"
        elif name not in now:
            yield f"{name} is gone"
        else:
            place, new_kind, new_default = now[name]
            if new_kind not in (kind, "positional_or_keyword"):
                yield f"{name} is now {new_kind}"
            elif kind != "keyword_only" and place != index:
                yield f"{name} has moved"
            if default and lost(default, new_default):
                yield f"{name} has another default"
    optional = {name: bool(default) for name, _, *default in old}
    for name, (_, kind, default) in now.items():
        if not (default or kind.startswith("var_") or name in optional):
            yield f"{name} is new and required"


def _ours(cls):
    return inspect.isclass(cls) and cls.__module__.partition(".")[0] == "parity"


def _classes(annotation):
    if _ours(annotation):
        yield annotation
    elif typing.get_origin(annotation) is typing.Annotated:
        yield from _classes(typing.get_args(annotation)[0])
    else:
        for part in typing.get_args(annotation):
            yield from _classes(part)


def _fields(cls):
    """Each field's type, and its default in a list that is empty if it has none."""
    if issubclass(cls, pydantic.BaseModel):
        cls.model_rebuild()
        return {
            name: (
                field.annotation,
                [] if field.is_required() else [field.get_default(call_default_factory=True)],
            )
            for name, field in cls.model_fields.items()
        }
    if not dataclasses.is_dataclass(cls):
        return {}
    hints, found = typing.get_type_hints(cls), {}
    for field in dataclasses.fields(cls):
        default = [] if field.default is dataclasses.MISSING else [field.default]
        if field.default_factory is not dataclasses.MISSING:
            default = [field.default_factory()]
        found[field.name] = (hints[field.name], default)
    return found


def _members(cls):
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), None)
        hidden = name.startswith(("_", "model_config", "model_post_init"))
        if _ours(owner) and (not hidden or name in ("__enter__", "__exit__", "__call__")):
            yield name, getattr(cls, name)


def api(names):
    """For each attribute path, a description of everything that may stand there."""
    named = {value: name for name in names if inspect.isclass(value := public(name))}
    found = defaultdict(list)

    def add(path, **entry):
        if entry not in found[path]:
            found[path].append(entry)

    def describe(cls, path, above):
        fields = _fields(cls)
        for name, member in _members(cls):
            if inspect.isfunction(member) or inspect.ismethod(member):
                add(f"{path}.{name}", parameters=parameters(member))
            elif name not in fields:
                add(f"{path}.{name}")
        for name, (annotation, default) in fields.items():
            inner = [*_classes(annotation)]
            entry = {"default": _plain(default[0])} if default else {}
            if holds := {named[other]: True for other in inner if other in named}:
                entry["holds"] = holds
            add(f"{path}.{name}", field=True, **entry)
            for other in inner:
                if other not in named and other not in above:
                    describe(other, f"{path}.{name}", (*above, other))

    for name in names:
        value = public(name)
        if inspect.isclass(value):
            bases = [b for b in value.__mro__[1:-1] if b in named or b.__module__ == "builtins"]
            entry = {"bases": {named.get(base, base.__name__): True for base in bases}}
            if issubclass(value, pydantic.BaseModel):  # its defaults stand with its fields
                required = [key for key, (_, default) in _fields(value).items() if not default]
                entry["parameters"] = [[key, "keyword_only"] for key in required]
                entry["parameters"].append(["fields", "var_keyword"])
            elif inspect.isfunction(value.__init__):
                entry["parameters"] = parameters(value.__init__)
            add(name, **entry)
            describe(value, name, (value,))
        elif callable(value):
            add(name, parameters=parameters(value))
        else:
            add(name, keys=dict.fromkeys(value, True))
    return dict(found)


def inherited(described):
    """What each op has from ``Op``. A snapshot holds only where an op differs from that."""
    base = "parity.ops.Op"
    members = {p.removeprefix(base): v for p, v in described.items() if p.startswith(f"{base}.")}
    ops = [path for path, entries in described.items() if base in entries[0].get("bases", ())]
    return {op + member: entries for op in ops for member, entries in members.items()}


def commands():
    """Each command's arguments in order, and its options by every spelling."""
    found = {}
    for name, command in typer.main.get_command(find("parity.cli.app")).commands.items():
        arguments, options = [], {}
        for p in command.params:
            entry = {"values": p.nargs, "required": p.required, "default": _plain(p.default)}
            if p.param_type_name == "argument":
                arguments.append(entry)
                continue
            entry |= {"flag": p.is_flag, "repeatable": p.multiple}
            options |= dict.fromkeys((*p.opts, *p.secondary_opts), entry)
        passes_on = bool(command.context_settings.get("ignore_unknown_options"))
        found[name] = {"arguments": arguments, "options": options, "passes_on": passes_on}
    return found


def pytest_options():
    found, parser = {}, argparse.ArgumentParser()

    class Listener:
        def getgroup(self, *_, **__):
            return self

        def addini(self, *_, **__):
            pass

        def addoption(self, *names, **settings):
            action = parser.add_argument(*names, **settings)
            entry = {
                "dest": action.dest,
                "flag": action.nargs == 0,
                "repeatable": settings.get("action") in ("append", "extend"),
                "default": action.default,
                "choices": dict.fromkeys(action.choices or (), True),
            }
            found.update(dict.fromkeys(names, entry))

    find("parity.plugin.pytest_addoption")(Listener())
    return found


def node_ids(profile):
    """Those of the shipped cases, in the checkout."""
    words = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider"]
    words += ["cases", f"--parity-profile={profile}"]
    checkout = Path(parity.__file__).parent.parent
    done = subprocess.run(words, cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {line for line in done.stdout.splitlines() if "::" in line}


def packed(ids):
    """The files that have the same routes, by those routes."""
    routes, files = defaultdict(list), defaultdict(list)
    for path, route in sorted(name.split("::") for name in ids):
        routes[path].append(route)
    for path, own in routes.items():
        files[" ".join(own)].append(path.removeprefix("cases/").removesuffix(".parity.yaml"))
    return {key: " ".join(paths) for key, paths in files.items()}


def unpacked(groups):
    return {
        f"cases/{path}.parity.yaml::{route}"
        for routes, paths in groups.items()
        for path in paths.split()
        for route in routes.split()
    }


def main():
    described = api(public_names())
    usual = inherited(described)
    own = {path: entries for path, entries in described.items() if usual.get(path) != entries}
    sections = {"homes": homes(), "api": own, "commands": commands()}
    sections["pytest options"] = pytest_options()
    for profile in PROFILES:
        ids = node_ids(profile)
        sections[f"{profile} node ids"] = packed(ids)
        assert unpacked(packed(ids)) == ids

    def lines(section):  # one for each entry
        pairs = sorted(section.items())
        return ",\n".join(f"{json.dumps(k)}:{json.dumps(v, separators=',:')}" for k, v in pairs)

    text = ",\n".join(f'"{name}":{{\n{lines(section)}\n}}' for name, section in sections.items())
    (Path(sys.argv[1]) / "surface.json").write_text(f"{{\n{text}\n}}\n")


if __name__ == "__main__":
    main()
