"""The files that a release wrote, for tests to open and to use."""

import json
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

RELEASE = Path(__file__).parent / "a9b5415"


def stored():
    """The content of each file, by its path in the archive."""
    with tarfile.open(RELEASE / "stored.tar.xz") as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def unpack(part, folder):
    """Copy one of the archive's top folders into ``folder``."""
    for name, content in stored().items():
        top, _, rest = name.partition("/")
        if top == part:
            (folder / rest).parent.mkdir(parents=True, exist_ok=True)
            (folder / rest).write_bytes(content)
    return folder


def fuzz_until(enough, folder, *arguments):
    """Fuzz MXNet until ``enough()``, since no fixed time suits both idle and busy machines."""
    words = [sys.executable, "-m", "parity", "fuzz", "--framework=mxnet", "--target=onnxruntime"]
    words += ["--no-known-faults", "--jobs=1", "--seed=1", "--seconds=300", *arguments]
    with subprocess.Popen(
        words, cwd=folder, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            while process.poll() is None and not enough():
                time.sleep(0.2)
        finally:
            process.send_signal(signal.SIGINT)
    return process.returncode


def read(path):
    return json.loads(path.read_text())


def dumped(model):
    return model.model_dump(mode="json", warnings=False)
