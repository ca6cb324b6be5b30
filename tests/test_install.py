"""Installs into empty environments, which needs a package index."""

import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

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
        (f"run --device {ROOT}/examples/rigs/alp-ni.toml", "alp"),
    ):
        assert f'pip install ".[{extra}]"' in command(f"bare/bin/spc {line}", fails=True).stderr


def test_a_wheel_runs_and_serves_with_no_torch():
    command(f"{sys.executable} -m pip wheel --quiet --no-deps --wheel-dir dist", ROOT)
    check_bare_install(f"{next(Path('dist').glob('*.whl'))}[serve]")
    line = ["bare/bin/spc", "serve", "--port", "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            assert "5 good" in command(f"bare/bin/spc-run --frames 5 --decoder {url}").stdout
            assert b"canvas" in build_opener(ProxyHandler({})).open(url).read()
        finally:
            server.terminate()


def test_a_git_url_runs_with_no_torch():
    need(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    check_bare_install(f"git+{ROOT.as_uri()}")
    assert 'pip install ".[serve]"' in command("bare/bin/spc serve", fails=True).stderr
