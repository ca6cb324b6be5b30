"""Every kind of file, damaged or in the wrong place, through the commands that read it."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

import spc_hw
from helpers import ROOT, idx, smooth_scenes
from spc_hw.video import VideoWriter

RUN = "run --no-view --fast --frames 1 --patterns set.npz"
DECODE = "--patterns set.npz --layout signed --out out.npy"
READERS = {
    "set.npz": [
        "info {}",
        "run --no-view --fast --frames 1 --patterns {}",
        "export {} --out out.npy",
    ],
    "walsh.npz": ["evaluate {} --data stack.npy", "compare {} --data stack.npy --out out.png"],
    "run.spc": ["info {}", "decode {} --out out.npy"],
    "rig.npz": ["info {}", "decode run.spc --calibration {} --out out.npy"],
    "rig.toml": [f"{RUN} --emulate --device {{}}"],
    "scene.png": [f"{RUN} --scene {{}}"],
    "pages.tif": [f"{RUN} --scene {{}}"],
    "film.avi": [f"{RUN} --scene {{}}"],
    "stack.npy": [f"{RUN} --scene {{}}", "evaluate set.npz --data {}"],
    "stack.npz": ["evaluate set.npz --data {}"],
    "stack-idx3-ubyte": ["evaluate set.npz --data {}"],
    "readings.npy": [f"decode {{}} {DECODE}", "doctor {} --patterns set.npz --out out.png"],
    "readings.mat": [f"decode {{}} {DECODE}"],
    "readings.csv": [f"decode {{}} {DECODE}"],
}


@pytest.fixture
def files():
    for sample, name in {
        "format1.npz": "set.npz",
        "format2-hadamard.npz": "walsh.npz",
        "format2.spc": "run.spc",
        "format1-calibration.npz": "rig.npz",
        "format1.toml": "rig.toml",
    }.items():
        shutil.copy(ROOT / "tests/data" / sample, name)
    scenes = smooth_scenes(3, (8, 8))
    greys = (255 * scenes).astype(np.uint8)
    Image.fromarray(greys[0]).save("scene.png")
    tifffile.imwrite("pages.tif", greys, photometric="minisblack")
    with contextlib.closing(VideoWriter(Path("film.avi"), (8, 8), 0.1)) as video:
        video.write(scenes[0])
    np.save("stack.npy", scenes)
    np.savez("stack.npz", scenes=scenes)
    Path("stack-idx3-ubyte").write_bytes(idx(greys))
    readings = np.array([2.5, -1.25, 0.5, -0.75])
    np.save("readings.npy", readings)
    savemat("readings.mat", {"y": readings})
    np.savetxt("readings.csv", readings)
    return {name: Path(name).read_bytes() for name in READERS}


@pytest.mark.parametrize("name", READERS)
def test_an_empty_cut_or_foreign_file_gets_an_error_that_names_it(name, files, spc):
    content, bad = files[name], Path(f"bad-{name}")
    unlike = [files[other] for other in ("readings.mat", "scene.png", "rig.toml") if other != name]
    if name in ("pages.tif", "film.avi"):  # these open any picture, whatever its name
        unlike.remove(files["scene.png"])
    for line in READERS[name]:
        assert spc(line.format(name))[0] == 0
        for damaged in (b"", content[:7], content[: len(content) // 3], bytes(500), *unlike):
            bad.write_bytes(damaged)
            status, message = spc(line.format(bad))
            assert (status, str(bad) in message) == (1, True), (line, damaged[:20], message)
            assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("name", READERS)
def test_random_damage_never_gives_a_traceback(name, files, spc, request):
    rng, bad = np.random.default_rng(0), Path(f"bad-{name}")
    content = np.frombuffer(files[name], np.uint8)
    for _ in range(300 if request.config.getoption("--stress") else 12):
        damaged = content.copy()
        places = rng.choice(
            np.flatnonzero(content)[: rng.choice([40, 400, 10**6])], rng.integers(1, 4)
        )
        damaged[places] = rng.integers(256, size=len(places))
        bad.write_bytes(damaged.tobytes())
        assert spc(READERS[name][-1 if name == "run.spc" else 0].format(bad))[0] in (0, 1)


def test_a_matlab_file_that_crashes_scipy_gets_an_error(files, spc):
    damaged = bytearray(files["readings.mat"])
    damaged[176] = 200  # the type of the first array's values
    Path("bad.mat").write_bytes(damaged)
    assert "bad.mat is not a whole .mat file" in spc(f"decode bad.mat {DECODE}")[1]


def test_files_of_a_later_format_ask_for_an_upgrade(files, spc):
    for name, key in (("set.npz", "meta"), ("rig.npz", "calibration")):
        np.savez(name, **{**np.load(name), key: '{"format": 99, "new": []}'})
        assert "Upgrade" in spc(f"info {name}")[1]
    with contextlib.closing(sqlite3.connect("run.spc")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "Upgrade" in spc("info run.spc")[1]
    Path("rig.toml").write_text("format = 99\n[new]\n")
    assert "upgrade" in spc("run --device rig.toml")[1]


def test_paths_may_have_spaces_and_accents(files, spc):
    folder = Path("données de l'été 光 100% #1?")
    folder.mkdir()
    for name in files:
        shutil.copy(name, folder / f"à {name}")
    inside = {name: str(folder / f"à {name}") for name in files}
    for ending in ("npy", "h5", "tif", "csv", "png", "mp4"):
        record, out = str(folder / f"ü {ending}.spc"), str(folder / f"ñ 1.{ending}")
        given = ["--patterns", inside["set.npz"], "--scene", inside["film.avi"], "--record", record]
        assert spc("run --no-view --fast --frames 1", *given, "--out", out) == (0, "")
        assert spc("decode --overwrite", record, "--out", out) == (0, "")
        assert Path(out).stat().st_size
    for flags in (["--triton", "--out", str(folder / "dépôt")], ["--out", str(folder / "mé.mat")]):
        assert spc("export", inside["set.npz"], *flags)[0] == 0
    assert spc_hw.load_calibration(inside["rig.npz"]).identity
