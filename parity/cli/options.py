"""What several commands' options have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from parity.checking.case import Routes

Texts = list[str] | None


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option whose help does not show its default."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **more)


def routes(frameworks: Texts, targets: Texts, precisions: Texts) -> Routes:
    """The selection that the three options make. Raises InputError for an unknown name."""
    from pydantic import ValidationError

    from parity.checking.case import Routes
    from parity.documents.model import first_error

    chosen = {"frameworks": frameworks, "targets": targets, "precisions": precisions}
    try:
        return Routes.model_validate({key: names for key, names in chosen.items() if names})
    except ValidationError as error:
        raise first_error(error) from None
