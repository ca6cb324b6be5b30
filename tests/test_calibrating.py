"""The calibration procedure and the doctor, against rigs whose truth is known."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spc_hw
from helpers import ROOT, command
from spc_calibration.doctor import diagnose
from spc_calibration.procedure import calibrate
from spc_calibration.stage import AskedStage, SimulatedStage, letter_f
from spc_hw.pictures import to_eight_bit
from spc_hw.placement import Placement
from spc_hw.resizing import crop_and_resize

BLANK = spc_hw.PatternSet(np.ones((1, 32, 32)))
RIGS = ROOT / "examples/rigs"


def bench(changes=None, device="sim", **simulator):
    keys = {f"simulator.{key}": value for key, value in {"realtime": False, **simulator}.items()}
    return spc_hw.open_rig(device, BLANK, emulate=True, changes=keys | (changes or {}))


def random_rig(seed, healthy=False):
    """The `[simulator]` keys and the other keys of a rig file."""
    rng = np.random.default_rng([seed, healthy])

    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    current_ua, swing_v = between(1, 50), between(1.5, 7) * float(rng.choice([-1, 1]))
    side = 32 * int(rng.integers(18, 32))
    left, top = (int(rng.integers(length - side)) for length in (1920, 1080))
    region = {"left": left, "top": top, "width": side, "height": side}
    simulator = {
        "seed": seed,
        "image": {
            "region": region,
            "flip": str(rng.choice(["none", "left-right"])),
            "rotation_deg": 90 * int(rng.integers(4)),
        },
        "photocurrent_ua": current_ua,
        "gain_v_per_a": swing_v / current_ua * 1e6,
        "offset_v": rng.uniform(-1, 1),
        "unevenness": rng.uniform(0, 0.5),
        "flicker": rng.uniform(0, 0.015) if healthy else between(0.005, 0.2),
        "flicker_hz": float(rng.choice([100, 120])) + rng.uniform(-0.2, 0.2),
        "drift": rng.uniform(-0.05, 0.05),
        "leak": between(0.001, 0.01),
        "mirror_delay_us": rng.uniform(2, 10),
        "twitch": rng.uniform(0, 0.2),
        "bandwidth_hz": between(35_000, 90_000) if healthy else between(4000, 60_000),
        "nonlinearity": rng.uniform(0, 0.012) if healthy else rng.uniform(-0.03, 0.08),
        "noise_v": between(0.0005, 0.004),
    }
    changes = {
        "placement.region": region,
        "dmd.exposure_us": float(rng.choice([105, 150, 250])),
        "detector.sample_rate_hz": float(rng.choice([250_000, 500_000])),
    }
    return simulator, changes


def errors_of(seed, device):
    """For each parameter, its error as a share of the tolerance in docs/calibration.md."""
    keys, changes = random_rig(seed)
    with bench(changes | {"detector.range_v": 10}, device, **keys) as rig:
        calibration, truth = calibrate(rig, seconds=2).calibration, rig.bench.settings
    measured, response = calibration.measured, calibration.measured.response
    setup, lag_us = measured.setup, 1e6 / (2 * math.pi * truth.bandwidth_hz)

    # A reading is the mean of samples whose noise is correlated as exp(−Δt / lag).
    count = int((setup.exposure_us - setup.settle_us) * 1e-6 * setup.sample_rate_hz) - 2
    apart_us = np.abs(np.arange(count) - np.arange(count)[:, None]) * 1e6 / setup.sample_rate_hz
    averaging = math.sqrt(np.exp(-apart_us / lag_us).mean())
    shot_a = math.sqrt(1.602e-19 * truth.photocurrent_ua * 1e-6 * math.pi * truth.bandwidth_hz)
    read_v = math.sqrt((truth.noise_v * averaging) ** 2 + (20 / 2**16) ** 2 / 12 / count)
    shot_v = shot_a * abs(truth.gain_v_per_a) * averaging

    rows, columns = np.ogrid[-0.8:1.2:32j, -1.3:0.7:32j]
    spot = (1 - truth.unevenness) ** ((rows**2 + columns**2) / (1.2**2 + 1.3**2))
    lit, image = measured.lit_region, truth.image.region
    edges = [[r.left, r.top, r.left + r.width, r.top + r.height] for r in (lit, image)]
    upright = (measured.upright.orient(letter_f()) == truth.image.orient(letter_f())).all()
    delay_us = truth.mirror_delay_us + truth.mirror_settle_us / 2 * (1 - truth.twitch)
    return {
        "dark": (measured.dark_v - truth.offset_v) / 1e-4,
        "gain": (response.swing_v / (truth.swing_v * (1 - truth.leak)) - 1) / 0.02,
        "delay": (measured.delay_us - delay_us) / 3,
        "lag": (measured.lag_us - lag_us) / (3 + 0.05 * lag_us),
        "nonlinearity": (response.nonlinearity - truth.nonlinearity) / 0.005,
        "read noise": (response.read_noise_v / read_v - 1) / 0.05,
        "shot noise": (response.shot_noise_v**2 - shot_v**2) / (0.15 * (shot_v**2 + read_v**2)),
        "flicker": (response.flicker[0] / truth.flicker - 1) / 0.03,
        "flicker_hz": (response.flicker_hz - truth.flicker_hz) / 0.01,
        "drift": (measured.drift_per_min - truth.drift) / 0.005,
        "contrast": (measured.contrast * truth.leak - 1) / 0.05,
        "illumination": (calibration.light((32, 32)) - spot / spot.mean()).std() / 0.01,
        "lit region": np.abs(np.subtract(*edges)).max() / 30,
        "orientation": 0 if upright else math.inf,
    }


@pytest.mark.parametrize(
    ("seed", "device"), list(enumerate(["sim"] * 20 + [RIGS / "dlpc900-ni.toml"] * 2))
)
def test_each_parameter_of_a_random_rig_is_within_its_tolerance(seed, device):
    assert {name: error for name, error in errors_of(seed, device).items() if abs(error) > 1} == {}


@pytest.mark.parametrize("seed", range(20))
def test_a_healthy_rig_gets_a_clean_bill(seed):
    keys, changes = random_rig(seed, healthy=True)
    with bench(changes, **keys) as rig:
        assert diagnose(rig).findings == []


def box(left, top, width, height):
    return {"left": left, "top": top, "width": width, "height": height}


FAULTS = [
    ("no-light", {"photocurrent_ua": 0, "gain_v_per_a": 160_000}),
    ("no-trigger", {"faults": {"no_trigger_cable": True}}),
    ("swapped-channels", {"faults": {"swapped_channels": True}}),
    ("unsteady-trigger", {"faults": {"lost_trigger": 0.3}}),
    ("saturation", {"gain_v_per_a": 500_000}),
    ("saturation", {"clip_v": 3.7}),
    ("weak-signal", {"photocurrent_ua": 0.4, "gain_v_per_a": 160_000}),
    ("slow-detector", {"bandwidth_hz": 3000}),
    ("slow-detector", {"bandwidth_hz": 300}),
    ("flicker", {"flicker": 0.1, "flicker_hz": 120}),
    ("non-linear", {"nonlinearity": 0.05}),
    ("outside-lit-region", {"image": {"region": box(700, 100, 900, 900)}}),
    ("outside-lit-region", {"image": {"region": box(0, 0, 400, 400)}}),
    ("stuck-mirrors", {"faults": {"stuck_block": box(0, 576, 1920, 72)}}),
    ("stuck-mirrors", {"faults": {"stuck_block": box(900, 300, 110, 110)}}),
]


@pytest.mark.parametrize("device", ["sim", RIGS / "dlpc900-ni.toml"], ids=["sim", "dlpc900-ni"])
@pytest.mark.parametrize(("kind", "keys"), FAULTS, ids=[kind for kind, _ in FAULTS])
def test_the_doctor_names_the_fault_and_no_other(device, kind, keys):
    with bench(device=device, **keys) as rig:
        assert [finding.kind for finding in diagnose(rig).findings] == [kind]


def test_the_doctor_command():
    assert "healthy" in command("spc doctor").stdout
    facts = json.loads(command("spc doctor --json --set simulator.flicker=0.3", fails=True).stdout)
    assert list(facts["findings"]) == ["flicker"]
    assert facts["figures"]["flicker"] == pytest.approx(0.3, abs=0.01)
    screen = command("spc doctor --emulate --device", RIGS / "projector-serial.toml", fails=True)
    assert "needs a DMD with a trigger" in screen.stderr


@pytest.mark.parametrize("image", [box(700, 100, 896, 896), box(0, 0, 416, 416)])
def test_misplaced_patterns_are_told_a_region_that_works(image):
    with bench(image={"region": image}) as rig, pytest.raises(spc_hw.SpcError) as refusal:
        calibrate(rig, seconds=0.5)
    keys = str(refusal.value).partition("{ ")[2].partition(" }")[0]
    region = {name: int(value) for name, value in (key.split(" = ") for key in keys.split(", "))}
    assert list(region.values()) == pytest.approx(list(image.values()), abs=40)
    with bench({"placement.region": region}, image={"region": image}) as rig:
        assert calibrate(rig, seconds=0.5).calibration.illumination.min() > 0.5


def test_following_the_advice_cures_a_slow_noisy_rig():
    poor = {"bandwidth_hz": 4000, "noise_v": 0.003, "gain_v_per_a": 60_000}
    with bench(**poor) as rig:
        before = calibrate(rig, seconds=0.5).calibration.measured
    assert before.advice["detector.range_v"] == 2
    with bench(before.advice, **poor) as rig:
        after = diagnose(rig)
    assert before.response.carry_over > 0.2
    assert after.findings == []
    assert after.figures["noise"] < before.response.noise / 2.5


@pytest.mark.parametrize("device", ["sim", RIGS / "dlpc900-ni.toml"])
def test_a_timing_that_was_advised_is_advised_again(device, walsh):
    keys, timings = {"simulator.preset": "harsh", "simulator.realtime": False}, []
    for _ in range(2):
        with spc_hw.open_rig(device, walsh, emulate=True, changes=keys) as rig:
            keys |= calibrate(rig, seconds=0.5).calibration.measured.advice
        timings.append((keys["detector.settle_us"], keys["dmd.exposure_us"]))
    assert timings[0] == timings[1]
    assert timings[0][1] > 200


def test_the_view_is_found_in_a_photograph():
    rng = np.random.default_rng(0)
    photograph = crop_and_resize(rng.uniform(0.1, 1, (15, 20)), (480, 640))

    class Zoomed(SimulatedStage):
        def target(self, photograph):
            return super().target(photograph[100:340, 250:490])

    image = {"flip": "left-right", "rotation_deg": 270}
    with bench(preset="harsh", image=image) as rig:
        measured = calibrate(
            rig, Zoomed(rig), photograph=photograph, seconds=0.5
        ).calibration.measured
    assert measured.upright == Placement(**image)
    assert measured.registration.matrix == pytest.approx((240, 0, 250, 0, 240, 100), abs=2)
    view = measured.registration.view(photograph, (32, 32))
    assert spc_hw.psnr_db(view, crop_and_resize(photograph[100:340, 250:490], (32, 32))) > 38


def test_a_target_that_does_not_match_leaves_the_orientation_alone(capsys):
    class Forgetful(SimulatedStage):
        def target(self, photograph):
            return True

    with bench({"placement.flip": "up-down"}) as rig:
        measured = calibrate(rig, Forgetful(rig), seconds=0.5).calibration.measured
    assert (measured.upright.flip, "placement.flip" in measured.advice) == ("up-down", False)
    assert "orientation stays" in capsys.readouterr().err


def test_the_user_is_asked_for_each_scene(monkeypatch, capsys):
    answers = ["", " S "]

    def typed():
        if not answers:
            raise EOFError
        return answers.pop(0)

    monkeypatch.setattr("builtins.input", typed)
    stage = AskedStage()
    stage.cover()
    assert "Cover the photodiode" in capsys.readouterr().err
    assert not stage.target(None)
    with pytest.raises(spc_hw.SpcError, match="at the keyboard"):
        stage.white_card()


def test_the_calibrate_command():
    Image.fromarray(to_eight_bit(letter_f())).save("target.png")
    line = "spc calibrate --preset harsh --seconds 1 --photograph target.png --json"
    facts = json.loads(command(line).stdout)
    assert (facts["polarity"], facts["flicker_hz"]) == ("positive", pytest.approx(100, abs=0.02))
    assert facts["unevenness"] == pytest.approx(0.4, abs=0.03)
    assert Image.open(facts["report"]).width > 1000
    assert "correlation" in command("spc info calibration.npz").stdout
    before = Path("calibration.npz").read_bytes()
    assert "already exists" in command(line, fails=True).stderr
    assert Path("calibration.npz").read_bytes() == before
