"""How long each feature takes through Python, HTTP and its command, small and large.

python benchmarks/interfaces.py [MORE-PATTERN-FILES]
"""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import spc_hw
from spc_hw.patterns import SHIPPED
from spc_hw.resizing import resize
from spc_hw.serving.address import Address
from spc_hw.serving.client import RemoteDecoder
from spc_hw.serving.server import serve

SPC = str(Path(sys.executable).with_name("spc"))


def best_s(work, repeat, number=1):
    return min(timeit.repeat(work, repeat=repeat, number=number)) / number


def each_s(work):
    return best_s(work, 3, max(int(0.1 / best_s(work, 2)), 1))


def time_decoders(sources):
    decoders = {Path(source).stem: spc_hw.load_decoder(source, threads=1) for source in sources}
    for name, size in (("hadamard", 64), ("hadamard", 256), ("fourier", 256)):
        patterns = spc_hw.make_patterns(name, (size, size), size * size // 4)
        for method in ("inverse", "wiener", "tv"):
            decoders[f"{name}-{size}-{method}"] = spc_hw.load_decoder(patterns, method)
    with serve(decoders, Address(port=0), workers=1) as site, threadpool_limits(1):
        for name, decoder in decoders.items():
            patterns = decoder.patterns
            coarse = np.random.default_rng(0).random((max(2**18 // patterns.pixels, 2), 16, 16))
            batch = patterns.measure(resize(coarse, patterns.shape))
            remote = RemoteDecoder(patterns, f"{site.url}/v2/models/{name}")
            times = [
                1e3 * each_s(partial(way, frames)) / len(frames)
                for way in (decoder, remote)
                for frames in (batch[:1], batch)
            ]
            print(
                "{}: one frame {:.2f} ms, in a batch {:.2f}; over HTTP {:.2f} and {:.2f}.".format(
                    name, *times
                ),
                f"A 22 kHz DMD takes {2 * patterns.count / 22:.1f} ms",
            )


def time_commands(folder):
    signs = np.random.default_rng(0).choice(np.int8([-1, 1]), (1311, 256, 256))
    np.savez(folder / "random256.npz", patterns=signs)
    run = "run --no-view --fast --overwrite"
    lines = [
        "run --device sim --frames 1 --no-view",
        f"{run} --frames 5000 --record a.spc",
        *(f"decode a.spc --overwrite --out a.{ending}" for ending in ("npy", "h5", "tif", "mp4")),
        "info a.spc",
        "doctor",
        "calibrate --overwrite",
        "decode a.spc --overwrite --out a.npy --calibration calibration.npz",
        f"{run} --frames 20 --patterns random256.npz --out b.npy",
        "patterns hadamard --size 512 --count 16384 --out h.npz --overwrite",
        f"{run} --frames 5 --patterns h.npz --record h.spc",
        f"{run} --frames 200 --patterns hadamard128 --record i.spc",
        "decode i.spc --overwrite --out i.npy",
    ]
    commands = {
        "python -c 'import numpy, onnxruntime'": [sys.executable, "-c", "import numpy, onnxruntime"]
    }
    commands |= {f"spc {line}": [SPC, *line.split()] for line in lines}
    for name, command in commands.items():
        work = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        print(
            f"{best_s(work, 7 if 'numpy' in name or '--frames 1 ' in name else 1):6.2f} s  {name}"
        )


if __name__ == "__main__":
    time_decoders([*sorted(SHIPPED.glob("*.npz")), *sys.argv[1:]])
    with tempfile.TemporaryDirectory() as folder:
        time_commands(Path(folder))
