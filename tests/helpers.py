import subprocess
import time
from functools import reduce
from pathlib import Path

import numpy as np

import spc_hw
from spc_hw.resizing import crop_and_resize
from spc_hw.showing import Showing

ROOT = Path(__file__).parents[1]


def hadamard(side):
    matrix = reduce(np.kron, [[[1, 1], [1, -1]]] * int(np.log2(side * side)))
    return spc_hw.PatternSet(matrix.reshape(-1, side, side))


def smooth_scenes(count, shape, seed=0):
    return crop_and_resize(np.random.default_rng(seed).uniform(0.05, 0.95, (count, 4, 4)), shape)


def boxes(count, shape, seed):
    """Sharp-edged scenes, on which a network can beat a linear decoder, and which are tall."""
    rng = np.random.default_rng(seed)
    scenes, tall = np.zeros((count, *shape), np.float32), rng.integers(2, size=count)
    for scene, upright in zip(scenes, tall, strict=True):
        (top, left), (height, width) = rng.integers(0, 5, 2), (6, 3) if upright else (3, 6)
        scene[top : top + height, left : left + width] = rng.uniform(0.4, 1)
    return scenes, tall


def idx(array):
    """The bytes of an IDX file."""
    kind = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = bytes([0, 0, kind, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def simulate(patterns, scene, count, changes=None, **simulator):
    """Frames from the simulator, flat out. Keywords are keys of its section."""
    keys = {f"simulator.{key}": value for key, value in {"realtime": False, **simulator}.items()}
    with spc_hw.open_rig("sim", patterns, scene=scene, changes=keys | (changes or {})) as rig:
        return list(rig.frames(count))


def pictures(patterns, frames):
    return spc_hw.load_decoder(patterns)([frame.measurements for frame in frames])


def statuses(frames):
    return [frame.status.value for frame in frames]


def command(line, *more, fails=False):
    """Run an installed command as a user would, and check that it never shows a traceback."""
    done = subprocess.run([*line.split(), *map(str, more)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode != 0) == fails, done.stderr
    return done


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def make_masks(patterns):
    showing = Showing(patterns)
    return showing.cells(np.arange(showing.count))
