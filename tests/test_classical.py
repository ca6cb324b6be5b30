"""The standard patterns, their fast transforms, and the decoders that need no training."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.linalg import hadamard

import spc_hw
from helpers import ROOT, boxes, command, make_masks, pictures, simulate, smooth_scenes
from spc_calibration.procedure import calibrate
from spc_hw import PatternSet, SpcError, load_decoder, load_patterns, make_patterns, psnr_db
from spc_hw.classical import named_patterns
from spc_hw.linear import Dct, wiener
from spc_hw.operators import Blocks, Fourier, Hadamard, Matrix
from spc_hw.placement import Placement
from spc_hw.showing import Showing

SIDES, POWERS = st.integers(1, 7), st.sampled_from([1, 2, 4, 8])


@st.composite
def operators(draw):
    kind = draw(st.sampled_from(["hadamard", "fourier:3", "fourier:4", "raster", "blocks"]))
    sides = POWERS if kind == "hadamard" else SIDES
    shape = draw(sides), draw(sides)
    if kind == "blocks":
        levels = draw(st.sampled_from([[-1, 1], [0, 1], [0, 1 / 3, 2 / 3, 1], [-2, 0.3, 1]]))
        block = np.random.default_rng(draw(SIDES)).choice(levels, (draw(SIDES), *shape))
        block[0, 0, 0] = 1
        return Blocks(Matrix(block), (2 * shape[0], 3 * shape[1]))
    whole = named_patterns(kind, shape).operator
    return whole.first(draw(st.integers(1, whole.count)))


@given(operators())
def test_the_fast_transforms_agree_with_the_matrix(operator):
    rng, matrix = np.random.default_rng(0), PatternSet(operator).matrix.astype(float)
    scenes, values = rng.random((2, *operator.shape)), rng.standard_normal((2, operator.count))
    flat = scenes.reshape(2, -1)
    assert operator.forward(scenes) == pytest.approx(flat @ matrix.T, abs=1e-4)
    assert operator.adjoint(values).reshape(2, -1) == pytest.approx(values @ matrix, abs=1e-4)
    ridged = values @ np.linalg.inv(matrix @ matrix.T + 3 * np.eye(operator.count)) @ matrix
    assert operator.inverse(values, 3).reshape(2, -1) == pytest.approx(ridged, abs=1e-3)
    if operator.complete:
        assert operator.inverse(operator.forward(scenes)) == pytest.approx(scenes, abs=1e-4)


@given(operators(), st.sampled_from(["pairs", "single"]))
def test_the_masks_readings_combine_into_the_measurements(operator, mode):
    showing = Showing(PatternSet(operator), mode)
    scene = np.random.default_rng(0).random(operator.shape, np.float32)
    fine = 32 if isinstance(operator, Fourier) else 1
    masks = showing.cells(np.arange(showing.count), fine)
    light = (masks * scene.repeat(fine, 0).repeat(fine, 1)).sum((1, 2)) / fine**2
    assert showing.light(scene) == pytest.approx(light, abs=0.01)
    assert showing.combine(light).values_v == pytest.approx(operator.forward(scene), abs=0.02)
    assert len(list(showing.roles())) == showing.count


@given(operators())
def test_every_structure_comes_back_from_its_file(operator):
    PatternSet(operator).save("p.npz", overwrite=True)
    again = load_patterns("p.npz")
    assert (again.hash, again.shape) == (PatternSet(operator).hash, operator.shape)
    assert np.array_equal(again.patterns, PatternSet(operator).patterns)


def sign_changes(rows):
    return (np.diff(rows, axis=-1) != 0).sum(-1)


def test_the_hadamard_orders_follow_their_definitions():
    def made(order, **more):
        return make_patterns("hadamard", (8, 8), order=order, **more).patterns

    assert np.array_equal(made("natural").reshape(64, 64), hadamard(64))
    by_column = made("Sequency").transpose(0, 2, 1).reshape(64, 64)
    assert sign_changes(by_column).tolist() == list(range(64))
    zigzag = made("zig_zag")
    places = list(zip(sign_changes(zigzag[:, :, 0]), sign_changes(zigzag[:, 0]), strict=True))
    assert places[:6] == [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    pieces = [ndimage.label(p > 0)[1] + ndimage.label(p < 0)[1] for p in made("cake cutting")]
    assert pieces == sorted(pieces)
    scenes = smooth_scenes(50, (8, 8))
    spreads = PatternSet(made("data-variance", scenes=scenes)).measure(scenes).var(0)
    assert (np.diff(spreads[1:]) < 1e-4).all()


@pytest.mark.parametrize(("name", "masks"), [("fourier:4", 128), ("fourier:3", 103)])
def test_fourier_patterns_take_three_or_four_masks_a_frequency(name, masks):
    assert len(make_masks(named_patterns(name, (8, 8)))) == masks


@pytest.mark.parametrize("family", ["hadamard", "fourier"])
def test_the_largest_sets_never_build_their_matrix(family):
    scene = smooth_scenes(1, (512, 512))[0]
    tracemalloc.start()
    make_patterns(family, (512, 512)).save("large.npz")
    patterns = load_patterns("large.npz")
    assert psnr_db(load_decoder(patterns)(patterns.measure(scene)), scene) > 80
    part = PatternSet(patterns.operator.first(2000))
    assert (
        psnr_db(
            pictures(part, simulate(part, scene, 1, {"detector.white_v": 4}, preset="ideal")), scene
        )
        > 35
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**28
    assert Path("large.npz").stat().st_size < 2**21
    with pytest.raises(SpcError, match="too many to hold"):
        _ = patterns.patterns


@pytest.mark.parametrize(
    "changes", [{}, {"placement.rotation_deg": 90, "placement.flip": "up-down"}]
)
def test_a_set_that_is_not_built_gives_the_light_of_one_that_is(changes, monkeypatch):
    patterns, scene = make_patterns("hadamard", (8, 16), 40), smooth_scenes(1, (8, 16))
    keys = changes | {"simulator.image.cell_mirrors": 50, "simulator.unevenness": 0.3}
    (built,) = simulate(patterns, scene, 1, keys, preset="ideal")
    monkeypatch.setattr("spc_hw.showing._MOST_BUILT_PIXELS", 0)
    (lazy,) = simulate(patterns, scene, 1, keys, preset="ideal")
    assert lazy.readings_v == pytest.approx(built.readings_v, abs=1e-5)


@pytest.mark.parametrize("rig", ["dlpc900-ni", "alp-ni"])
@pytest.mark.parametrize("name", ["hadamard", "fourier:3", "fourier:4", "raster", "random"])
def test_each_family_runs_on_emulated_rigs(name, rig, monkeypatch):
    monkeypatch.setattr("spc_hw.showing._MOST_BUILT_PIXELS", 0)
    patterns, scene = named_patterns(name, (8, 8)), smooth_scenes(1, (8, 8))[0]
    device, keys = ROOT / f"examples/rigs/{rig}.toml", {"simulator.realtime": False}
    with spc_hw.open_rig(device, patterns, emulate=True, scene=scene, changes=keys) as opened:
        assert psnr_db(pictures(patterns, list(opened.frames(1))), scene) > 30


@pytest.mark.parametrize("name", ["hadamard", "fourier:3", "fourier:4", "raster"])
def test_the_error_estimate_follows_the_true_error(name):
    patterns, scene = named_patterns(name, (8, 8)), smooth_scenes(1, (8, 8))[0]
    keys = {"detector.white_v": 4, "detector.max_error": 1, "simulator.noise_v": 0.01}
    frames = simulate(patterns, scene, 10, keys, preset="ideal")
    true = np.sqrt(np.square(pictures(patterns, frames) - scene).mean() / np.square(scene).mean())
    assert np.mean([frame.error for frame in frames]) == pytest.approx(true, rel=0.4)


@pytest.mark.parametrize("name", ["hadamard", "fourier:3", "blocks"])
def test_a_calibration_corrects_a_structured_set(name):
    scene, keys = (
        smooth_scenes(1, (8, 8))[0],
        {"simulator.preset": "harsh", "simulator.realtime": False},
    )
    patterns = PatternSet(Blocks(Matrix(hadamard(16).reshape(16, 4, 4)), (8, 8)))
    patterns = patterns if name == "blocks" else named_patterns(name, (8, 8))
    with spc_hw.open_rig("sim", patterns, changes=keys) as rig:
        calibration = calibrate(rig, seconds=1).calibration
    scores = []
    for applied in (None, calibration):
        with spc_hw.open_rig(
            "sim", patterns, scene=scene, changes=keys, calibration=applied
        ) as rig:
            scores.append(psnr_db(pictures(patterns, list(rig.frames(3))), scene).mean())
    assert scores[1] > scores[0] + 5


def test_fourier_patterns_need_mirrors_to_dither_with():
    with pytest.raises(SpcError, match="2×2 mirrors"):
        Showing(make_patterns("fourier", (8, 8))).place(Placement(cell_mirrors=1), (64, 64))


@pytest.mark.parametrize("name", ["hadamard", "hadamard:natural", "fourier:3", "fourier:4"])
def test_the_iterated_wiener_estimate_is_that_of_the_matrix(name):
    patterns = named_patterns(name, (16, 16), 60)
    values = np.random.default_rng(0).normal(patterns.measure(smooth_scenes(2, (16, 16))), 0.1)
    expected = wiener(Matrix(patterns.patterns), 0.1)(values)
    assert wiener(patterns.operator, 0.1)(values) == pytest.approx(expected, abs=3e-3)


def test_each_decoder_does_best_on_the_scenes_that_it_assumes():
    patterns = make_patterns("random", (16, 16), 100)
    spectrum = np.zeros((16, 16))
    spectrum[[0, 3, 9, 14], [0, 12, 5, 14]] = 8, 1, -1, 1
    for scene, best in (
        (boxes(1, (16, 16), 0)[0][0], "tv"),
        (Dct((16, 16)).inverse(spectrum), "bpdn"),
    ):
        values = patterns.measure(scene)
        scores = {
            method: psnr_db(load_decoder(patterns, method)(values), scene)
            for method in ("inverse", "least-squares", "wiener", "tv", "bpdn")
        }
        assert max(scores, key=scores.get) == best
        assert scores[best] > 40


@pytest.mark.parametrize("method", ["inverse", "least-squares", "wiener", "tv", "bpdn"])
def test_a_decoder_with_no_training_keeps_the_scale(method):
    patterns = make_patterns("hadamard", (8, 8), 30)
    decode, values = load_decoder(patterns, method), patterns.measure(smooth_scenes(1, (8, 8))[0])
    assert decode(4096 * values) / 4096 == pytest.approx(decode(values), abs=2e-3)
    assert not decode(0 * values).any()


def test_the_commands_make_run_and_decode_a_standard_set():
    scenes = smooth_scenes(3, (16, 16))
    np.save("scenes.npy", scenes)
    command(
        "spc patterns hadamard --size 16 --count 80 --order variance --data scenes.npy --out h.npz"
    )
    assert np.load("h.npz")["patterns"].shape == (80, 16, 16)
    command(
        "spc-run --patterns h.npz --scene scenes.npy --no-view --fast --decoder tv "
        "--out a.npy --record r.spc --set detector.white_v=4"
    )
    command("spc decode r.spc --decoder TV --out b.npy")
    assert np.load("a.npy") == pytest.approx(np.load("b.npy"), abs=1e-4)
    assert psnr_db(np.load("a.npy"), scenes).min() > 30
    assert "Choose linear" in command("spc decode r.spc --decoder x --out c.npy", fails=True).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("walsh", (8, 8)), "Choose hadamard"),
        (("hadamard", (8, 12)), "sides like 32"),
        (("hadamard", (8, 8), 65), "from 1 to 64"),
        (("fourier", (1024, 8)), "1 to 512"),
        (("raster", (8, 8), 10), "each of its 64"),
        (("random", (512, 512)), "--count 1024"),
    ],
)
def test_a_set_that_cannot_be_made_is_refused(arguments, cause):
    with pytest.raises(SpcError, match=cause):
        make_patterns(*arguments)


def test_damaged_indices_are_refused():
    make_patterns("hadamard", (8, 8), 10).save("h.npz")
    entries = dict(np.load("h.npz"))
    for changed, cause in (
        ({"indices": entries["indices"][::-1]}, "were changed"),
        ({"patterns": -entries["patterns"]}, "were changed"),
        ({"indices": [1, 1]}, "twice"),
        ({"indices": [64]}, "below 64"),
    ):
        np.savez("bad.npz", **entries | changed)
        with pytest.raises(SpcError, match=cause):
            load_patterns("bad.npz")
    with pytest.raises(SpcError, match="not those of Fourier"):
        Fourier((4, 4), 4, np.array([2]))
    assert Hadamard((4, 4), np.array([3], np.uint8)).count == 1


def test_compare_is_fair_to_scaled_patterns():
    np.save("scenes.npy", smooth_scenes(8, (16, 16)))
    random = make_patterns("random", (16, 16), 64).patterns
    np.savez("once.npz", patterns=random)
    np.savez("tenfold.npz", patterns=10.0 * random)
    line = "spc compare once.npz tenfold.npz hadamard raster --data scenes.npy --json --noise 0.003"
    results = json.loads(command(line, "--counts", "16,64").stdout)["results"]
    scores = {name: [p["psnr_db"] for p in curve.values()] for name, curve in results.items()}
    assert scores["tenfold.npz, linear"] == pytest.approx(scores["once.npz, linear"], abs=0.02)
    assert scores["hadamard, linear"][1] > scores["hadamard, linear"][0]
    assert scores["hadamard, linear"][1] > scores["raster, linear"][0] + 10
    assert Path("compare.png").stat().st_size > 20_000


@pytest.mark.parametrize("order", ["natural", "sequency", "cake-cutting"])
def test_the_doctor_finds_how_a_file_was_taken(order):
    scene = smooth_scenes(1, (16, 16))[0]
    masks = make_masks(make_patterns("hadamard", (16, 16), order=order))
    readings = (masks * scene).sum((1, 2)).reshape(-1, 2).T
    np.savetxt("my readings.csv", readings.ravel())
    lines = json.loads(command("spc doctor --json", "my readings.csv").stdout)["likeliest_first"]
    assert f"hadamard:{order} --size 16x16 --order row --layout split" in lines["1"]
    command("sh -c", lines["1"].replace("picture.png", "picture.npy"))
    assert np.load("picture.npy")[0] == pytest.approx(scene, abs=1e-4)
    assert Path("layouts.png").exists()
