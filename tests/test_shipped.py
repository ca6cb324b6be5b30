"""The shipped pattern sets keep their published quality."""

import numpy as np
import onnxruntime
import pytest

import spc_hw
from helpers import pictures, simulate, smooth_scenes
from spc_hw.data import load_test_scenes, load_test_set
from spc_hw.patterns import SHIPPED
from spc_training import quantising

NAMES = ["fashion32", "natural64"]


def check_quality(name, scenes, noise, least_db):
    decoder = spc_hw.load_decoder(name)
    assert spc_hw.mean_psnr_db(decoder, scenes, noise) >= least_db
    some = scenes[:300]
    through = spc_hw.psnr_db(pictures(name, simulate(name, some, len(some))), some).mean()
    assert through > spc_hw.mean_psnr_db(decoder, some, noise) - 1


def test_fashion32(fashion_folder):
    check_quality("fashion32", load_test_scenes("fashion-mnist", (32, 32)), 0, 32)


def test_fashion32_classes(fashion_folder):
    decoder = spc_hw.load_decoder("fashion32-classes")
    test = load_test_set("fashion-mnist", (32, 32), labels=True)
    assert spc_hw.evaluate(decoder, test.scenes, test.classes).scores["accuracy"] >= 0.92
    logits = pictures(decoder.patterns, simulate(decoder.patterns, test.scenes[:300], 300))
    assert (np.array(decoder.class_names)[logits.argmax(1)] == test.classes[:300]).mean() > 0.9
    strangers = np.concatenate([np.ones((1, 32, 32)), smooth_scenes(20, (32, 32))])
    assert spc_hw.probabilities(decoder(decoder.patterns.measure(strangers))).max() < 0.3
    assert (SHIPPED / "fashion32-classes.npz").stat().st_size < 10e6


def test_natural64(outside):
    scenes = load_test_scenes(outside / "data/bsds500/test", (64, 64))
    check_quality("natural64", scenes, 0.4 / 64**2, 23.1)


@pytest.mark.parametrize(
    ("name", "shape"), [("fashion32", (102, 32, 32)), ("natural64", (200, 64, 64))]
)
def test_the_file_contract_with_stock_libraries(name, shape):
    path = SHIPPED / f"{name}.npz"
    assert path.stat().st_size < 10e6
    with np.load(path) as archive:
        patterns, model = archive["patterns"], archive["decoder_onnx"]
    assert (patterns.shape, patterns.dtype, set(np.unique(patterns))) == (shape, np.int8, {-1, 1})
    session = onnxruntime.InferenceSession(model.tobytes())
    dark = session.run(["image"], {"measurements": np.zeros((3, shape[0]), np.float32)})[0]
    assert dark.shape == (3, *shape[1:])
    assert dark.max() < 1e-3


@pytest.mark.parametrize("name", NAMES)
def test_the_default_scene_moves_and_suits_the_decoder(name):
    frames = simulate(name, None, 600)
    truth = np.stack([frame.truth for frame in frames])
    assert np.abs(truth[0] - truth[40]).max() > 0.2
    assert spc_hw.psnr_db(pictures(name, frames), truth).min() > 21


@pytest.mark.parametrize("name", NAMES)
def test_automatic_exposure_changes_only_the_scale(name):
    stated = pictures(name, simulate(name, None, 3))
    changes = {"detector.white_v": "auto"}
    automatic = pictures(name, simulate(name, None, 3, changes, gain_v_per_a=-5e4, offset_v=2))
    scale = automatic.mean() / stated.mean()
    assert 0.75 < scale < 1.25
    assert spc_hw.psnr_db(automatic / scale, stated).min() > 33


@pytest.mark.parametrize("name", ["hadamard64", "hadamard128"])
def test_the_hadamard_networks_beat_the_inverse_transform(name, outside):
    network, inverse = (spc_hw.load_decoder(name, method) for method in (None, "inverse"))
    scenes = load_test_scenes(outside / "data/bsds500/test", network.patterns.shape)
    scores = [spc_hw.mean_psnr_db(decoder, scenes, 1e-4) for decoder in (network, inverse)]
    assert scores[0] > scores[1] + 1.5


def test_int8_is_offered_only_where_it_costs_little(monkeypatch):
    monkeypatch.setattr(quantising, "LEAST_SPEED_UP", 0)
    scenes, patterns = smooth_scenes(4, (64, 64)), spc_hw.load_patterns("natural64")
    scenes += 0.1 * np.sign(np.sin(np.arange(64)))
    scenes[0] *= 0.01
    made, values = quantising.quantise(patterns, scenes), patterns.measure(scenes)
    assert made.decoder_onnx != patterns.decoder_onnx
    exact, quick = (spc_hw.load_decoder(each)(values) for each in (patterns, made))
    assert (np.abs(quick - exact).mean((1, 2)) < 0.01 * exact.mean((1, 2))).all()
    with pytest.raises(spc_hw.SpcError, match="Keep it as it is"):
        quantising.quantise(spc_hw.load_patterns("hadamard64"), scenes)
    monkeypatch.setattr(quantising, "MOST_LOSS_DB", -1)
    with pytest.raises(spc_hw.SpcError, match="loses"):
        quantising.quantise(patterns, scenes)
