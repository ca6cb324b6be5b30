import gc
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from helpers import boxes, hadamard, smooth_scenes
from spc_hw.cli import main
from spc_hw.data import Dataset

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    os.environ["OMP_NUM_THREADS"] = "1"  # threads that spin are very slow beside other tests


def pytest_addoption(parser):
    parser.addoption(
        "--stress", action="store_true", help="run tests/test_stress.py at full length"
    )
    parser.addoption(
        "--bench",
        metavar="RIG.toml",
        type=lambda name: Path(name).resolve(),
        help="run tests/test_contract.py on these real devices, with a still, lit scene",
    )


def need(present, what):
    """Skip when something from outside is absent, except in CI, where it must be there."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def walsh():
    return hadamard(8)


@pytest.fixture
def walsh_file(walsh):
    walsh.save("walsh.npz")
    return "walsh.npz"


@pytest.fixture(scope="session")
def scenes():
    return smooth_scenes(6, (8, 8))


@pytest.fixture(scope="session")
def box_set():
    (training, labels), (validation, held) = boxes(2000, (10, 13), 0), boxes(100, (10, 13), 1)
    return Dataset("boxes", training, validation, labels, held, ["wide", "=tall"])


@pytest.fixture(scope="session")
def outside():
    folder = Path(os.environ.get("SPC_TEST_DATA", Path(__file__).parents[2] / "shared"))
    need(folder.is_dir(), "third-party data in $SPC_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def fashion_folder():
    folder = Path("/usr/share/datasets/fashion-mnist")
    need(folder.is_dir(), "Debian's dataset-fashion-mnist")
    return folder


@pytest.fixture
def display(monkeypatch):
    """A virtual screen."""
    need(shutil.which("Xvfb") and shutil.which("xdotool"), "Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        name = f":{server.stdout.readline().strip()}"
        monkeypatch.setenv("DISPLAY", name)
        yield name
        server.terminate()


@pytest.fixture
def spc(monkeypatch, capsys):
    """Runs a command in this process. Any traceback fails the test."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(line, *more):
        for old in Path().glob("out.*"):
            old.unlink()
        monkeypatch.setattr(sys, "argv", ["spc", *line.split(), *more])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().err

    yield run
    gc.unfreeze()
    for number, handler in handlers.items():
        signal.signal(number, handler)
