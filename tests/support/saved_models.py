"""Model files that the real frameworks write, once for all processes of a test run."""

import os
import subprocess
from pathlib import Path

from filelock import FileLock

from parity.environments.provision import provide
from parity.environments.specs import complete


def saved_by(framework, root):
    """The folder of what ``saving/with_<framework>.py`` writes."""
    folder = root / f"saved-by-{framework}"
    script = Path(__file__).with_name("saving") / f"with_{framework}.py"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            python = provide(complete(framework, None, None), print)
            for extra in ({}, {"FLAGS_enable_pir_api": "0"})[: 1 + (framework == "paddle")]:
                done = subprocess.run(
                    [python, script, folder], env=os.environ | extra, capture_output=True, text=True
                )
                assert done.returncode == 0, done.stderr
            (folder / "done").touch()
    return folder
