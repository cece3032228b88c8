"""``parity fix``."""

from __future__ import annotations

import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from parity.cli.check import check
from parity.cli.options import option
from parity.cli.progress import Progress

_OF_CHECK = inspect.signature(check, eval_str=True).parameters
_CHECK_ONLY = """engine host_code calibrator min_nodes exclude max_batch locate latency
    json html write_case save_inputs save_outputs"""
_WRITE = Annotated[Path, option("FILE", "Where to write the model.", rich_help_panel="Most used")]


def check_options(**options: Any) -> SimpleNamespace:
    """All options of ``check``, with its defaults for those that are not given."""
    return SimpleNamespace(**{name: own.default for name, own in _OF_CHECK.items()} | options)


def fix(write: Path, **options: Any) -> None:
    """Write an ONNX model that passes at a precision.

    It keeps as few nodes in fp32 as it can, and rewrites those that TensorRT gets wrong.
    """
    from parity.checking.checker import Checker
    from parity.cli.model_options import stated_case, stated_settings
    from parity.workflows.fix import fix_case

    given = check_options(**options)
    case, settings = stated_case(given)[0], stated_settings(given)
    with Progress() as shown, Checker(settings, progress=shown.tell, step=shown.step) as checker:
        fixed = fix_case(checker, case, str(given.model), write.expanduser())
    print(fixed.text)
    raise typer.Exit(fixed.status)


_model, *_options = (own for name, own in _OF_CHECK.items() if name not in _CHECK_ONLY.split())
_parameters = [_model, _model.replace(name="write", annotation=_WRITE), *_options]
vars(fix)["__signature__"] = inspect.Signature(_parameters)  # from which Typer takes the options
fix.__annotations__ = {own.name: own.annotation for own in _parameters}
