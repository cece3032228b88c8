"""Turning a failing item into files that an upstream maintainer can use without parity."""

from parity.reproducing.casefile import case_text
from parity.reproducing.writing import Reproducer, write_reproducer

__all__ = ["Reproducer", "case_text", "write_reproducer"]
