"""Installs into empty environments, which needs a package index."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conftest import need
from helpers import ROOT, command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="assumes a bin folder")


def check_bare_install(requirement):
    subprocess.run([sys.executable, "-m", "venv", "bare"], check=True)
    command("bare/bin/pip install --quiet --no-compile", requirement)
    assert (
        "No module named 'torch'"
        in subprocess.run(
            ["bare/bin/python", "-c", "import torch"], capture_output=True, text=True
        ).stderr
    )
    command("bare/bin/spc-run --device sim --frames 3 --out a.npy")
    assert np.load("a.npy").std() > 0.1
    for line, extra in (
        ("train --data natural", "train"),
        ("run --frames 1 --out a.mp4", "view"),
        ("serve", "serve"),
        (f"run --device {ROOT}/examples/rigs/alp-ni.toml", "alp"),
    ):
        assert f'pip install ".[{extra}]"' in command(f"bare/bin/spc {line}", fails=True).stderr


def test_a_wheel_runs_with_no_torch():
    command(f"{sys.executable} -m pip wheel --quiet --no-deps --wheel-dir dist", ROOT)
    check_bare_install(next(Path("dist").glob("*.whl")))


def test_a_git_url_runs_with_no_torch():
    need(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    check_bare_install(f"git+{ROOT.as_uri()}")
