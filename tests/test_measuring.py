import numpy as np
import pytest

import spc_hw
from helpers import pictures, simulate, statuses

AUTO = {"detector.white_v": "auto"}


@pytest.mark.parametrize("photocurrent_ua", [4, 25])
@pytest.mark.parametrize(
    ("gain", "offset_v"), [(1.6e5, 0), (-1.6e5, 0), (-1.6e5, 5), (3e5, -4), (-6e4, 2.5)]
)
@pytest.mark.parametrize("changes", [{}, AUTO], ids=["stated", "auto"])
def test_any_lamp_gain_and_polarity(walsh, scenes, photocurrent_ua, gain, offset_v, changes):
    scene = scenes[0] / scenes[0].max()
    frames = simulate(
        walsh,
        scene,
        3,
        changes,
        photocurrent_ua=photocurrent_ua,
        gain_v_per_a=gain,
        offset_v=offset_v,
    )
    assert spc_hw.psnr_db(pictures(walsh, frames), scene).min() > 33


def test_zero_one_patterns_are_measured_as_they_are(scenes):
    patterns = spc_hw.PatternSet(np.random.default_rng(0).random((20, 8, 8)) < 0.3)
    frame = simulate(patterns, scenes[0], 1, preset="ideal", offset_v=1)[0]
    np.testing.assert_allclose(frame.measurements, patterns.measure(scenes[0]), atol=1e-3)


def test_darkness_is_black_on_a_known_scale_and_no_picture_otherwise(walsh):
    dark = np.zeros((8, 8))
    assert np.abs(pictures(walsh, simulate(walsh, dark, 200))).max() < 0.01
    assert set(statuses(simulate(walsh, dark, 200, AUTO))) == {"no-signal"}


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"detector.range_v": 1}, "saturated"),
        ({"detector.range_v": 1, "simulator.gain_v_per_a": -1.6e5}, "saturated"),
        ({"simulator.clip_v": 1.5, "detector.saturation_v": [-1.45, 1.45]}, "saturated"),
        ({"simulator.clip_v": 1.5}, "noisy"),
        ({"simulator.bandwidth_hz": 1000}, "noisy"),
        ({"simulator.flicker": 0.9}, "noisy"),
        ({"detector.white_v": -4}, "off-scale"),
        ({"detector.white_v": 1}, "off-scale"),
    ],
)
def test_a_frame_that_would_be_wrong_is_flagged(walsh, scenes, changes, status):
    frames = simulate(walsh, scenes[0], 5, changes)
    assert set(statuses(frames)) == {status}
    assert all(frame.measurements is None for frame in frames)


@pytest.mark.parametrize("changes", [{}, AUTO], ids=["stated", "auto"])
def test_an_amplifier_that_clips_every_reading_gives_no_picture(scenes, changes):
    patterns = spc_hw.PatternSet(np.random.default_rng(0).choice([-1, 1], (30, 8, 8)))
    assert set(statuses(simulate(patterns, scenes[0], 5, changes, clip_v=0.3))) == {"no-signal"}
