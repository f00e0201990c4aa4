"""The built wheel, away from the checkout, for a user who is not root."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]
# As root, this takes away every privilege, which is what sets other users apart.
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


def test_the_wheel_runs_the_demo(bwrap):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for words in (
            ["build", "--wheel", "--out-dir", "dist", CHECKOUT],
            ["venv", "--python", sys.executable, "venv"],
            ["pip", "install", "--python", "venv", "--no-deps", "--no-index", "--find-links", "dist", "ownbench"],
        ):
            subprocess.run([find_uv_bin(), "--quiet", *words], cwd=folder, check=True)
        # The dependencies are borrowed; ownbench itself comes first, from the wheel.
        (packages,) = folder.glob("venv/lib/*/site-packages")
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        shutil.copy(find_uv_bin(), folder / "venv/bin")
        words = ["experiment=demo", "select.sample=3", "tasks.max_commits=6", f"home={folder}/home"]
        done = subprocess.run([*UNPRIVILEGED, "venv/bin/ownbench", *words], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "sample patches" in done.stdout
        assert "MLflow at" not in done.stdout + done.stderr
        assert (folder / "home").stat().st_mode & 0o777 == 0o700
