"""How many workers ``-n auto`` starts."""

import pytest

from parity.environments import machine
from parity.environments.machine import free_memory

GB = 10**9


@pytest.mark.parametrize(
    ("memory", "gpus", "workers"),
    [
        (None, [], 16),
        (128 * GB, [81920], 16),
        (16 * GB, [], 5),
        (16 * GB, [81920], 4),
        (GB, [], 1),
        (128 * GB, [8192], 4),
        (128 * GB, [8192, 81920], 8),
        (128 * GB, [0], 16),
    ],
)
def test_workers_fit_the_memory(memory, gpus, workers):
    assert machine.fitting(16, memory, gpus) == workers


def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path):
    files = {
        "proc/meminfo": "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n",
        "proc/self/cgroup": "0::/outer/inner\n",
        "sys/fs/cgroup/outer/inner/memory.max": "max\n",
        "sys/fs/cgroup/outer/memory.max": "5000\n",
    }
    seen = []
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        seen.append(free_memory(tmp_path))
    assert seen == [8000 << 10] * 3 + [5000]


def test_only_a_run_with_a_parity_option_is_capped(pytester, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_AUTO_NUM_WORKERS", raising=False)
    monkeypatch.setattr("parity.environments.machine.free_memory", lambda: 3 * GB)
    pytester.makeconftest("def pytest_xdist_auto_num_workers(): return 64")

    def workers(*options):
        config = pytester.parseconfig(*options)
        return config.hook.pytest_xdist_auto_num_workers(config=config)

    assert (workers(), workers("--parity-suite")) == (64, 1)
    monkeypatch.setenv("PYTEST_XDIST_AUTO_NUM_WORKERS", "64")
    assert workers("--parity-suite") == 64
