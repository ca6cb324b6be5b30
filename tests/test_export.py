import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

import spc_hw
from helpers import ROOT, command

PATTERNS = np.array([[[1, -1, -1], [1, 1, -1]], [[-1, -1, 1], [1, 1, 1]]])
ON = PATTERNS[0].repeat(4, 0).repeat(4, 1) > 0


@pytest.fixture(autouse=True)
def _pattern_file(_isolated):
    spc_hw.PatternSet(PATTERNS).save("p.npz")


def read_index(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("flag", ["", "--png"])
def test_a_folder_of_one_bit_pictures(flag):
    command(f"spc export p.npz --out masks --mirrors 12x8 {flag}")
    header, *rows = read_index("masks/index.csv")
    assert header == ["mask", "pattern", "role", "file"]
    assert [row[:3] for row in rows[:3]] == [
        ["0", "0", "positive"],
        ["1", "0", "negative"],
        ["2", "1", "positive"],
    ]
    first, second = (Image.open(Path("masks", row[3])) for row in rows[:2])
    assert (first.mode, first.format) == ("1", "PNG" if flag else "BMP")
    np.testing.assert_array_equal([first, second], [ON, ~ON])
    assert "already exists" in command("spc export p.npz --out masks", fails=True).stderr


def test_packed_binary():
    command("spc export p.npz --out m.bin --mirrors 12x8 --row-bytes 4")
    rows = np.fromfile("m.bin", np.uint8).reshape(4, 8, 4)
    np.testing.assert_array_equal(np.unpackbits(rows[0], axis=1), np.pad(ON, [(0, 0), (0, 20)]))
    assert read_index("m.csv")[2] == ["1", "0", "negative", "32"]


def test_the_rig_file_gives_the_size_and_the_kind_of_masks():
    text = (ROOT / "examples/rigs/dlpc900-ni.toml").read_text().replace("DLP6500", "DLP9000")
    Path("rig.toml").write_text(text.replace("[dmd]", '[dmd]\nmasks = "single"'))
    command("spc export p.npz --out masks --device rig.toml")
    assert read_index("masks/index.csv")[-1] == ["2", "", "reference", "mask-2.bmp"]
    assert Image.open("masks/mask-2.bmp").size == (2560, 1600)
    alp = ROOT / "examples/rigs/alp-ni.toml"
    assert "--mirrors" in command("spc export p.npz --out other --device", alp, fails=True).stderr


def test_patterns_for_numpy_and_matlab():
    command("spc export p.npz --out p.npy")
    command("spc export p.npz --out p.mat")
    np.testing.assert_array_equal(np.load("p.npy"), PATTERNS)
    np.testing.assert_array_equal(loadmat("p.mat")["patterns"], PATTERNS)
    np.testing.assert_array_equal(loadmat("p.mat")["matrix"], PATTERNS.reshape(2, 6))


def test_devices_reports_on_every_driver():
    drivers = json.loads(command("spc devices --json").stdout)
    assert set(drivers) >= {"dlpc900", "alp", "screen", "ni", "serial"}
    assert drivers["ni"]["section"] == "detector"
