"""Each command at a usual size and at ten times that.

python benchmarks/scaling.py [WORD ...]

With words, only the lines whose names begin with one of them are run. The commands that keep to a
budget get a tiny one, so that their times are those of everything else.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import spc_hw
from spc_hw.pictures import to_eight_bit
from spc_hw.resizing import resize

SPC = str(Path(sys.executable).with_name("spc"))
TEXT = "readings.csv --patterns natural64 --frames-in rows"
BRIEF = "--minutes 0.02"


def make_files(folder, times):
    rng, patterns = np.random.default_rng(0), spc_hw.load_patterns("natural64")
    scenes = resize(rng.random((200 * times, 12, 12)), (64, 64))
    np.save(folder / "scenes.npy", scenes)
    np.savetxt(folder / "readings.csv", patterns.measure(scenes), delimiter=",")
    shots = resize(rng.standard_normal((10 * times, 200, 30)), (1000, 100))
    np.save(folder / "shots.npy", shots)
    np.save(folder / "sparse.npy", shots * (np.arange(100) % 5 < 3))
    (folder / "photos").mkdir()
    photo = Image.fromarray(to_eight_bit(rng.random((600, 800, 3)))).resize((4000, 3000))
    photo.save(folder / "photo.jpg", quality=90)
    for number in range(20 * times):
        (folder / f"photos/{number}.jpg").hardlink_to(folder / "photo.jpg")
    for number in range(times):
        patterns.save(folder / f"set{number}.npz")


def commands(times):
    count, served = 200 * times, " ".join(f"--patterns set{n}.npz" for n in range(times))
    return {
        "run, 200 frames": f"run --fast --no-view --frames {count} --record a.spc",
        "decode, that recording": "decode a.spc --out a.npy",
        "decode, likewise to video": "decode a.spc --out a.mp4",
        "info, likewise": "info a.spc",
        "decode, 200 frames of text": f"decode {TEXT} --layout signed --out b.npy",
        "doctor, likewise": f"doctor {TEXT}",
        "calibrate, 5 s of the lamp": f"calibrate --seconds {5 * times}",
        "finetune, 100 scenes": f"finetune --device sim --data scenes.npy --scenes {100 * times}",
        "evaluate, 200 scenes": "evaluate natural64 --data scenes.npy",
        "evaluate, 20 photographs of 12 MP": "evaluate natural64 --data photos",
        "train, likewise": f"train --data photos --size 64 {BRIEF}",
        "design, likewise": "design mmse --data photos --seconds 1",
        "sweep, 3 runs": f"sweep --data scenes.npy --means 0 --spreads 1 --repeats {times} {BRIEF}",
        "compare, 10 scenes": f"compare natural64 hadamard --data scenes.npy --scenes {10 * times}",
        "quantise, 200 scenes": "quantise natural64 --data scenes.npy --out q.npz",
        "patterns, 200 of 64×64": f"patterns hadamard --count {count} --out h.npz",
        "export, their masks": "export h.npz --out masks --mirrors 1024x768",
        "serve, until one model is ready": f"serve --port 0 {served}",
        "seismic design, 10 shots": f"seismic design shots.npy {BRIEF}",
        "seismic restore, likewise": "seismic restore sparse.npy --out c.npy",
    }


def seconds(line, folder):
    started = time.perf_counter()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([SPC, *line.split()], cwd=folder, text=True, **pipes) as command:
        message = ""
        for message in command.stderr:
            if message.startswith("Serving"):
                command.terminate()
                break
        else:
            command.wait()
        taken = time.perf_counter() - started
    return message.strip() if message.startswith("Error") else f"{taken:.1f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as tenfold:
        folders = {1: Path(usual), 10: Path(tenfold)}
        for times, folder in folders.items():
            make_files(folder, times)
        for name in commands(1):
            if name.startswith(tuple(sys.argv[1:]) or ""):
                cells = [seconds(commands(n)[name], folder) for n, folder in folders.items()]
                print("|", " | ".join([name, *cells]), "|", flush=True)
