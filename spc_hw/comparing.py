"""Quality against pattern count, for any sets and decoders, at equal light and noise.

Every pattern has the same time on the mirrors, and its entries are scaled to fill their range,
from off to on. Noise on a measurement is therefore in proportion to that range.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from spc_hw.arrays import Array, Floats
from spc_hw.decoding import load_decoder
from spc_hw.errors import SpcError
from spc_hw.linear import TYPICAL_NOISE
from spc_hw.patterns import PatternSet
from spc_hw.progress import track
from spc_hw.scoring import decode_scenes, evaluate

OWN = "own"
"""Stands for the decoder in a pattern file."""


@dataclass(frozen=True)
class Point:
    patterns: str
    decoder: str
    count: int
    psnr_db: float
    ssim: float
    example: Floats
    """The first scene, decoded."""


def compare(
    sets: Mapping[str, PatternSet],
    scenes: Array,
    counts: Sequence[int],
    methods: Sequence[str] = (),
    noise: float = TYPICAL_NOISE,
) -> list[Point]:
    """Score each set's first `counts` patterns under each of `methods`, and its own decoder.

    With no `methods`, a set that has no decoder gets the linear one. `noise` is that of a ±1
    pattern's measurement, as a share of the whole picture's all-white signal.
    """
    shape = (scenes.shape[1], scenes.shape[2])
    cases = []
    for name, patterns in sets.items():
        if patterns.meta.task != "recover":
            raise SpcError(f"{name} gives classes, and only pictures can be compared.")
        try:
            cases += [(name, *case) for case in _cases(patterns.covering(shape), counts, methods)]
        except SpcError as error:
            raise SpcError(f"{name}: {error}") from error
    points = []
    for name, patterns, method in track(cases, "Comparing"):
        operator = patterns.operator
        share = noise * patterns.pixels / patterns.white * (operator.high - operator.low) / 2
        decoder = load_decoder(patterns, None if method == OWN else method, noise=share)
        scores = evaluate(decoder, scenes, noise=share).scores
        ((example, _),) = decode_scenes(decoder, patterns, scenes[:1], share)
        points.append(Point(name, method, patterns.count, **scores, example=example[0]))
    return points


def _cases(
    patterns: PatternSet, counts: Sequence[int], methods: Sequence[str]
) -> Iterator[tuple[PatternSet, str]]:
    if patterns.decoder_onnx is not None:
        yield patterns, OWN
        counts = [patterns.count]
    parts = (patterns.operator.first(min(count, patterns.count)) for count in counts)
    distinct = {part.count: part for part in parts}
    for method in methods or ["linear"] * (patterns.decoder_onnx is None):
        yield from ((PatternSet(part), method) for part in distinct.values())
