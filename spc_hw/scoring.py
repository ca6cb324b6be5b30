"""Scoring a decoder on ideal measurements of known scenes, with seeded noise."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.decoding import Decoder
from spc_hw.errors import SpcError
from spc_hw.metrics import (
    class_numbers,
    confusion_matrix,
    mean_accuracy,
    probabilities,
    psnr_db,
    ssim,
)
from spc_hw.operators.blocks import whole_blocks
from spc_hw.patterns import PatternSet
from spc_hw.progress import track

_PIXELS_AT_ONCE, _FEWEST_AT_ONCE = 2**18, 10


def decode_scenes(
    decode: Callable[[Array], Floats],
    patterns: PatternSet,
    scenes: Array,
    noise: float,
    relative_noise: float = 0,
) -> Iterator[tuple[Floats, Array]]:
    """Batches of results beside their scenes, from ideal measurements and seeded noise.

    `noise` is the spread on each measurement as a share of the all-white signal, `patterns.white`.
    `relative_noise` adds more, as a share of the mean size of that scene's measurements.
    """
    rng = np.random.default_rng(0)
    step = max(_PIXELS_AT_ONCE // patterns.pixels, _FEWEST_AT_ONCE)
    for start in track(range(0, len(scenes), step), "Scoring"):
        batch = scenes[start : start + step]
        yield decode(_noisy(patterns, batch, noise, relative_noise, rng)), batch


def _noisy(
    patterns: PatternSet,
    scenes: Array,
    noise: float,
    relative_noise: float,
    rng: np.random.Generator,
) -> Doubles:
    ideal = patterns.measure(scenes)
    level = np.abs(ideal).mean(-1, keepdims=True)
    return rng.normal(ideal, np.hypot(noise * patterns.white, relative_noise * level))


def mean_psnr_db(decoder: Decoder, scenes: Array, noise: float = 0) -> float:
    """The mean PSNR over scenes (count, H, W), with `noise` as in `decode_scenes`."""
    batches = decode_scenes(decoder, decoder.patterns, scenes, noise)
    return float(sum(psnr_db(*batch).sum() for batch in batches)) / len(scenes)


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    """`psnr_db` and `ssim`, or a classifier's `accuracy` and mean `confidence`."""
    confusion: Array | None = None


def evaluate(
    decoder: Decoder,
    scenes: Array,
    classes: Array | None = None,
    noise: float = 0,
    relative_noise: float = 0,
) -> Evaluation:
    """Score a decoder. A classifier needs each scene's class, by name or by number."""
    batches = decode_scenes(decoder, decoder.patterns, scenes, noise, relative_noise)
    if decoder.class_names is None:
        return _of_pictures(batches)
    if classes is None or len(classes) != len(scenes):
        raise SpcError("To score a classifier, give the class of each scene.")
    labels = class_numbers(np.asarray(classes), decoder.class_names)
    chances = probabilities(np.concatenate([logits for logits, _ in batches]))
    confusion = confusion_matrix(labels, chances.argmax(1), len(decoder.class_names))
    scores = {"accuracy": mean_accuracy(confusion), "confidence": float(chances.max(1).mean())}
    return Evaluation({name: round(score, 4) for name, score in scores.items()}, confusion)


def evaluate_whole(
    decoder: Decoder,
    pictures: Sequence[Array],
    noise: float = 0,
    relative_noise: float = 0,
) -> Evaluation:
    """Score block patterns on pictures of any sizes, each mirrored out to whole blocks."""
    block = (decoder.patterns.block or decoder.patterns).shape
    rng = np.random.default_rng(0)

    def decoded(picture: Array) -> tuple[Floats, Array]:
        height, width = picture.shape
        rows, columns = whole_blocks((height, width), block)
        scene = np.pad(picture, [(0, rows - height), (0, columns - width)], "symmetric")[None]
        sized = decoder.covering((rows, columns))
        result = sized(_noisy(sized.patterns, scene, noise, relative_noise, rng))
        return result[:, :height, :width], picture[None]

    return _of_pictures(map(decoded, track(pictures, "Scoring")))


def _of_pictures(batches: Iterable[tuple[Floats, Array]]) -> Evaluation:
    each = np.concatenate([[psnr_db(*batch), ssim(*batch)] for batch in batches], axis=1)
    score_db, similarity = each.mean(1).tolist()
    return Evaluation({"psnr_db": round(score_db, 2), "ssim": round(similarity, 4)})
