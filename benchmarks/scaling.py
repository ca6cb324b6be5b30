"""Each command at a usual size and at ten times that. Training and designing keep to a budget.

python benchmarks/scaling.py SEISMIC-DESIGN.npz
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import spc_hw
from spc_hw.resizing import resize

SPC = str(Path(sys.executable).with_name("spc"))


def commands(folder, times, design):
    rng, patterns = np.random.default_rng(0), spc_hw.load_patterns("natural64")
    scenes = resize(rng.random((200 * times, 12, 12)), (64, 64))
    np.save(folder / "scenes.npy", scenes)
    np.savetxt(folder / "readings.csv", patterns.measure(scenes), delimiter=",")
    shots = rng.standard_normal((10 * times, 1000, 100), np.float32) * (np.arange(100) % 5 < 3)
    np.save(folder / "shots.npy", shots)
    count, frames = 200 * times, 200 * times
    text = "readings.csv --patterns natural64 --frames-in rows"
    return {
        "run, 200 frames": f"run --fast --no-view --frames {frames} --record a.spc",
        "decode, that recording": "decode a.spc --out a.npy",
        "info, likewise": "info a.spc",
        "decode, 200 frames of text": f"decode {text} --layout signed --out b.npy",
        "doctor, likewise": f"doctor {text}",
        "evaluate, 200 scenes": "evaluate natural64 --data scenes.npy",
        "compare, 10 scenes": f"compare natural64 hadamard --data scenes.npy --scenes {10 * times}",
        "quantise, 200 scenes": "quantise natural64 --data scenes.npy --out q.npz",
        "patterns, 200 of 64×64": f"patterns hadamard --count {count} --out h.npz",
        "export, their masks": "export h.npz --out masks --mirrors 1024x768",
        "seismic restore, 10 shots": f"seismic restore shots.npy --design {design} --out c.npy",
    }


def seconds(times, design):
    with tempfile.TemporaryDirectory() as folder:
        for name, line in commands(Path(folder), times, design).items():
            started = time.perf_counter()
            done = subprocess.run([SPC, *line.split()], cwd=folder, capture_output=True, text=True)
            yield (
                name,
                f"{time.perf_counter() - started:.1f} s {done.stderr * done.returncode}".strip(),
            )


if __name__ == "__main__":
    usual, tenfold = (dict(seconds(times, Path(sys.argv[1]).resolve())) for times in (1, 10))
    for name in usual:
        print(f"| {name} | {usual[name]} | {tenfold[name]} |")
