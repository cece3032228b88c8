"""Finding GPUs. CI has none, so the answers of NVIDIA's driver are written out here."""

import shutil
import subprocess
from types import SimpleNamespace

import pynvml
import pytest

from parity.environments.gpus import by_cuda_driver
from parity.environments.machine import visible_gpus

CARDS = [None, ("GPU-a", 80, []), ("GPU-b", 80, [("MIG-c", 10), None, ("MIG-d", 20)])]


def accessible(device):
    if device is None:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
    return device


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (None, {"GPU-a": 80, "MIG-c": 10, "MIG-d": 20}),
        ("1", {"GPU-a": 80}),
        ("MIG-d", {"MIG-d": 20}),
        ("1,7,2", {"GPU-a": 80}),
        ("", {}),
    ],
)
def test_slices_and_a_gpu_that_cannot_be_accessed(monkeypatch, mask, expected):
    answers = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "580.1",
        "DeviceGetCount": lambda: len(CARDS),
        "DeviceGetHandleByIndex": lambda index: accessible(CARDS[index]),
        "DeviceGetMigMode": lambda card: [bool(card[2])],
        "DeviceGetMaxMigDeviceCount": lambda card: len(card[2]),
        "DeviceGetMigDeviceHandleByIndex": lambda card, index: accessible(card[2][index]),
        "DeviceGetMemoryInfo": lambda device: SimpleNamespace(total=device[1] << 30),
        "DeviceGetUUID": lambda device: device[0],
        "DeviceGetName": lambda card: "H100",
        "DeviceGetCudaComputeCapability": lambda card: (9, 0),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if mask is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)
    assert {gpu.uuid: gpu.memory_mib >> 10 for gpu in visible_gpus.__wrapped__()} == expected


DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetAttribute(int *value, int which, int d) { *value = which == 75 ? 8 : 7; return 0; }
int cuDeviceGetName(char *name, int size, int d) { strcpy(name, "Orin"); return 0; }
int cuDriverGetVersion(int *version) { *version = 12060; return 0; }
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_gpu_without_a_management_library(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "driver.so"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    (gpu,) = by_cuda_driver(str(tmp_path / "driver.so"))
    assert (gpu.name, gpu.capability, gpu.uuid, gpu.has_cuda_13) == ("Orin", "8.7", "0", False)
