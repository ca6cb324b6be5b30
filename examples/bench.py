"""A bench script for any pairing: record a run, and keep the mean of its good frames.

python examples/bench.py examples/rigs/dlpc900-ni.toml --emulate
"""

import argparse

import numpy as np

import spc_hw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("device", nargs="?", default="sim")
parser.add_argument("--patterns", default="natural64")
parser.add_argument("--frames", type=int, default=10)
parser.add_argument("--emulate", action="store_true")
options = parser.parse_args()

decode = spc_hw.load_decoder(options.patterns)
good = []
with (
    spc_hw.open_rig(options.device, decode.patterns, emulate=options.emulate) as rig,
    spc_hw.Recorder("bench.spc", rig) as recorder,
):
    for frame in rig.frames(options.frames):
        recorder.append([frame])
        print(frame.index, frame.status)
        if frame.good:
            good.append(frame.measurements)

# Measurements are linear in the scene, so average them and not the pictures.
np.save("bench.npy", decode(np.mean(good, axis=0)))
