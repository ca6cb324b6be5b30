"""Each effect is switched on alone, and compared with what physics says it should do."""

import time
from dataclasses import replace

import numpy as np
import pytest

import spc_hw
from helpers import pictures, simulate, statuses

WHITE = np.ones((8, 8))
ALL_ON = spc_hw.PatternSet(np.ones((100, 8, 8)))


def samples(seconds, scene=WHITE, changes=None, **simulator):
    """The raw signal and trigger, with masks that are all on and all off in turn."""
    keys = {
        f"simulator.{k}": v for k, v in {"preset": "ideal", "realtime": False, **simulator}.items()
    }
    with spc_hw.open_rig("sim", ALL_ON, scene=scene, changes=keys | (changes or {})) as rig:
        sampling = rig.detector.arm(None)
        rig.dmd.start()
        runs = [rig.detector.read()]
        while runs[-1].first < seconds * sampling.rate_hz:
            runs.append(rig.detector.read())
    return np.concatenate([r.signal_v for r in runs]), np.concatenate([r.trigger_v for r in runs])


def rises(trigger):
    return np.flatnonzero(np.diff(trigger) > 1) + 1


def readings(count=1, scene=WHITE, **simulator):
    frames = simulate(ALL_ON, scene, count, preset="ideal", **simulator)
    return np.concatenate([frame.readings_v for frame in frames]).astype(float)


def test_the_ideal_rig_measures_exactly(walsh, scenes):
    frames = simulate(walsh, scenes, 12, preset="ideal")
    np.testing.assert_allclose(pictures(walsh, frames), np.tile(scenes, (2, 1, 1)), atol=1e-5)
    np.testing.assert_array_equal([frame.truth for frame in frames[:6]], scenes)


def test_the_photodiode_sees_what_was_uploaded(walsh, scenes):
    changes = {"simulator.preset": "ideal", "simulator.realtime": False}
    with spc_hw.open_rig("sim", walsh, scene=scenes[0], changes=changes) as rig:
        rig.dmd.upload(replace(rig.masks, cells=rig.masks.cells[:, :, ::-1]), gap=True)
        picture = pictures(walsh, rig.frames(1))[0]
    np.testing.assert_allclose(picture, scenes[0][:, ::-1], atol=1e-5)


def test_a_seed_repeats_and_another_differs(walsh):
    first, again, other = (simulate(walsh, None, 3, seed=seed)[-1].readings_v for seed in (4, 4, 5))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_typical_rig_is_not_too_kind():
    patterns = spc_hw.PatternSet(np.tile([1, -1], (100, 8, 4)))
    errors = np.array([frame.measurements for frame in simulate(patterns, 0 * WHITE, 50)])
    assert 1e-4 < errors.std() / 64 < 2e-4


def test_contrast_offset_and_gain():
    on, off = readings(leak=0.01, offset_v=0.3, gain_v_per_a=-80_000)[:2]
    assert (on, off) == pytest.approx((0.3 - 2, 0.3 - 0.02), abs=1e-5)


def test_uneven_light(walsh):
    picture = pictures(walsh, simulate(walsh, WHITE / 2, 1, preset="ideal", unevenness=0.4))[0]
    assert picture.min() / picture.max() == pytest.approx(0.6, abs=0.02)
    assert picture.mean() == pytest.approx(0.5, abs=1e-4)


def test_the_detector_lags_by_its_time_constant():
    signal, trigger = samples(0.01, bandwidth_hz=10_000)
    left = 4 - signal[rises(trigger)[0] :][:20]
    np.testing.assert_allclose(left[1:] / left[:-1], np.exp(-2e-6 * 2 * np.pi * 10_000), rtol=1e-4)


def test_mirrors_react_late_and_take_time_to_settle():
    signal, trigger = samples(0.01, mirror_delay_us=10, mirror_settle_us=20, twitch=0.1)
    step = signal[rises(trigger)[0] :]
    assert (step[2], step[10], step[17]) == pytest.approx((0, 1.8, 4), abs=1e-4)


def test_dark_time_between_masks(walsh, scenes):
    signal, trigger = samples(0.01, changes={"dmd.dark_us": 50})
    assert signal[rises(trigger)[0] + np.array([40, 65])] == pytest.approx([4, 0])
    frames = simulate(walsh, scenes, 2, {"dmd.dark_us": 50}, preset="ideal")
    np.testing.assert_allclose(pictures(walsh, frames), scenes[:2], atol=1e-5)


