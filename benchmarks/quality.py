"""The shipped sets' PSNR on their test scenes: alone, simulated and on emulated rigs."""

import argparse
from pathlib import Path

import numpy as np

import spc_hw
from spc_hw.data import load_test_scenes

RIGS = Path(__file__).parents[1] / "examples/rigs"
SIMULATED = {
    "ideal": {"simulator.preset": "ideal"},
    "typical": {},
    "harsh": {"simulator.preset": "harsh"},
    "typical, single masks": {"dmd.masks": "single"},
    "typical, single masks, no flicker": {"dmd.masks": "single", "simulator.flicker": 0},
}


def through(device, decoder, scenes, changes, calibration=None):
    changes = changes | {"simulator.realtime": False}
    with spc_hw.open_rig(
        device,
        decoder.patterns,
        emulate=True,
        scene=scenes,
        changes=changes,
        calibration=calibration,
    ) as rig:
        good = [frame for frame in rig.frames(len(scenes)) if frame.good]
    pictures = decoder([frame.measurements for frame in good])
    score_db = np.mean(spc_hw.psnr_db(pictures, scenes[[frame.index for frame in good]]))
    return f"{score_db:.2f} dB, {len(scenes) - len(good)} bad"


def score(name, data, noise, rigs=()):
    decoder = spc_hw.load_decoder(name)
    scenes = load_test_scenes(data, decoder.patterns.shape)
    print(f"{name} on {len(scenes)} scenes: {spc_hw.mean_psnr_db(decoder, scenes, noise):.2f} dB")
    for title, changes in SIMULATED.items():
        print(f"  {title}: {through('sim', decoder, scenes, changes)}")
    for rig in rigs:
        print(f"  {rig}: {through(RIGS / rig, decoder, scenes, {})}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", help="the folder of BSDS500 test images")
    rigs = ["dlpc900-ni.toml", "alp-ni.toml", "dlpc900-serial.toml"]
    score("natural64", parser.parse_args().photographs, 0.4 / 64**2, rigs)
    score("fashion32", "fashion-mnist", 0)
