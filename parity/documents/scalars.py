"""What an unquoted word means in YAML 1.2, where ``1e-5`` is a number and ``no`` is a word."""

from __future__ import annotations

import re

from parity.errors import InputError

Scalar = str | int | float | bool | None

_MAX_DIGITS = 100
_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"""[-+]?(?:
        (?P<decimal>\d[\d_]*)
      | (?P<based>0x[\da-fA-F]+ | 0o[0-7]+ | 0b[01]+)
      | (?P<real>(?:\d[\d_]*(?:\.[\d_]*)? | \.\d[\d_]*)(?:[eE][-+]?\d+)?)
      | \.(?:inf|Inf|INF|nan|NaN|NAN)
    )""",
    re.ASCII | re.VERBOSE,
)


def is_text(word: str) -> bool:
    """Whether the word means itself, so that it needs no quotes."""
    return word not in _WORDS and not _NUMBER.fullmatch(word)


def scalar(text: str) -> Scalar:
    """The null, boolean or number that the text spells, or else the text."""
    number = _NUMBER.fullmatch(text)
    if number is None:
        return _WORDS.get(text, text)
    digits = text.replace("_", "")
    if number["decimal"] or number["based"]:
        if len(digits) > _MAX_DIGITS:
            raise InputError(f"an integer may have at most {_MAX_DIGITS} digits")
        return int(digits, 10 if number["decimal"] else 0)
    return float(digits if number["real"] else digits.replace(".", ""))
