"""The built wheel, with the newest dependencies that it allows, away from the checkout, for a user who is not root."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]
# As root, this takes away every privilege, which is what sets other users apart.
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
RESOLUTION = os.environ.get("OWNBENCH_TEST_RESOLUTION", "highest")


def test_the_wheel_runs_the_demo(bwrap):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def uv(*words):
            subprocess.run([find_uv_bin(), "--quiet", *words], cwd=folder, check=True)

        uv("build", "--wheel", "--out-dir", "dist", CHECKOUT)
        uv("venv", "--python", sys.executable, "venv")
        (wheel,) = folder.glob("dist/*.whl")
        uv("pip", "install", "--python", "venv", "--resolution", RESOLUTION, wheel, "-r", CHECKOUT / "pyproject.toml")
        words = ["experiment=demo", "select.sample=3", "tasks.max_commits=6", f"home={folder}/home"]
        done = subprocess.run([*UNPRIVILEGED, "venv/bin/ownbench", *words], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "sample patches" in done.stdout
        assert "MLflow at" not in done.stdout + done.stderr
        assert (folder / "home").stat().st_mode & 0o777 == 0o700
