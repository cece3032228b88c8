"""The built wheel, away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from small_case import SMALL_CASE
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


def test_the_wheel_is_whole_and_collects_cases(tmp_path):
    build = [find_uv_bin(), "build", "--quiet", "--wheel", "--python", sys.executable]
    subprocess.run([*build, "--out-dir", tmp_path, ROOT], check=True)
    site, project = tmp_path / "site", tmp_path / "project"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    def files(folder):
        found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(folder).as_posix() for path in found if path.is_file()}

    wanted = files(ROOT / "parity") | {f"cases/{name}" for name in files(ROOT / "cases")}
    assert files(site / "parity") == wanted
    assert {"py.typed", "case.schema.json", "cases/images/chelsea.png"} < wanted

    def collected(*arguments):
        words = [sys.executable, "-m", "parity", "run", "--collect-only", *arguments]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(words, cwd=project, env=environment, text=True)

    project.mkdir()
    shipped = collected()
    assert f"rootdir: {tmp_path}" in shipped
    assert "<CaseFile conv_bn_add.parity.yaml>" in shipped
    (project / "mine.parity.yml").write_text(SMALL_CASE)
    assert "mine.parity.yml::mxnet-tensorrt-fp16" in collected("-q", ".")
