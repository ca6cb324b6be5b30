"""What every pairing of drivers must do: on its emulators or, with --bench, on real devices."""

import json
import time

import numpy as np
import pytest

import spc_hw
from helpers import ROOT, hadamard, pictures, smooth_scenes, statuses

RIGS = ROOT / "examples/rigs"
CLOCKED = {"detector.clock_terminal": "PFI0", "dmd.trigger_delay_us": 70}
PAIRINGS = {
    "sim": ("sim", {}),
    "sim-single": ("sim", {"dmd.masks": "single", "simulator.flicker": 0}),
    "dlpc900-ni": (RIGS / "dlpc900-ni.toml", {}),
    "dlpc900-pyusb-ni": (RIGS / "dlpc900-ni.toml", {"dmd.transport": "pyusb", "dmd.dark_us": 105}),
    "dlp670s-ni": (RIGS / "dlpc900-ni.toml", {"dmd.model": "DLP670S"}),
    "dlpc900-ni-clocked": (RIGS / "dlpc900-ni.toml", CLOCKED),
    "dlpc900-serial": (RIGS / "dlpc900-serial.toml", {}),
    "dlpc900-serial-free": (
        RIGS / "dlpc900-serial.toml",
        {"detector.sampling": "free", "dmd.exposure_us": 600},
    ),
    "alp-ni": (RIGS / "alp-ni.toml", {}),
    "alp-dark-ni": (RIGS / "alp-ni.toml", {"dmd.dark_us": 50, "detector.sample_rate_hz": 333_000}),
    "alp-ni-clocked": (RIGS / "alp-ni.toml", CLOCKED),
    "alp-serial": (RIGS / "dlpc900-serial.toml", {"dmd": {"driver": "alp"}}),
    "screen-ni": (
        RIGS / "alp-ni.toml",
        {"dmd": {"driver": "screen"}, "detector.sample_rate_hz": 5000},
    ),
}
TRIGGERED = [name for name in PAIRINGS if not name.startswith("screen")]
PATTERNS = hadamard(4)
SCENES = smooth_scenes(7, (4, 4))


def emulated(name, patterns=PATTERNS, scene=SCENES, **changes):
    device, own = PAIRINGS[name]
    changes = json.loads(json.dumps(own)) | {"simulator.realtime": False} | changes
    return spc_hw.open_rig(device, patterns, emulate=True, scene=scene, changes=changes)


def check_right(frames, patterns=PATTERNS, scenes=SCENES):
    good = [frame for frame in frames if frame.good]
    truth = scenes[[frame.index % len(scenes) for frame in good]]
    assert spc_hw.psnr_db(pictures(patterns, good), truth).min() > 33


def pytest_generate_tests(metafunc):
    if "rig" in metafunc.fixturenames:
        bench = metafunc.config.getoption("--bench")
        metafunc.parametrize("rig", [bench] if bench else PAIRINGS, indirect=True, ids=str)


@pytest.fixture(scope="module")
def rig(request):
    name = request.param
    with emulated(name) if name in PAIRINGS else spc_hw.open_rig(name, PATTERNS) as rig:
        yield rig


def test_frames_are_good_whole_and_in_order(rig):
    frames = list(rig.frames(4))
    assert statuses(frames) == ["good"] * 4
    assert [frame.index for frame in frames] == [0, 1, 2, 3]
    assert {frame.measurements.shape for frame in frames} == {(16,)}
    np.testing.assert_allclose(np.diff([frame.time_s for frame in frames]), rig.frame_s, rtol=0.3)


def test_the_picture_is_right_again_after_a_restart(rig, pytestconfig):
    first, second = (list(rig.frames(2)) for _ in "12")
    assert (
        spc_hw.psnr_db(pictures(PATTERNS, first), pictures(PATTERNS, second).clip(0, 1)).min() > 25
    )
    if not pytestconfig.getoption("--bench"):
        check_right(first + second)


def test_stopping_twice_is_harmless(rig):
    for device in (rig.dmd, rig.detector) * 2:
        device.stop()
    assert next(rig.frames(1)).good


def test_a_run_records_its_settings_and_replays(rig):
    spc_hw.run(rig, frames=2, record="a.spc", out="live.npy")
    with spc_hw.Recording("a.spc") as recording:
        spc_hw.decode_recording(recording, "again.npy")
        facts = recording.facts["rig"]
    np.testing.assert_allclose(np.load("again.npy"), np.load("live.npy"), atol=1e-6)
    assert facts["dmd"]["name"]
    assert facts["detector"]["rate_hz"] > 0
    assert facts["simulated"] == bool(rig.bench)


@pytest.mark.parametrize("name", TRIGGERED)
def test_a_fault_spoils_its_own_frame_only(name):
    faults = {"lost_trigger": [1], "extra_trigger": [3], "overrun": [6]}
    with emulated(name, **{"simulator.faults": faults}) as rig:
        frames = list(rig.frames(10))
    check_right(frames)
    bad = {frame.index for frame in frames if not frame.good}
    assert {1} <= bad
    assert "overrun" in statuses(frames)
    assert statuses(frames[-2:]) == ["good", "good"]
    assert frames[2].good


@pytest.mark.parametrize("name", [name for name in TRIGGERED if "serial" not in name])
def test_random_faults_never_give_a_wrong_good_frame(name):
    faults = {"lost_trigger": 0.15, "extra_trigger": 0.15}
    with emulated(name, **{"simulator.faults": faults}) as rig:
        frames = list(rig.frames(300))
    assert 180 < statuses(frames).count("good") < 270
    check_right(frames)


