"""Decoding a file of readings that another program has written."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from spc_hw.arrays import Floats
from spc_hw.decoding import Decoder, load_decoder
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.foreign.files import read_arrays
from spc_hw.foreign.layout import Layout
from spc_hw.foreign.matrices import import_patterns
from spc_hw.foreign.readings import measurements_in
from spc_hw.frames import Frame, Status
from spc_hw.linear import quick_estimate
from spc_hw.outputs import Output
from spc_hw.patterns import PatternSet

_FRAME_S = 0.1  # such files do not say how fast they were taken


def decode_readings(
    readings: PathLike,
    patterns: PathLike | PatternSet,
    layout: Layout | None = None,
    *,
    method: str | None = None,
    noise: float | None = None,
    load: Callable[[PatternSet], Decoder] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Floats:
    """The results (frames, H, W) or (frames, classes), which also go to `out` if it is given.

    `method` and `noise` are as for `load_decoder`, whose place `load` takes. A decoder that needs
    no training keeps the readings' own scale. A learned one needs scenes in [0, 1], so its
    measurements are scaled until the brightest point of any frame is about 1.
    """
    path, layout = Path(readings), layout or Layout()
    if not isinstance(patterns, PatternSet):
        patterns = import_patterns(str(patterns), layout)
    decoder = load(patterns) if load else load_decoder(patterns, method, noise=noise)
    measurements = measurements_in(read_arrays(path, layout.decimal), path, patterns, layout)
    if not decoder.own_scale:
        estimate = quick_estimate(patterns.operator)
        peak = max(float(np.abs(estimate(frame)).max()) for frame in measurements)
        polarity = estimate(measurements.mean(0)).sum()
        measurements = measurements / (np.copysign(peak, polarity) or 1)
    results = decoder(measurements)
    if out is not None:
        output = Output(
            Path(out), decoder.output_shape, _FRAME_S, len(results), decoder.class_names
        )
        output.check(overwrite)
        if output.path.exists() and output.path.samefile(path):
            raise SpcError(f"{out} is the file of readings itself. Choose another name.")
        _write(output, results, stretch=output.eight_bit and decoder.own_scale)
    return results


def _write(output: Output, results: Floats, stretch: bool) -> None:
    if stretch:
        darkest = min(float(results.min()), 0)
        results = (results - darkest) / (float(results.max()) - darkest or 1)
    with output.open() as write:
        for index, result in enumerate(results):
            write(Frame(index, index * _FRAME_S, Status.GOOD), result)
