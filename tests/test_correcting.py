"""Using a calibration: live, on recordings, as the simulator's twin, and its file."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spc_hw
from helpers import ROOT, command, hadamard, pictures, smooth_scenes
from spc_calibration.procedure import calibrate
from spc_hw.calibration import Response, Setup
from spc_hw.correcting import Corrector, evening_matrix

RIGS = ROOT / "examples/rigs"
POOR = {
    "simulator.preset": "harsh",
    "simulator.realtime": False,
    "simulator.bandwidth_hz": 8000,
    "simulator.noise_v": 0.001,
    "simulator.adc_bits": 16,
    "simulator.flicker": 0.15,
    "detector.max_error": 10,
}
SCENES = smooth_scenes(4, (8, 8))


def calibrated(patterns, device="sim", changes=POOR):
    with spc_hw.open_rig(device, patterns, emulate=True, changes=changes) as rig:
        return calibrate(rig, seconds=0.5).calibration


def score(patterns, device="sim", changes=POOR, calibration=None, scenes=SCENES):
    options = {"emulate": True, "scene": scenes, "changes": changes, "calibration": calibration}
    with spc_hw.open_rig(device, patterns, **options) as rig:
        frames = list(rig.frames(len(scenes)))
    return spc_hw.psnr_db(pictures(patterns, frames), scenes).mean()


@pytest.fixture(scope="module")
def calibration(walsh):
    return calibrated(walsh)


@given(
    st.floats(0, 0.4), st.floats(-0.1, 0.1), st.floats(0, 0.3), st.floats(0, 7), st.integers(0, 99)
)
def test_the_corrector_inverts_its_model(carry_over, bend, flicker, phase, seed):
    on = np.random.default_rng(seed).uniform(0.1, 0.5, 200)
    light = np.column_stack([on, 0.6 - on]).ravel()
    lamp = 1 + flicker * np.sin(2 * np.pi * 120 * 105e-6 * np.arange(400) + phase)
    lag = [1 - carry_over, carry_over]
    response = Response(
        swing_v=-3, curve=(bend, 0), lag=lag, flicker_hz=120, flicker=[flicker, 0, 0, 0]
    )
    volts = np.linspace(0, -3, 2000)
    readings_v = np.interp(np.convolve(light * lamp, lag)[:400], response.linear(volts), volts)
    np.testing.assert_allclose(Corrector(response, 105, 400, True)(readings_v), light, atol=1e-3)


def test_uneven_light_is_undone_for_a_complete_set(walsh):
    light = np.linspace(0.5, 1.5, 64, dtype=np.float32).reshape(8, 8)
    evened = walsh.measure(SCENES * light) @ evening_matrix(walsh.patterns, light)
    np.testing.assert_allclose(evened, walsh.measure(SCENES), atol=0.01)


@pytest.mark.parametrize(
    ("device", "changes", "least_db"),
    [
        ("sim", {}, 45),
        ("sim", {"simulator.gain_v_per_a": -1e5, "detector.white_v": "auto"}, 45),
        ("sim", {"dmd.masks": "single", "simulator.flicker": 0}, 40),
        ("sim", {"placement.rotation_deg": 90, "placement.flip": "up-down"}, 45),
        (RIGS / "dlpc900-ni.toml", {}, 45),
        (RIGS / "alp-ni.toml", {}, 45),
        (
            RIGS / "dlpc900-ni.toml",
            {"detector.clock_terminal": "PFI0", "dmd.trigger_delay_us": 65},
            40,
        ),
    ],
)
def test_a_poor_rig_gives_a_good_picture(walsh, device, changes, least_db):
    changes = POOR | changes
    assert score(walsh, device, changes) < 25
    assert score(walsh, device, changes, calibrated(walsh, device, changes)) > least_db


def test_a_set_that_takes_several_uploads():
    patterns, device, scenes = hadamard(16), RIGS / "dlpc900-ni.toml", smooth_scenes(1, (16, 16))
    assert score(patterns, device, POOR, calibrated(patterns, device), scenes) > 38


def test_a_rig_shows_its_own_patterns_again_after_the_tests(walsh):
    with spc_hw.open_rig("sim", walsh, changes={"simulator.realtime": False}) as rig:
        before = rig.describe()
        calibrate(rig, seconds=0.5)
        assert rig.describe() == before
        frame = next(rig.frames())
    assert spc_hw.psnr_db(pictures(walsh, [frame]), frame.truth) > 45


def test_darkness_stays_black(walsh, calibration):
    assert score(walsh, calibration=calibration, scenes=0 * SCENES) > 45


def test_recordings_take_a_calibration_afterwards_or_carry_their_own(walsh_file, calibration):
    calibration.save("calibration.npz")
    np.save("scenes.npy", SCENES)
    keys = [word for key, value in POOR.items() for word in ("--set", f"{key}={json.dumps(value)}")]
    run = f"spc-run --patterns {walsh_file} --scene scenes.npy --no-view --record"
    command(f"{run} old.spc", *keys)
    command(f"{run} new.spc --calibration calibration.npz --out live.npy", *keys)
    command("spc decode old.spc --calibration calibration.npz --out later.npy")
    Path("calibration.npz").unlink()
    with spc_hw.Recording("new.spc") as recording:
        spc_hw.decode_recording(recording, "again.npy")
        assert recording.describe()["calibration"] == calibration.identity
    assert spc_hw.psnr_db(np.load("live.npy"), SCENES).min() > 45
    for name in ("later.npy", "again.npy"):
        np.testing.assert_allclose(np.load(name), np.load("live.npy"), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"dmd.exposure_us": 110}, r"exposure_us \(105.0\), and the rig has \(110.0\)"),
        ({"detector.settle_us": 40}, "settle_us"),
        ({"detector.sample_rate_hz": 400_000}, "sample_rate_hz"),
        ({"placement.cell_mirrors": 100}, "area"),
    ],
)
def test_other_settings_are_refused(walsh, calibration, change, named):
    with pytest.raises(spc_hw.SpcError, match=named):
        spc_hw.open_rig("sim", walsh, changes=change, calibration=calibration)


def test_one_calibration_serves_every_size_that_can_fill_its_mirrors():
    calibration = calibrated(hadamard(16))  # on 1072 mirrors a side, where 8 cells would take 1080
    assert score(hadamard(8), calibration=calibration) > 40
    elsewhere = {"placement.region": {"left": 0, "top": 0, "width": 1080, "height": 1080}}
    for side, changes in ((32, {}), (8, elsewhere)):
        with pytest.raises(spc_hw.SpcError, match="with these --patterns"):
            spc_hw.open_rig("sim", hadamard(side), changes=changes, calibration=calibration)


def test_a_rehearsal_is_refused_on_the_real_rig(calibration):
    real = Setup(**dict(calibration.measured.setup) | {"simulated": False})
    with pytest.raises(spc_hw.SpcError, match="simulated rig"):
        calibration.check(real)


def test_the_twin_measures_as_its_original(walsh, calibration):
    calibration.save("bench.npz")
    twin = {"simulator.calibration": "bench.npz", "simulator.realtime": False}
    again = calibrated(walsh, changes=twin)
    first, second = (c.measured.response for c in (calibration, again))
    for name in ("swing_v", "noise", "carry_over", "nonlinearity", "flicker_hz"):
        assert getattr(second, name) == pytest.approx(getattr(first, name), rel=0.06), name
    assert second.flicker[0] == pytest.approx(0.15, rel=0.02)
    np.testing.assert_allclose(again.light((8, 8)), calibration.light((8, 8)), atol=0.02)
    assert score(walsh, changes=twin, calibration=calibration) > 42
    steady = calibrated(walsh, changes=twin | {"simulator.flicker": 0}).measured.response
    assert sum(steady.flicker) < 0.001


def test_files_that_are_not_whole_calibrations(walsh_file, calibration):
    content, text = calibration.to_bytes(), calibration.measured.model_dump_json()
    Path("short.npz").write_bytes(content[:-50])
    np.savez("newer.npz", calibration='{"format": 2}', illumination=0)
    np.savez("dark.npz", calibration=text, illumination=np.zeros((4, 4)))
    np.savez(
        "odd.npz", calibration=text.replace('"lag":[', '"lag":[0.01,'), illumination=np.ones((4, 4))
    )
    expected = {
        "absent.npz": "There is no calibration",
        walsh_file: "not a calibration",
        "short.npz": "not a whole",
        "newer.npz": "Upgrade",
        "dark.npz": "positive numbers",
        "odd.npz": "cannot be undone",
    }
    for name, message in expected.items():
        with pytest.raises(spc_hw.SpcError, match=message):
            spc_hw.load_calibration(name)
