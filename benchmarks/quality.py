"""The shipped sets' PSNR on their test scenes: alone, and through each simulator preset."""

import argparse

import numpy as np

import spc_hw
from spc_hw.data import load_test_scenes


def through_simulator(decoder, scenes, preset):
    changes = {"simulator.preset": preset, "simulator.realtime": False}
    with spc_hw.open_rig("sim", decoder.patterns, scene=scenes, changes=changes) as rig:
        good = [frame for frame in rig.frames(len(scenes)) if frame.good]
    pictures = decoder([frame.measurements for frame in good])
    score_db = np.mean(spc_hw.psnr_db(pictures, scenes[[frame.index for frame in good]]))
    return f"{score_db:.2f} dB, {len(scenes) - len(good)} bad"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", help="the folder of BSDS500 test images")
    cases = [
        ("fashion32", "fashion-mnist", 0),
        ("natural64", parser.parse_args().photographs, 0.4 / 64**2),
    ]
    for name, data, noise in cases:
        decoder = spc_hw.load_decoder(name)
        scenes = load_test_scenes(data, decoder.patterns.shape)
        print(
            f"{name} on {len(scenes)} scenes: {spc_hw.mean_psnr_db(decoder, scenes, noise):.2f} dB"
        )
        for preset in ("ideal", "typical", "harsh"):
            print(f"  {preset}: {through_simulator(decoder, scenes, preset)}")
