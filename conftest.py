"""The parity plugin comes from its entry point. The harness's own tests drive it by pytester."""

from collections.abc import Generator

import pytest

from parity.environments.machine import affordable

pytest_plugins = ["pytester"]


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers() -> Generator[None, int, int]:
    """Every run here starts frameworks, with or without a ``--parity-*`` option."""
    return affordable((yield))
