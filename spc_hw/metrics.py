"""How close pictures are to their scenes, and how often a class is right."""

from collections.abc import Sequence

import numpy as np

from spc_hw.arrays import Array, Doubles
from spc_hw.errors import SpcError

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
