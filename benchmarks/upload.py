"""Encoding 24 masks for a DLPC900: 12 random pairs that fill 1024×1024 of 1920×1080 mirrors."""

import argparse
import runpy
import timeit

import numpy as np

import spc_hw
from spc_bridge.dlpc900.images import encode_images
from spc_hw.placement import Placement
from spc_hw.showing import Showing


def measure(name, encode):
    best_ms = 1e3 * min(timeit.repeat(encode, repeat=7, number=1))
    return f"{name} {len(encode()):,} bytes in {best_ms:.1f} ms"


def compare(side, reference):
    patterns = spc_hw.PatternSet(np.random.default_rng(0).choice([-1, 1], (12, side, side)))
    masks = Showing(patterns).place(Placement(cell_mirrors=1024 // side), (1080, 1920))
    results = [measure("spc-hw", lambda: encode_images(masks.mosaic(), 1)[0][0])]
    if reference:
        planes = list(masks.mosaic().expand().astype(np.uint8))
        results.append(measure("Pycrafter6500", lambda: reference(planes)[0]))
    print(f"{side}×{side}:", "; ".join(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("erle", nargs="?", help="Pycrafter6500's erle.py, to time beside ours")
    path = parser.parse_args().erle
    for side in (32, 64, 128, 256):
        compare(side, path and runpy.run_path(path)["encode"])
