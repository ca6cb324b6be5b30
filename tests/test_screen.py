import numpy as np
import pytest
from PIL import ImageGrab

import spc_hw
from helpers import ROOT, command, hadamard, pictures, smooth_scenes
from spc_bridge.screen.driver import ScreenSettings, WindowScreen
from spc_hw.mosaic import Mosaic

RIG = ROOT / "examples/rigs/projector-serial.toml"
PATTERNS, SCENE = hadamard(4), smooth_scenes(1, (4, 4))[0]
SIMULATED = {
    "detector": {"driver": "sim", "sample_rate_hz": 6000, "white_v": 4.005},
    "simulator.realtime": False,
}


@pytest.fixture
def projector(display, monkeypatch):
    """The real window, with the bench lit by what the X server holds, 70 ms late."""

    def emulate(settings, bench):
        class Projector(WindowScreen):
            def show(self, plane):
                super().show(plane)
                bench.show(
                    Mosaic.of(np.asarray(ImageGrab.grab(xdisplay=display))[..., 1] / 255), 0.07
                )

        return Projector(None, ["0"], {})

    monkeypatch.setattr(ScreenSettings, "emulate", emulate)


def test_a_real_window_gives_the_picture_and_its_delay_is_measured(projector):
    with spc_hw.open_rig(RIG, PATTERNS, emulate=True, scene=SCENE, changes=SIMULATED) as rig:
        facts = rig.describe()["dmd"]
        picture = pictures(PATTERNS, rig.frames(1))[0]
    assert facts["mirrors"] == (768, 1024)
    assert 70_000 <= facts["delay_us"] <= 90_000
    assert spc_hw.psnr_db(picture, SCENE) > 40


def test_the_example_rig_in_real_time():
    patterns, scene = hadamard(2), np.array([[1, 0.2], [0.5, 0.7]])
    with spc_hw.open_rig(
        RIG, patterns, emulate=True, scene=scene, changes={"dmd.width": 1280, "dmd.height": 720}
    ) as rig:
        np.testing.assert_allclose(pictures(patterns, rig.frames(1))[0], scene, atol=0.02)


def test_a_detector_that_does_not_see_the_screen_is_reported():
    with pytest.raises(spc_hw.DeviceError, match="black and a white screen"):
        spc_hw.open_rig(RIG, PATTERNS, emulate=True, scene=0 * SCENE, changes=SIMULATED)


def test_a_missing_display_is_reported_and_present_ones_are_listed(display):
    with pytest.raises(spc_hw.DeviceError, match="no display 1"):
        spc_hw.open_rig(RIG, PATTERNS)
    assert "display = 0: 1024x768" in command("spc devices").stdout


def test_a_dmds_short_exposure_becomes_one_refresh():
    changes = SIMULATED | {"dmd.exposure_us": 105}
    with spc_hw.open_rig(RIG, PATTERNS, emulate=True, scene=SCENE, changes=changes) as rig:
        assert rig.describe()["dmd"]["exposure_us"] == pytest.approx(1e6 / 60)
        assert spc_hw.psnr_db(pictures(PATTERNS, rig.frames(1))[0], SCENE) > 35
