"""Samples to recorded, decoded frames: speed against real time, and memory over a long run.

Two channels at 500 kS/s with 22 kHz masks. The simulator makes one stretch of samples beforehand,
which is then played in a loop, in reads of 20 ms. Everything after that is the product's own path.
"""

import argparse
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import psutil

import spc_hw
from spc_hw.devices import Samples

RATE_HZ, MASKS_PER_S, READ_SAMPLES = 500_000, 22_000, 10_000
LOOP_FRAMES = 22  # a whole number of samples at these rates


def loop_samples(rig):
    """Replace the detector's `read` with a loop of what it has really measured."""
    length = round(LOOP_FRAMES * rig.frame_s * RATE_HZ)
    rig.detector.arm(None)
    rig.dmd.start()
    runs = [rig.detector.read() for _ in range(LOOP_FRAMES + 3)]
    start = runs[1].first - 10  # in the dark before the first frame
    channels = [np.concatenate([getattr(r, n) for r in runs]) for n in ("signal_v", "trigger_v")]
    signal, trigger = (np.tile(c[start : start + length], 2).astype(np.float64) for c in channels)
    firsts = count(0, READ_SAMPLES)

    def read():
        first = next(firsts)
        part = slice(first % length, first % length + READ_SAMPLES)
        return Samples(first, signal[part].copy(), trigger[part].copy())

    rig.detector.read = read


class MemoryWatch:
    interval_s = 0.25

    def __init__(self):
        self.megabytes = []

    def show(self, _snapshot):
        self.megabytes.append(psutil.Process().memory_info().rss / 1e6)
        return True


def measure(name, frames, folder):
    changes = {
        "dmd.exposure_us": 1e6 / MASKS_PER_S,
        "detector.sample_rate_hz": RATE_HZ,
        "simulator.realtime": False,
        "simulator.clock_ppm": 0,
    }
    watch = MemoryWatch()
    record, out = folder / f"{name}.spc", folder / f"{name}.npy"
    with spc_hw.open_rig("sim", name, changes=changes) as rig:
        loop_samples(rig)
        started = time.perf_counter()
        counts = spc_hw.run(rig, frames=frames, record=record, out=out, view=watch)
        elapsed_s = time.perf_counter() - started
    with spc_hw.Recording(record) as recording:
        assert recording.counts() == counts == {"good": frames}, counts
    assert len(np.load(out, mmap_mode="r")) == frames
    memory = watch.megabytes
    print(
        f"{name}: {frames} frames in {elapsed_s:.1f} s, "
        f"{frames * rig.frame_s / elapsed_s:.1f}× real time; memory "
        f"{memory[len(memory) // 10]:.0f} MB at a tenth, {memory[-1]:.0f} MB at the end, "
        f"{max(memory):.0f} MB at most"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["fashion32", "natural64"])
    parser.add_argument("--frames", type=int, default=100_000)
    options = parser.parse_args()
    for name in options.patterns:
        with tempfile.TemporaryDirectory(dir=".") as folder:
            measure(name, options.frames, Path(folder))
