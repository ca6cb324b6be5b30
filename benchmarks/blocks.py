"""The set-ups of Shah et al. under their 1% noise, with their matrices and with ours.

python benchmarks/blocks.py BSDS500-FOLDER MATRICES-FOLDER [--counts 32 64]

The first folder holds `train` and `test`. The second holds the authors' `mmse-opt` and
`coherence-opt` folders, and `8068.jpg`, the picture of their first figure.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from spc_hw import Decoder, PatternSet, load_decoder
from spc_hw.data import load_dataset, load_whole_pictures
from spc_hw.methods import sparsest
from spc_hw.pictures import read_picture
from spc_hw.scoring import evaluate_whole
from spc_training.design.designer import design, mixture_of, with_estimator
from spc_training.design.settings import DesignSettings

BLOCK, NOISE = (16, 16), 0.01


class Sparse(Decoder):
    """Basis pursuit denoising, told the true noise level as in the paper."""

    def _decode(self, batch):
        blocks, spread = self.patterns.operator, NOISE * np.abs(batch).mean()
        (rows,) = blocks.by_block(batch)
        solved = [[sparsest(blocks.block, values, spread) for values in row] for row in rows]
        return blocks.join(np.array([solved]))


def score(patterns, pictures, make=load_decoder):
    return evaluate_whole(make(patterns), pictures, 0, NOISE).scores["psnr_db"]


def published(folder, count):
    """Their blocks are flattened column by column."""
    matrices = (loadmat(path)["phi_con"] for path in sorted(folder.glob("*.mat")))
    return next(m for m in matrices if len(m) == count).reshape(-1, *BLOCK).transpose(0, 2, 1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("bsds", type=Path)
    parser.add_argument("matrices", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[32, 64, 96, 128])
    options = parser.parse_args()
    dataset = load_dataset(options.bsds / "train", (64, 64), crops=True, most=6250)
    mixture = mixture_of(dataset, DesignSettings())
    tests = load_whole_pictures(options.bsds / "test")
    swan = [read_picture(options.matrices / "8068.jpg")]

    for count in options.counts:

        def ours(kind, count=count, **more):
            return design(kind, dataset, DesignSettings(count=count, **more), mixture)

        def given(rows, **more):
            return with_estimator(rows, dataset, DesignSettings(**more), mixture)

        random = ours("random")
        coherent = given(published(options.matrices / "coherence-opt/2ddct/projected", count))
        sparse = {"random": random, "their coherence": coherent, "our coherence": ours("coherence")}
        for name, patterns in sparse.items():
            bare = PatternSet(patterns.operator)
            print(f"M = {count}, BPDN, {name}: {score(bare, swan, Sparse)} on 8068", flush=True)
        started = time.monotonic()
        best = ours("mmse")
        print(f"M = {count}: the MMSE design took {time.monotonic() - started:.0f} s")
        for name, patterns in {
            "PLE, random": random,
            "PLE, their MMSE": given(published(options.matrices / "mmse-opt/25", count)),
            "PLE, our MMSE": best,
            "PLE, our MMSE as 0/1": ours("mmse", entries="01"),
            "posterior mean, our MMSE": given(best.block.patterns, estimator="mean"),
        }.items():
            scores = f"{score(patterns, swan)} on 8068, {score(patterns, tests)} on the test set"
            print(f"M = {count}, {name}: {scores}", flush=True)


if __name__ == "__main__":
    main()
