"""Files of each released format keep opening. Never regenerate the samples; add new ones."""

import shutil

import numpy as np
import pytest

import spc_hw
from helpers import ROOT, pictures, simulate, statuses
from spc_training.seismic.restoring import Design, snr_db

SAMPLES = ROOT / "tests/data"
SCENE = np.array([[0.1, 0.9], [0.4, 0.6]])


def check(patterns, frames, tolerance=0.01):
    assert statuses(frames) == ["good", "sync", "good"]
    np.testing.assert_allclose(pictures(patterns, frames[::2]), [SCENE] * 2, atol=tolerance)


def test_a_pattern_file_and_a_rig_file_of_format_1():
    patterns = spc_hw.load_patterns(SAMPLES / "format1.npz")
    assert patterns.meta.data == "sample"
    with spc_hw.open_rig(SAMPLES / "format1.toml", patterns, emulate=True, scene=SCENE) as rig:
        check(patterns, list(rig.frames(3)))


def test_a_recording_of_format_1():
    with spc_hw.Recording(shutil.copy(SAMPLES / "format1.spc", ".")) as recording:
        assert recording.outcome == "finished"
        check(recording.patterns, list(recording.frames()))


def test_a_calibration_of_format_1_and_a_recording_of_format_2():
    calibration = spc_hw.load_calibration(SAMPLES / "format1-calibration.npz")
    with spc_hw.Recording(shutil.copy(SAMPLES / "format2.spc", ".")) as recording:
        assert recording.calibration.identity == calibration.identity == "fe24e7459eb4cbf7"
        check(recording.patterns, list(recording.frames()))


@pytest.mark.parametrize("family", ["hadamard", "fourier", "raster", "blocks", "blocks-decoder"])
def test_pattern_files_of_format_2(family):
    patterns = spc_hw.load_patterns(SAMPLES / f"format2-{family}.npz")
    frames = simulate(patterns, SCENE, 3, {"detector.white_v": 4}, faults={"lost_trigger": [1]})
    check(patterns, frames, 0.03 if patterns.decoder_onnx else 0.01)


def test_a_seismic_design_of_format_1():
    design = Design(SAMPLES / "format1-seismic.npz")
    gather = np.sin(np.arange(128)[:, None] / 3.5 + 0.1 * np.arange(20)).astype(np.float32)
    assert design.mask.sum() == 12
    assert snr_db(design(gather * design.mask, design.mask), gather) > 30