@pytest.mark.parametrize(
    "name", ["sim", "dlpc900-ni", "dlpc900-ni-clocked", "dlpc900-serial", "alp-ni"]
)
@pytest.mark.parametrize(
    ("faults", "message", "kept"),
    [
        ({"unplug": [60]}, "Plug it in|USB cable", 45),
        ({"unplug_dmd": [60]}, "Check.* power", 45),
        ({"no_trigger_cable": True}, "saw 0.*cable", 0),
    ],
    ids=["detector", "dmd", "trigger"],
)
def test_a_pulled_cable_ends_the_run_cleanly(name, faults, message, kept):
    started = time.monotonic()
    with (
        pytest.raises(spc_hw.DeviceError, match=message),
        emulated(name, **{"simulator.faults": faults}) as rig,
    ):
        spc_hw.run(rig, record="a.spc")
    assert time.monotonic() - started < 30
    assert rig.bench.dmd_unplugged or not rig.bench.running
    with spc_hw.Recording("a.spc") as recording:
        assert recording.outcome == "failed"
        assert statuses(recording.frames())[:kept] == ["good"] * kept


@pytest.mark.parametrize(
    ("name", "changes", "message", "cure"),
    [
        ("dlpc900-ni", {"dmd.exposure_us": 60}, "exposure_us = 105", {"dmd.exposure_us": 105}),
        ("dlpc900-ni", {"dmd.dark_us": 60}, "dark_us = 0, or 105", {"dmd.dark_us": 105}),
        ("dlpc900-ni", {"dmd.width": 9, "dmd.height": 1080}, "width = 1920", {"dmd.width": 1920}),
        ("alp-ni", {"dmd.exposure_us": 30}, "exposure_us = 44", {"dmd.exposure_us": 44}),
        ("alp-ni", {"dmd.exposure_us": 45.5}, "such as 46", {"dmd.exposure_us": 46}),
        ("alp-ni", {"dmd.dark_us": 5}, "dark_us = 0, or 44", {"dmd.dark_us": 44}),
        (
            "dlpc900-ni",
            {"detector.sample_rate_hz": 20_000},
            "at least 62500",
            {"detector.sample_rate_hz": 62_500},
        ),
        (
            "dlpc900-ni",
            {"detector.sample_rate_hz": 1e6},
            "500000 or less",
            {"detector.sample_rate_hz": 5e5},
        ),
        (
            "alp-ni-clocked",
            {"dmd.trigger_delay_us": 0},
            "trigger_delay_us = 65",
            {"dmd.trigger_delay_us": 65},
        ),
        (
            "dlpc900-serial",
            {"detector.baud_rate": 115_200},
            "exposure_us to 218",
            {"dmd.exposure_us": 218},
        ),
        (
            "dlpc900-serial-free",
            {"detector.sample_rate_hz": 1e5},
            "to 20000",
            {"detector.sample_rate_hz": 2e4},
        ),
        (
            "dlpc900-ni",
            {"detector.trigger_channel": "ai99"},
            "trigger_channel",
            {"detector.trigger_channel": "ai2"},
        ),
        (
            "alp-ni-clocked",
            {"detector.clock_terminal": "PFI99"},
            "clock_terminal",
            {"detector.clock_terminal": "PFI1"},
        ),
    ],
)
def test_an_impossible_setting_is_refused_with_one_that_works(name, changes, message, cure):
    with pytest.raises(spc_hw.SpcError, match=message):
        emulated(name, **changes)
    with emulated(name, **changes | cure) as rig:
        check_right(rig.frames(3))


@pytest.mark.parametrize(("masks", "uploads"), [("pairs", 2), ("single", 1)])
def test_more_masks_than_the_dmd_holds(masks, uploads, capsys):
    patterns, scenes = hadamard(16), smooth_scenes(2, (16, 16))
    changes = {"dmd.masks": masks, "simulator.flicker": 0}
    with emulated("dlpc900-ni", patterns, scenes, **changes) as rig:
        assert ("2 uploads and about" in capsys.readouterr().err) == (uploads == 2)
        assert rig.describe()["dmd"]["uploads"] == uploads
        frames = list(rig.frames(2))
    assert statuses(frames) == ["good"] * 2
    check_right(frames, patterns, scenes)


@pytest.mark.parametrize("name", ["dlpc900-ni", "alp-ni", "dlpc900-serial"])
def test_natural64_on_the_example_rigs_is_as_good_as_on_the_simulator(name):
    scores_db = []
    for pairing in (name, "sim"):
        with emulated(pairing, "natural64", None) as rig:
            frames = list(rig.frames(20))
        scores_db.append(
            spc_hw.psnr_db(
                pictures("natural64", frames), np.stack([f.truth for f in frames])
            ).mean()
        )
    assert scores_db[0] > scores_db[1] - 0.5


@pytest.mark.parametrize("ppm", [-3000, 3000])
def test_a_long_frame_with_no_gap_bears_clocks_that_differ(ppm):
    patterns, scenes = hadamard(16), smooth_scenes(2, (16, 16))
    with emulated("alp-ni", patterns, scenes, **{"simulator.clock_ppm": ppm}) as rig:
        frames = list(rig.frames(3))
    assert statuses(frames) == ["good"] * 3
    check_right(frames, patterns, scenes)


@pytest.mark.parametrize("count", [1, 400])
def test_single_masks_at_the_awkward_counts(count):
    patterns = spc_hw.PatternSet(np.random.default_rng(0).choice([-1, 1], (count, 4, 4)))
    with emulated("dlpc900-ni", patterns, **{"dmd.masks": "single"}) as rig:
        frame = next(rig.frames())
    np.testing.assert_allclose(frame.measurements, patterns.measure(SCENES[0]), atol=0.15)
