"""A flag works in every command that it makes sense for."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spc_hw
from helpers import ROOT, command
from spc_hw.serving.address import Address
from spc_hw.serving.server import serve

BLOCKS = f"{ROOT}/tests/data/format2-blocks.npz"


def test_block_patterns_take_a_size_wherever_they_meet_the_mirrors(spc):
    sized = ["--size", "8x4", "--set", "placement.cell_mirrors=100"]
    done = command("spc export --json --out masks", BLOCKS, *sized)
    assert json.loads(done.stdout) == {"out": "masks"}
    assert Image.open("masks/mask-00.bmp").convert("L").getbbox() == (560, 340, 760, 440)
    assert spc("doctor --seed 2 --patterns", BLOCKS, *sized)[0] == 0
    advice = command("spc calibrate --seconds 0.5 --patterns", BLOCKS, *sized).stdout
    assert tomllib.loads(advice.partition("rig file:")[2])["detector"]["white_v"] > 0
    line = "run --fast --frames 2 --calibration calibration.npz --patterns"
    assert spc(line, BLOCKS, *sized)[0] == 0


@pytest.mark.parametrize("line", ["run --fast --frames 2 --patterns walsh.npz", "decode a.spc"])
def test_max_error_sets_which_frames_are_noisy(line, spc, walsh_file):
    assert spc(f"run --fast --frames 2 --patterns {walsh_file} --record a.spc")[0] == 0
    assert "2 noisy" in spc(f"{line} --max-error 0.00001 --out out.npy")[1]


def test_a_server_decodes_for_every_command_but_its_own(spc, walsh, walsh_file, scenes):
    np.save("scenes.npy", scenes)
    np.save("readings.npy", walsh.measure(scenes[0]))
    assert spc(f"run --fast --patterns {walsh_file} --scene scenes.npy --record a.spc")[0] == 0
    with serve({"walsh": spc_hw.load_decoder(walsh)}, Address(port=0)) as site:
        remote = ["--decoder", site.url, "--threads", "1"]
        assert spc("decode a.spc --out out.npy", *remote)[0] == 0
        np.testing.assert_allclose(np.load("out.npy"), scenes, atol=0.05)
        assert spc(f"decode readings.npy --patterns {walsh_file} --out out.npy", *remote)[0] == 0
        done = command(f"spc evaluate {walsh_file} --data scenes.npy --json", *remote)
        assert json.loads(done.stdout)["psnr_db"] > 90
        assert "by itself" in spc("serve", *remote)[1]


def test_an_order_of_patterns_in_place_of_that_of_pixels_is_explained(spc):
    Path("a.csv").write_text("1\n2\n3\n4\n")
    line = "decode a.csv --patterns hadamard --size 2 --order sequency --out out.npy"
    assert "--patterns hadamard:sequency" in spc(line)[1]
