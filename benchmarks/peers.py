"""Our decoders beside SPyRiT's and deepinv's, on a quarter of the Hadamard rows and one thread.

    python -m venv peers && peers/bin/pip install . spyrit deepinv
    peers/bin/python benchmarks/peers.py [MORE-PATTERN-FILES]

The peers' networks have random weights, which take as long as trained ones.
"""

import sys
import timeit
from functools import partial

import deepinv
import numpy as np
import torch
from spyrit.core.meas import HadamSplit2d
from spyrit.core.nnet import Unet
from spyrit.core.prep import Unsplit
from spyrit.core.recon import PinvNet
from threadpoolctl import threadpool_limits

import spc_hw

BATCH = 16


def each_ms(calls):
    """The best of several rounds, in each of which every call has a turn."""
    numbers = {
        name: max(int(0.05 / timeit.timeit(call, number=2)), 1) for name, call in calls.items()
    }
    rounds = [
        {n: timeit.timeit(c, number=numbers[n]) / numbers[n] for n, c in calls.items()}
        for _ in range(5)
    ]
    return {name: 1e3 * min(times[name] for times in rounds) for name in calls}


def check_orders(side):
    """The share of the counts at which the first so many patterns are the peers' too."""
    from deepinv.physics import singlepixel

    counts = range(1, side * side, side // 8 + 1)
    for order in ("sequency", "zig-zag", "cake-cutting"):
        made = spc_hw.make_patterns("hadamard", (side, side), order=order)
        mask = getattr(singlepixel, f"{order.replace('-', '_')}_mask")
        rank = np.argsort(made.operator.indices)
        if order == "cake-cutting":  # patterns with equally many pieces may come in any order
            rows, columns = made.patterns[:, :, 0], made.patterns[:, 0]
            pieces = np.prod([1 + (np.diff(p) != 0).sum(1) for p in (rows, columns)], axis=0)
            rank = pieces[rank]
        same = [
            np.array_equal(
                np.sort(rank[mask((1, side, side), m).numpy().ravel() > 0]), np.sort(rank)[:m]
            )
            for m in counts
        ]
        print(f"{side}×{side} {order}: as deepinv's at {np.mean(same):.0%} of {len(same)} counts")

    scenes = np.random.default_rng(0).random((20, side, side), np.float32).cumsum(1).cumsum(2)
    made = spc_hw.make_patterns("hadamard", (side, side), 100, order="variance", scenes=scenes)
    walsh = HadamSplit2d(side).H1d.double()
    variance = (walsh @ torch.tensor(scenes).double() @ walsh.T).var(0)
    theirs = HadamSplit2d(side, 100, variance).H.numpy()
    print(f"{side}×{side} variance: as SPyRiT's: {np.array_equal(theirs, made.matrix)}")


def time_size(ours):
    side, count = ours.shape[0], ours.count
    split = HadamSplit2d(side, count)
    spyrit = PinvNet(split, Unsplit(), Unet(), use_fast_pinv=True, reshape_output=True).eval()
    physics = deepinv.physics.SinglePixelCamera(count, (1, side, side), ordering="zig_zag")
    removal = deepinv.models.ArtifactRemoval(
        deepinv.models.UNet(1, 1, scales=3), mode="pinv"
    ).eval()
    network, inverse = spc_hw.load_decoder(ours, threads=1), spc_hw.load_decoder(ours, "inverse")
    for frames in (1, BATCH):
        scenes = torch.rand(frames, 1, side, side)
        values, pairs, masked = ours.measure(scenes[:, 0].numpy()), split(scenes), physics(scenes)
        calls = {
            "our network": partial(network, values),
            "SPyRiT PinvNet with Unet": partial(spyrit.reconstruct, pairs),
            "our inverse": partial(inverse, values),
            "SPyRiT inverse": partial(spyrit.reconstruct_pinv, pairs),
            "deepinv inverse": partial(physics.A_dagger, masked),
        }
        if frames == 1:
            calls["deepinv with UNet"] = partial(removal, masked, physics)
        times = each_ms(calls)
        ratio = times["SPyRiT PinvNet with Unet"] / times["our network"]
        listed = ", ".join(f"{name} {ms / frames:.3g}" for name, ms in times.items())
        print(
            f"{side}×{side}, {frames} at a time, ms a frame: {listed}. {ratio:.1f}× SPyRiT",
            flush=True,
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    check_orders(16)
    check_orders(64)
    with threadpool_limits(1), torch.inference_mode():
        sets = map(spc_hw.load_patterns, ("hadamard64", "hadamard128", *sys.argv[1:]))
        for patterns in sorted(sets, key=lambda patterns: patterns.pixels):
            time_size(patterns)
