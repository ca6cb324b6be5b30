"""How close decoded pictures are to their scenes, and how often a class is right."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.decoding import Decoder
from spc_hw.errors import SpcError
from spc_hw.operators.blocks import whole_blocks
from spc_hw.patterns import PatternSet
from spc_hw.progress import track

_PIXELS_AT_ONCE, _FEWEST_AT_ONCE = 2**18, 10
_SSIM_RADIUS = 5


def psnr_db(pictures: Array, scenes: Array) -> Doubles:
    """The PSNR of each picture (..., H, W) with a peak of 1, after clipping to [0, 1]."""
    error = np.square(pictures.clip(0, 1) - scenes).mean(axis=(-2, -1), dtype=np.float64)
    return np.asarray(-10 * np.log10(np.maximum(error, 1e-20)))


def ssim(pictures: Array, scenes: Array) -> Doubles:
    """The structural similarity of each picture (..., H, W), after clipping to [0, 1].

    As in Wang et al. (2004): an 11×11 Gaussian window with σ = 1.5, wherever it fits. In a
    smaller picture the window is cut down.
    """

    def windows(length: int) -> Doubles:
        radius = min(_SSIM_RADIUS, (length - 1) // 2)
        offsets = np.arange(length) - np.arange(radius, length - radius)[:, None]
        weights = np.exp(-(offsets**2) / (2 * 1.5**2)) * (np.abs(offsets) <= radius)
        return np.asarray(weights / weights.sum(1, keepdims=True))

    down, across = map(windows, scenes.shape[-2:])
    x, y = pictures.clip(0, 1).astype(np.float64), scenes.astype(np.float64)
    mean_x, mean_y, squares, product = (down @ v @ across.T for v in (x, y, x * x + y * y, x * y))
    both, each = 2 * mean_x * mean_y, mean_x**2 + mean_y**2
    structure = (2 * product - both + 0.03**2) / (squares - each + 0.03**2)
    return np.asarray(((both + 0.01**2) / (each + 0.01**2) * structure).mean(axis=(-2, -1)))


def confusion_matrix(labels: Array, guesses: Array, classes: int) -> Array:
    """Counts, with a row for each true class and a column for each guess."""
    return np.bincount(labels * classes + guesses, minlength=classes**2).reshape(classes, classes)


def mean_accuracy(confusion: Array) -> float:
    """The share of each class that is right, averaged over the classes that occur."""
    totals = confusion.sum(1)
    return float((confusion.diagonal()[totals > 0] / totals[totals > 0]).mean())


def decode_scenes(
    decode: Callable[[Array], Floats],
    patterns: PatternSet,
    scenes: Array,
    noise: float,
    relative: float = 0,
) -> Iterator[tuple[Floats, Array]]:
    """Batches of results beside their scenes, from ideal measurements and seeded noise.

    `noise` is the spread on each measurement as a share of the all-white signal, `patterns.white`.
    `relative` adds more, as a share of the mean size of that scene's measurements.
    """
    rng = np.random.default_rng(0)
    step = max(_PIXELS_AT_ONCE // patterns.pixels, _FEWEST_AT_ONCE)
    for start in track(range(0, len(scenes), step), "Scoring"):
        batch = scenes[start : start + step]
        yield decode(_noisy(patterns, batch, noise, relative, rng)), batch


def _noisy(
    patterns: PatternSet, scenes: Array, noise: float, relative: float, rng: np.random.Generator
) -> Doubles:
    ideal = patterns.measure(scenes)
    level = np.abs(ideal).mean(-1, keepdims=True)
    return rng.normal(ideal, np.hypot(noise * patterns.white, relative * level))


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


def probabilities(logits: Array) -> Array:
    """A classifier's results (..., classes) as shares that sum to 1."""
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def class_numbers(classes: Array, names: Sequence[str]) -> Array:
    """Integers count along `names`. So do texts of digits, unless some class has such a name."""
    counted = {str(number): number for number in range(len(names))}
    numbers = counted
    if classes.dtype.kind not in "iu":
        named = {name: number for number, name in enumerate(names)}
        numbers = named if any(name.isdigit() for name in names) else counted | named
    texts = classes.astype(str).tolist()
    if unknown := sorted(set(texts) - set(numbers)):
        raise SpcError(f"The classifier has no class {unknown[0]!r}. It knows {', '.join(names)}.")
    return np.array([numbers[text] for text in texts])
