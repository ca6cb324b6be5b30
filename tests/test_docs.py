"""The docs' examples run, and their tables name every setting."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from PIL import Image
from scipy.io import savemat

import spc_hw
from gathers import shots, write_segy
from helpers import ROOT, command, make_masks, smooth_scenes
from spc_hw.export import export_masks
from spc_hw.foreign.layout import Layout
from spc_hw.patterns import SHIPPED
from spc_hw.placement import Placement
from spc_hw.sim.settings import Faults, SimulatorSettings
from spc_training.design.settings import DesignSettings
from spc_training.flags import DataFlags
from spc_training.seismic.settings import SurveySettings
from spc_training.settings import TrainingSettings


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("rig", ["sim", "dlpc900-ni", "alp-ni", "dlpc900-serial"])
def test_the_bench_script_runs(rig):
    script, device = ROOT / "examples/bench.py", ROOT / f"examples/rigs/{rig}.toml"
    assert "2 good" in command(sys.executable, script, device, "--emulate", "--frames", 3).stdout
    assert np.load("bench.npy").std() > 0.1


def test_the_readmes_commands_run(fashion_folder):
    Path("examples").symlink_to(ROOT / "examples")
    shortened = {"train": " --epochs 0.05", "--patterns": " --frames 3"}
    for line in re.findall(r"^spc.*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE):
        command(line + shortened.get(line.split()[1], ""))
    assert Path("film.mp4").stat().st_size > 10_000


def test_the_bench_guide_runs_on_emulated_devices():
    rig = (ROOT / "examples/rigs/dlpc900-ni.toml").read_text("utf-8")
    Path("rig.toml").write_text(re.sub("white_v.*", "[simulator]\\npreset = 'harsh'", rig))
    doctor, calibrate, run, finetune, decode = re.findall(
        r"^ +(spc.*)", (ROOT / "docs/bench.md").read_text("utf-8"), re.MULTILINE
    )
    assert "flicker:" in command(doctor, "--emulate", fails=True).stdout
    assert "Recommended keys" in command(calibrate, "--emulate").stdout
    assert "5 good" in command(run, "--emulate", "--frames", 5).stdout
    make_photos(24)
    command(finetune, "--emulate", "--scenes", 20, "--steps", 2)
    assert "5 good" in command(decode).stdout


def make_photos(count, folder="photos"):
    Path(folder).mkdir(parents=True)
    for number, scene in enumerate(smooth_scenes(count, (40, 40))):
        Image.fromarray((255 * scene).astype(np.uint8)).save(f"{folder}/{number}.png")


def lines_of(page):
    text = (ROOT / page).read_text("utf-8")
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^ *spc[ -].*", text, re.MULTILINE)
    ]


def test_every_command_in_the_docs_has_the_right_flags(spc):
    pages = [page.relative_to(ROOT) for page in (ROOT / "docs").glob("*.md")]
    for program, *words in (line for page in pages for line in lines_of(page)):
        if program in ("spc", "spc-run"):
            assert spc("run" * (program == "spc-run"), *words, "--help")[0] == 0, words


SHORT = {
    "run": "--frames 2 --emulate --overwrite --port 0",
    "decode": "--overwrite",
    "compare": "--counts 50",
    "train": "--minutes 0.005 --no-augment --overwrite",
    "sweep": "--minutes 0.005 --means 0 --spreads 1 --priors gaussian",
    "design": "--seconds 0.1 --blocks 400",
    "finetune": "--scenes 20 --steps 1 --overwrite",
    "calibrate": "--seconds 1",
    "doctor": "--overwrite",
    "seismic design": "--minutes 0.005",
}


def follow(page, spc, skip=(), **replaced):
    """Run a page's commands in order, each cut down to a moment's work."""
    shutil.copy(ROOT / "examples/rigs/dlpc900-ni.toml", "rig.toml")
    for program, *words in lines_of(f"docs/{page}.md"):
        words = ["run"] * (program == "spc-run") + [replaced.get(word, word) for word in words]
        name = " ".join(words[: 1 + (words[0] == "seismic")])
        if name not in skip:
            status, message = spc("", *words, *SHORT.get(name, "").split())
            # The doctor's status is 1 if it finds something, with no error.
            assert status == 0 or (name, "Error" in message) == ("doctor", False), (words, message)


@pytest.mark.parametrize("page", ["running", "rigs", "simulator", "patterns", "blocks"])
def test_the_guides_commands_run(page, spc):
    make_photos(30 if page == "blocks" else 2)
    make_photos(1, "other-photos")
    Image.open("photos/0.png").save("shoe.jpg")
    assert spc("run --no-view --frames 2 --out film.mp4")[0] == 0
    follow(page, spc, skip=["devices"])  # which would look for real ones


def test_the_training_guides_commands_run(spc, fashion_folder):
    for folder in ("my-parts", "my-other-parts"):
        for name in ("bolt", "nut"):
            make_photos(6, f"{folder}/{name}")
    follow("training", spc)
    assert spc_hw.load_decoder("parts.npz").class_names == ["bolt", "nut"]


def test_the_calibration_guides_commands_run(spc, fashion_folder):
    make_photos(24, "reference-pictures")
    np.save("labels.npy", np.arange(24) % 2)
    line = "run --fast --patterns fashion32-classes --scene reference-pictures --record run.spc"
    assert spc(line)[0] == 0
    assert spc(line.replace("-classes", "").replace("run.spc", "seen.spc"))[0] == 0
    follow("calibration", spc)
    assert Path("tuned.png").exists()


def test_the_importing_guides_commands_run(spc):
    patterns = spc_hw.make_patterns("hadamard", (16, 16), order="natural")
    scene = smooth_scenes(1, (16, 16))[0]
    light = (make_masks(patterns) * scene).sum((1, 2))
    for name in ("pairs.csv", "readings.csv"):
        np.savetxt(name, light)
    savemat("patterns.mat", {"H": patterns.matrix})
    export_masks(patterns, "masks", (32, 32))
    channels = {"Diode": light.repeat(10), "Sync": np.tile(np.arange(10.0) < 2, len(light)) * 5.0}
    with TdmsWriter("scope.tdms") as file:
        file.write_segment([ChannelObject("Scope", *channel) for channel in channels.items()])
    follow("importing", spc)
    np.testing.assert_allclose(np.load("frames.npy")[0], scene, atol=1e-4)


def test_the_serving_guides_commands_run(spc):
    shutil.copy(SHIPPED / "fashion32-classes.npz", "parts.npz")
    (line,) = [words for words in lines_of("docs/serving.md") if words[1] == "serve"]
    with subprocess.Popen([*line, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = {"http://127.0.0.1:8000": server.stderr.readline().split()[-1]}
            follow("serving", spc, ["serve", "quantise"], **url)  # which goes by the clock
        finally:
            server.terminate()
    assert Path("models/natural64/config.pbtxt").exists()


def test_the_seismic_guides_commands_run(spc):
    gathers = shots(6)
    write_segy("shots.sgy", gathers)
    write_segy("sparse.sgy", gathers * (np.arange(20) % 3 != 1))
    follow("seismic", spc)
    assert Path("whole.sgy").stat().st_size == Path("shots.sgy").stat().st_size


@pytest.mark.parametrize(
    ("page", "model"),
    [
        ("training", DataFlags),
        ("training", TrainingSettings),
        ("blocks", DesignSettings),
        ("seismic", SurveySettings),
        ("importing", Layout),
    ],
)
def test_every_flag_is_documented(page, model):
    text = (ROOT / f"docs/{page}.md").read_text("utf-8")
    assert [name for name in model.model_fields if f"--{name.replace('_', '-')}" not in text] == []


def test_every_key_is_documented():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    drivers = [
        e.load() for kind in ("dmds", "detectors") for e in entry_points(group=f"spc_hw.{kind}")
    ]
    sections = [*drivers, Placement, SimulatorSettings, Faults]
    assert [key for s in sections for key in s.model_fields if f"`{key}`" not in text] == []
