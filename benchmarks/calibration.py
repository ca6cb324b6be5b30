"""What calibration, training for the rig and fine-tuning win back on simulated rigs."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from quality import RIGS, through

import spc_hw
from spc_calibration.procedure import calibrate
from spc_hw.data import load_dataset, load_test_scenes
from spc_training.settings import TrainingSettings
from spc_training.trainer import train
from spc_training.tuning.examples import from_recording
from spc_training.tuning.tuner import finetune

FAST = {"simulator.realtime": False}
HARSH = FAST | {"simulator.preset": "harsh"}
FLAWLESS = {"unevenness": 0, "flicker": 0, "drift": 0, "nonlinearity": 0, "bandwidth_hz": 200_000}
TUNING_FRAMES = 300


def calibrated(device, patterns, changes):
    with spc_hw.open_rig(device, patterns, emulate=True, changes=changes) as rig:
        return calibrate(rig, seconds=1).calibration


def harsh_rig(device, decoder, scenes, dataset, epochs):
    calibration = calibrated(device, decoder.patterns, HARSH)
    # A faster detector averages more of its noise away, so add noise until readings have as much.
    twin = HARSH | {f"simulator.{key}": value for key, value in FLAWLESS.items()}
    quiet = calibrated(device, decoder.patterns, twin | {"simulator.noise_v": 0.01})
    ratio = calibration.measured.response.noise / quiet.measured.response.noise
    twin["simulator.noise_v"] = 0.01 * ratio
    print(f"  same noise, no defects: {through(device, decoder, scenes, twin)}")
    print(f"  harsh: {through(device, decoder, scenes, HARSH)}")
    print(f"  calibrated: {through(device, decoder, scenes, HARSH, calibration)}")
    if epochs:
        settings = TrainingSettings(count=decoder.patterns.count, epochs=epochs)
        aware = spc_hw.load_decoder(train(dataset, settings, calibration=calibration))
        print(f"  and trained for it: {through(device, aware, scenes, HARSH, calibration)}")


def defective_rig(device, decoder, scenes, dataset):
    known = dataset.training[
        np.random.default_rng(0).permutation(len(dataset.training))[:TUNING_FRAMES]
    ]
    print(f"  typical: {through(device, decoder, scenes, FAST)}")
    defects = {"blur_px": 0.7 * decoder.patterns.shape[0] / 32, "shift_px": (0.4, 0.3)}
    for key, value in defects.items():
        changes = FAST | {f"simulator.{key}": value}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "known.spc")
            with spc_hw.open_rig(
                device, decoder.patterns, emulate=True, scene=known, changes=changes
            ) as rig:
                spc_hw.run(rig, frames=len(known), record=path)
            with spc_hw.Recording(path) as recording:
                tuned = finetune(decoder.patterns, from_recording(recording, known))
        before, after = (
            through(device, d, scenes, changes)
            for d in (decoder, spc_hw.load_decoder(tuned.patterns))
        )
        print(f"  {key} = {value}: {before}; fine-tuned: {after}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", help="a folder with BSDS500's train and test folders")
    parser.add_argument("--rig", help="a file in examples/rigs to emulate, in place of sim")
    parser.add_argument("--no-training", action="store_true", help="skip training for the rig")
    flags = parser.parse_args()
    device, folder = RIGS / flags.rig if flags.rig else "sim", Path(flags.photographs)
    for name, teach, test, epochs in (
        ("natural64", folder / "train", folder / "test", 0.8),
        ("fashion32", "fashion-mnist", "fashion-mnist", 3),
    ):
        decoder = spc_hw.load_decoder(name)
        scenes = load_test_scenes(test, decoder.patterns.shape)[:1000]
        dataset = load_dataset(teach, decoder.patterns.shape)
        print(f"{name} on {len(scenes)} scenes", flush=True)
        harsh_rig(device, decoder, scenes, dataset, 0 if flags.no_training else epochs)
        defective_rig(device, decoder, scenes, dataset)
