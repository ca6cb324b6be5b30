"""Training for a measured rig, and fine-tuning on its readings."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import spc_hw
from helpers import ROOT, command, pictures
from spc_calibration.procedure import calibrate
from spc_hw.data import load_dataset
from spc_training.edits import with_filter, with_mixing
from spc_training.rigs import MeasuredRig
from spc_training.settings import TrainingSettings
from spc_training.trainer import train
from spc_training.tuning.examples import Examples, from_recording, from_rig
from spc_training.tuning.graph import Graph
from spc_training.tuning.tuner import finetune

FAST = {"simulator.realtime": False}
SLOW = FAST | {
    "simulator.bandwidth_hz": 6000,
    "simulator.unevenness": 0.6,
    "simulator.noise_v": 0.01,
}
DLPC900_NI = ROOT / "examples/rigs/dlpc900-ni.toml"


@pytest.fixture(scope="module")
def garments(fashion_folder):
    return load_dataset("fashion-mnist", (32, 32), labels=True)


def measure(patterns, scenes, changes, device="sim", calibration=None):
    options = {"scene": scenes, "changes": changes, "calibration": calibration}
    with spc_hw.open_rig(device, patterns, emulate=True, **options) as rig:
        return list(rig.frames(len(scenes)))


def record(patterns, scenes, changes, device="sim"):
    with spc_hw.open_rig(device, patterns, emulate=True, scene=scenes, changes=changes) as rig:
        spc_hw.run(rig, frames=len(scenes), record="known.spc")
    return spc_hw.Recording("known.spc")


def test_the_model_of_a_rig_has_its_light_and_its_noise_and_training_uses_them(box_set):
    patterns = spc_hw.PatternSet(np.random.default_rng(0).choice([-1, 1], (12, 10, 13)))
    lenient = SLOW | {"detector.max_error": 10}
    with spc_hw.open_rig(DLPC900_NI, patterns, emulate=True, changes=lenient) as rig:
        calibration = calibrate(rig, seconds=0.5).calibration
    grey = np.full((300, 10, 13), 0.5, np.float32)
    real = [f.measurements for f in measure(patterns, grey, lenient, DLPC900_NI, calibration)]
    model, scenes = MeasuredRig(calibration, (10, 13), 12, True), torch.from_numpy(grey)
    clean = scenes.flatten(1) @ model.lit(torch.from_numpy(patterns.matrix)).T
    assert (model(clean, scenes) - clean).std() == pytest.approx(np.std(real, 0).mean(), rel=0.2)

    aware = train(box_set, TrainingSettings(count=12, epochs=4), calibration=calibration)
    assert aware.meta.training["calibration"] == calibration.identity
    frames = measure(aware, box_set.validation, lenient, DLPC900_NI, calibration)
    on_rig_db = spc_hw.psnr_db(pictures(aware, frames), box_set.validation).mean()
    assert on_rig_db > max(aware.meta.scores["validation_psnr_db"] - 0.5, 18)


@pytest.mark.parametrize("name", ["natural64", "fashion32", "fashion32-classes"])
def test_the_torch_copy_of_a_decoder_agrees_with_onnxruntime(name):
    patterns, rng = spc_hw.load_patterns(name), np.random.default_rng(0)
    model = with_mixing(patterns.decoder_onnx, np.eye(patterns.count) + 0.01)
    if patterns.meta.task == "recover":
        model = with_filter(with_filter(model, rng.random((3, 3)) / 5), rng.random((5, 5)) / 12)
    measurements, graph = patterns.measure(rng.random((3, *patterns.shape))), Graph(model)
    expected = spc_hw.load_decoder(
        spc_hw.PatternSet(patterns.patterns, graph.to_bytes(), patterns.meta)
    )(measurements)
    np.testing.assert_allclose(graph(torch.from_numpy(measurements)).detach(), expected, atol=2e-3)


@pytest.mark.parametrize("defect", [{"simulator.blur_px": 0.7}, {"simulator.shift_px": (0.4, 0.3)}])
def test_a_recording_wins_back_most_of_what_a_lens_loses(garments, defect):
    known, fresh = garments.training[:200], garments.validation[:60]
    changes = FAST | defect | {"detector.max_error": 1}

    def score(patterns, changes):
        return spc_hw.psnr_db(pictures(patterns, measure(patterns, fresh, changes)), fresh).mean()

    original = spc_hw.load_patterns("fashion32")
    with record(original, known, changes, DLPC900_NI) as recording:
        tuned = finetune(original, from_recording(recording, known), steps=100)
    best, before = score(original, FAST | {"detector.max_error": 1}), score(original, changes)
    assert best - before > 3
    assert score(tuned.patterns, changes) > (best + before) / 2
    assert (tuned.better, len(tuned.held_out), tuned.patterns.hash) == (True, 40, original.hash)


def test_scenes_on_the_mirrors_measure_as_scenes_in_front_of_them(garments):
    patterns = spc_hw.PatternSet(np.random.default_rng(0).choice([-1, 1], (12, 32, 32)))
    changes = FAST | {"placement.rotation_deg": 90, "placement.cell_mirrors": 32}
    card = np.ones((32, 32))
    with spc_hw.open_rig(DLPC900_NI, patterns, emulate=True, scene=card, changes=changes) as rig:
        examples = from_rig(rig, garments.training[:20])
        assert next(rig.frames()).measurements == pytest.approx(patterns.measure(card), abs=1.5)
    assert np.abs(examples.scenes - garments.training[:20]).max() <= 1 / 32
    np.testing.assert_allclose(examples.measurements, patterns.measure(examples.scenes), atol=1.5)


def test_the_command_tunes_on_a_rig_and_the_result_needs_the_same_calibration(garments):
    line = "spc finetune --patterns fashion32 --device sim --preset harsh --data fashion-mnist"
    facts = json.loads(command(line, "--scenes", 40, "--steps", 20, "--json").stdout)
    assert (facts["decoder"], facts["held_out"]) == ("new", 8)
    assert facts["psnr_db_after"] > facts["psnr_db_before"] + 0.5
    assert Image.open(facts["picture"]).width > 1000
    with spc_hw.open_rig("sim", "tuned.npz", changes=FAST) as rig:
        calibration = calibrate(rig, seconds=0.5).calibration
    with pytest.raises(spc_hw.SpcError, match="fine-tuned with no --calibration"):
        spc_hw.open_rig("sim", "tuned.npz", calibration=calibration)


def test_a_classifier_learns_from_labels_alone(garments):
    changes = FAST | {"simulator.shift_px": (3.5, -3), "detector.max_error": 1}
    record("fashion32-classes", garments.training[:400], changes).close()
    np.save("labels.npy", garments.training_labels[:400])
    line = "spc finetune --recording known.spc --steps 150 --json --labels"
    facts = json.loads(command(line, "labels.npy").stdout)
    assert facts["accuracy_after"] > facts["accuracy_before"] + 0.05
    np.save("few.npy", garments.training_labels[:399])
    assert "one for each frame" in command(line, "few.npy", "--overwrite", fails=True).stderr


def test_the_old_decoder_stays_if_the_new_one_is_no_better(garments):
    original, scenes = spc_hw.load_patterns("fashion32"), garments.validation[:40]
    examples = Examples(original.measure(scenes), scenes, None, np.arange(40), None)
    tuned = finetune(original, examples, steps=20)
    assert (tuned.better, tuned.patterns) == (False, original)


def test_frames_of_one_scene_stay_on_one_side(garments):
    original, scenes = (
        spc_hw.load_patterns("fashion32"),
        np.tile(garments.validation[:21], (2, 1, 1)),
    )
    with record(original, scenes, FAST | {"detector.max_error": 1}) as recording:
        held_out = finetune(original, from_recording(recording, scenes), steps=0).held_out
    assert set(held_out % 21) == set(held_out[held_out < 21]) == set(held_out[held_out >= 21] - 21)
