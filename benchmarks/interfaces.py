"""How long each feature takes through Python and through its command, small and large."""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import spc_hw

SPC = str(Path(sys.executable).with_name("spc"))


def best_s(work, repeat, number=1):
    return min(timeit.repeat(work, repeat=repeat, number=number)) / number


def time_decoders():
    for name in ("fashion32", "fashion32-classes", "natural64"):
        decoder = spc_hw.load_decoder(name, threads=1)
        scenes = np.random.default_rng(0).random((256, *decoder.patterns.shape))
        batch = decoder.patterns.measure(scenes)
        one_ms = 1e3 * best_s(partial(decoder, batch[0]), 5, 200)
        each_ms = 1e3 * best_s(partial(decoder, batch), 5) / len(batch)
        print(f"{name}: one frame {one_ms:.2f} ms, in a batch {each_ms:.2f} ms a frame")


def time_commands(folder):
    signs = np.random.default_rng(0).choice(np.int8([-1, 1]), (1311, 256, 256))
    np.savez(folder / "random256.npz", patterns=signs)
    run = "run --no-view --fast --overwrite"
    lines = [
        f"{run} --frames 1",
        f"{run} --frames 5000 --record a.spc",
        *(f"decode a.spc --overwrite --out a.{ending}" for ending in ("npy", "h5", "tif", "mp4")),
        "info a.spc",
        "doctor",
        "calibrate --overwrite",
        "decode a.spc --overwrite --out a.npy --calibration calibration.npz",
        f"{run} --frames 20 --patterns random256.npz --out b.npy",
    ]
    commands = {
        "python -c 'import numpy, onnxruntime'": [sys.executable, "-c", "import numpy, onnxruntime"]
    }
    commands |= {f"spc {line}": [SPC, *line.split()] for line in lines}
    for name, command in commands.items():
        work = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        print(f"{best_s(work, 2):6.2f} s  {name}")


if __name__ == "__main__":
    time_decoders()
    with tempfile.TemporaryDirectory() as folder:
        time_commands(Path(folder))
