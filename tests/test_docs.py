"""The docs' examples run, and their tables name every setting."""

import re
import shlex
import shutil
import sys
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, command, smooth_scenes
from spc_hw.foreign.layout import Layout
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
    assert "recommended" in command(calibrate, "--emulate").stdout
    assert "5 good" in command(run, "--emulate", "--frames", 5).stdout
    make_photos(24)
    command(finetune, "--emulate", "--scenes", 20, "--steps", 2)
    assert "5 good" in command(decode).stdout


def make_photos(count):
    Path("photos").mkdir()
    for number, scene in enumerate(smooth_scenes(count, (40, 40))):
        Image.fromarray((255 * scene).astype(np.uint8)).save(f"photos/{number}.png")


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


@pytest.mark.parametrize("page", ["running", "rigs", "simulator", "patterns"])
def test_the_guides_commands_run(page, spc):
    make_photos(2)
    Image.open("photos/0.png").save("shoe.jpg")
    shutil.copy(ROOT / "examples/rigs/dlpc900-ni.toml", "rig.toml")
    assert spc("run --no-view --frames 2 --out film.mp4")[0] == 0
    short = {
        "run": "--frames 2 --emulate --overwrite",
        "decode": "--overwrite",
        "compare": "--counts 50",
    }
    for program, *words in lines_of(f"docs/{page}.md"):
        name, *flags = ["run"] * (program == "spc-run") + words
        if name != "devices":  # which would look for real ones
            status, message = spc(name, *flags, *short.get(name, "").split())
            assert status == 0, message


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