def test_shot_noise_follows_the_current():
    signal, _ = samples(0.2, shot_noise=True, bandwidth_hz=1e6)
    expected_v = 160_000 * np.sqrt(2 * 1.602e-19 * 25e-6 * 1e6 * np.pi / 2)
    assert signal[np.abs(signal - 4) < 0.003].std() == pytest.approx(expected_v, rel=0.03)


def test_amplifier_noise_is_as_smooth_as_the_bandwidth_makes_it():
    signal, _ = samples(0.4, 0 * WHITE, noise_v=0.01, bandwidth_hz=20_000)
    assert signal.std() == pytest.approx(0.01, rel=0.03)
    expected = np.exp(-2e-6 * 2 * np.pi * 20_000)
    assert np.corrcoef(signal[1:], signal[:-1])[0, 1] == pytest.approx(expected, abs=0.01)


def test_flicker_has_its_depth_and_frequency():
    on = readings(flicker=0.1, flicker_hz=120)[::2]
    assert (on.min(), on.max()) == pytest.approx((3.6, 4.4), abs=0.01)
    spectrum = np.abs(np.fft.rfft(on - 4, 4096))
    assert np.fft.rfftfreq(4096, 210e-6)[spectrum.argmax()] == pytest.approx(120, abs=4)


def test_the_lamp_drifts_as_it_warms_up():
    on = readings(20, drift=0.1, warm_up_s=0.05)[::2]
    assert (on[0], on[-1]) == pytest.approx((4, 4.4), abs=0.02)


def test_the_clocks_differ():
    starts = rises(samples(0.5, clock_ppm=1000)[1])[::200]
    assert np.diff(starts).mean() == pytest.approx(202.5 * 52.5 * 1.001, abs=0.1)


def test_the_converter_quantises_and_clips():
    signal, _ = samples(0.02, adc_bits=8, bandwidth_hz=10_000, changes={"detector.range_v": 3.2})
    np.testing.assert_allclose(signal / 0.025, np.rint(signal / 0.025), atol=1e-3)
    assert signal.max() == pytest.approx(3.175)


def test_a_scene_moves_during_the_frame():
    on = readings(scene=np.stack([0 * WHITE, WHITE]), blend=True)[::2]
    np.testing.assert_allclose(on, np.linspace(0, 4, 101)[:-1], atol=1e-3)


def test_a_scene_slides(walsh, scenes):
    frames = simulate(walsh, scenes[0], 2, slide_px_per_frame=2)
    np.testing.assert_allclose(frames[1].truth, np.roll(scenes[0], 3, axis=1))


def test_faults_strike_the_frames_that_are_named(walsh):
    faults = {"lost_trigger": [1], "extra_trigger": [3], "overrun": [5]}
    expected = ["good", "sync", "good", "sync", "good", "overrun", "good"]
    assert statuses(simulate(walsh, None, 7, faults=faults)) == expected


@pytest.mark.parametrize("exposure_us", [105, 45.45])
def test_random_faults_never_give_a_wrong_good_frame(walsh, scenes, exposure_us):
    faults = {"lost_trigger": 0.2, "extra_trigger": 0.2, "overrun": 0.1}
    frames = simulate(walsh, scenes, 500, {"dmd.exposure_us": exposure_us}, faults=faults)
    good = [frame for frame in frames if frame.good]
    assert 240 < len(good) < 340  # 0.8 × 0.8 × 0.9 of them
    truth = scenes[[frame.index % 6 for frame in good]]
    assert spc_hw.psnr_db(pictures(walsh, good), truth).min() > 35


def test_unplugging_raises(walsh):
    with pytest.raises(spc_hw.DeviceError, match="unplugged"):
        simulate(walsh, None, 5, faults={"unplug": [3]})


def test_real_time_does_not_run_ahead_and_overruns_a_slow_reader(walsh):
    with spc_hw.open_rig("sim", walsh, changes={"simulator.buffer_s": 0.2}) as rig:
        started = time.monotonic()
        frames = rig.frames(60)
        tenth = [next(frames) for _ in range(10)][-1]
        assert time.monotonic() - started > tenth.time_s
        time.sleep(0.4)
        assert "overrun" in statuses(frames)
