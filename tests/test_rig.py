from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spc_hw
from helpers import ROOT, pictures, simulate, statuses
from spc_hw.placement import Placement
from spc_hw.rigfile import load_rig_settings
from spc_hw.sim.devices import SimDetector, SimDmd

RIG = '[dmd]\ndriver = "sim"\n[detector]\ndriver = "sim"\n'
FAST = {"simulator.realtime": False}


@pytest.fixture
def calls(monkeypatch):
    """The order in which the rig calls its devices."""
    log = []

    def spy(kind, name):
        original = getattr(kind, name)

        def method(*arguments):
            log.append(f"{kind.__name__[3:].lower()}.{name}")
            return original(*arguments)

        monkeypatch.setattr(kind, name, method)

    for name in ("upload", "start", "stop", "close"):
        spy(SimDmd, name)
    for name in ("arm", "stop", "close"):
        spy(SimDetector, name)
    return log


def test_the_detector_is_armed_before_the_dmd_starts(walsh, calls):
    with spc_hw.open_rig("sim", walsh, changes=FAST) as rig:
        assert calls[0] == "dmd.upload"
        calls.clear()
        assert [frame.index for frame in rig.frames(3)] == [0, 1, 2]
        assert calls == ["detector.arm", "dmd.start", "dmd.stop", "detector.stop"]
        assert statuses(rig.frames(2)) == ["good", "good"]


def test_closing_stops_a_run_and_may_be_repeated(walsh, calls):
    rig = spc_hw.open_rig("sim", walsh, changes=FAST)
    frames = rig.frames()
    next(frames)
    calls.clear()
    rig.close()
    rig.close()
    assert calls[:2] == ["dmd.stop", "detector.stop"]
    assert calls.count("dmd.close") == calls.count("detector.close") == 1
    with pytest.raises(spc_hw.SpcError, match="closed"):
        next(rig.frames())


def test_a_refused_setting_closes_both_devices(walsh, calls):
    with pytest.raises(spc_hw.DeviceError, match="sample_rate_hz to at least"):
        spc_hw.open_rig("sim", walsh, changes={"detector.sample_rate_hz": 1000})
    assert {"dmd.close", "detector.close"} <= set(calls)
    assert "dmd.start" not in calls


def test_placement_on_the_mirrors():
    placement = Placement(
        region={"left": 2, "top": 1, "width": 5, "height": 6}, flip="left-right", rotation_deg=90
    )
    plane = placement.place(np.array([[[1, 0, 0], [1, 1, 0]]], bool), (8, 8)).plane(0)
    # Flipped: 001 / 011. Then turned clockwise: 00 / 10 / 11. Cells of two mirrors fit.
    expected = np.zeros((8, 8), bool)
    expected[3:7, 2:4] = expected[5:7, 4:6] = True
    np.testing.assert_array_equal(plane, expected)


@given(
    flip=st.sampled_from(["none", "left-right", "up-down"]),
    rotation_deg=st.sampled_from([0, 90, 180, 270]),
    cell_mirrors=st.integers(1, 40),
)
def test_a_placement_that_matches_the_optics_gives_an_upright_picture(
    flip, rotation_deg, cell_mirrors
):
    patterns = spc_hw.PatternSet(np.eye(15).reshape(15, 3, 5))
    scene = np.arange(15).reshape(3, 5) / 15
    placement = {"flip": flip, "rotation_deg": rotation_deg, "cell_mirrors": cell_mirrors}
    frames = simulate(patterns, scene, 1, {"placement": placement}, preset="ideal")
    np.testing.assert_allclose(pictures(patterns, frames)[0], scene, atol=1e-5)


def test_a_placement_that_does_not_match_shows_in_the_picture(walsh, scenes):
    turned = simulate(walsh, scenes[0], 1, preset="ideal", image={"rotation_deg": 90})
    np.testing.assert_allclose(pictures(walsh, turned)[0], np.rot90(scenes[0], -1), atol=1e-5)
    region = {"left": 420 + 135, "top": 0, "width": 1080, "height": 1080}
    shifted = simulate(walsh, scenes[0], 1, preset="ideal", image={"region": region})
    np.testing.assert_allclose(pictures(walsh, shifted)[0][:, 1:], scenes[0][:, :-1], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RIG + "sample_rate = 5", "detector.sample_rate: no such setting"),
        (RIG + "sample_rate_hz = -5", "detector.sample_rate_hz: .*greater than 0"),
        (RIG + "white_v = nan", "white_v"),
        (RIG + "saturation_v = [5, 1]", "lowest, highest"),
        (RIG + "[placement]\ncell_mirrors = 500", "cell_mirrors = 135"),
        (RIG + "[placement]\nregion = {left = 1900, top = 0, width = 64, height = 64}", "beyond"),
        (RIG + "[placement]\nrotation_deg = 45", "rotation_deg"),
        (RIG + '[simulator]\npreset = "mild"', "'ideal', 'typical' or 'harsh'"),
        (RIG + "settle_us = 200", "leaves nothing"),
        (RIG.replace('"sim"', '"nope"'), "driver must be one of"),
        ("format = 2\n" + RIG, "upgrade"),
        ("", "dmd: Field required"),
        ("[dmd", "not valid TOML"),
    ],
)
def test_a_bad_rig_file_names_the_cause(walsh, text, message):
    Path("rig.toml").write_text(text)
    with pytest.raises(spc_hw.SpcError, match=message):
        spc_hw.open_rig("rig.toml", walsh)


def test_a_rig_file_from_notepad():
    Path("plain.toml").write_text(RIG)
    Path("notepad.toml").write_text(RIG, encoding="utf-8-sig", newline="\r\n")
    assert load_rig_settings("notepad.toml") == load_rig_settings("plain.toml")
    Path("wide.toml").write_text(RIG, encoding="utf-16")
    with pytest.raises(spc_hw.SpcError, match="as UTF-8"):
        load_rig_settings("wide.toml")


@pytest.mark.parametrize("path", sorted((ROOT / "examples/rigs").glob("sim*.toml")), ids=str)
def test_the_simulated_example_rigs_run(path):
    with spc_hw.open_rig(path, "natural64", changes=FAST) as rig:
        assert "good" in statuses(rig.frames(5))


THIRD_PARTY = """
from spc_hw.devices import TriggeredDmdSettings
from spc_hw.errors import DeviceError

class Settings(TriggeredDmdSettings):
    slot: int

    def open(self):
        raise DeviceError(f"opened slot {self.slot}")
"""


def test_a_third_partys_driver_is_found_and_never_opened_by_emulate(walsh, tmp_path, monkeypatch):
    Path("lab_dmd.py").write_text(THIRD_PARTY)
    Path("lab-1.dist-info").mkdir()
    Path("lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    Path("lab-1.dist-info/entry_points.txt").write_text("[spc_hw.dmds]\nlab = lab_dmd:Settings\n")
    Path("rig.toml").write_text('[dmd]\ndriver = "lab"\nslot = 3\n[detector]\ndriver = "ni"\n')
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(spc_hw.DeviceError, match="opened slot 3"):
        spc_hw.open_rig("rig.toml", walsh)
    with pytest.raises(spc_hw.DeviceError, match="no emulator"):
        spc_hw.open_rig("rig.toml", walsh, emulate=True)
