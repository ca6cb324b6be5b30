"""Fine-tuning: linear repairs before and after the decoder, and then its own weights."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spc_hw.arrays import Array, Floats
from spc_hw.decoding import load_decoder
from spc_hw.errors import SpcError
from spc_hw.metrics import class_numbers
from spc_hw.patterns import PatternSet
from spc_hw.progress import progress
from spc_training.edits import with_filter, with_mixing
from spc_training.interruption import deferred_interrupt
from spc_training.recipes.losses import log_error
from spc_training.tuning.examples import Examples
from spc_training.tuning.graph import Graph
from spc_training.tuning.lens import enough_to_fit, more_examples, restoring_filter
from spc_training.validation import Score, score_classes, score_pictures

_RIDGES = (1e-1, 1e-3, 1e-5, 1e-7)
_BATCH = 16
_RATE = 3e-3
_CHECKS = 20
_LEAST_GAIN_DB = 0.05


@dataclass(frozen=True)
class Tuned:
    patterns: PatternSet
    """With the new decoder if it is `better`, and else as they were."""
    better: bool
    measure: str
    before: float
    after: float
    """These two are from frames that took no part in the tuning."""
    held_out: Array
    """The numbers of those frames among the examples."""


def tunable_decoder(patterns: PatternSet) -> bytes:
    """The set's model, once its torch copy is seen to compute what onnxruntime does."""
    if patterns.decoder_onnx is None:
        raise SpcError("These patterns have no decoder to tune. Run spc train --patterns first.")
    if patterns.operator.structure:
        family = patterns.operator.structure.family
        raise SpcError(f"Fine-tuning is for learned patterns, not {family}. Use a --calibration.")
    measurements = patterns.measure(np.random.default_rng(0).random((2, *patterns.shape)))
    expected, graph = load_decoder(patterns)(measurements), Graph(patterns.decoder_onnx)
    with suppress(RuntimeError, TypeError, KeyError, ValueError), torch.no_grad():
        if np.allclose(graph(torch.from_numpy(measurements)), expected, atol=0.01):
            return patterns.decoder_onnx
    raise SpcError("This decoder cannot be tuned: its layers are not like those of spc train.")


def finetune(patterns: PatternSet, examples: Examples, steps: int = 600, seed: int = 0) -> Tuned:
    """Three fifths of the scenes teach, a fifth choose among the results, and a fifth judge."""
    original = tunable_decoder(patterns)
    tuner = _Tuner(patterns, examples, np.random.default_rng(seed))
    repaired = max(tuner.repairs(original), key=tuner.merit)
    model = tuner.descend(repaired, steps)
    old, new = tuner.score(original), tuner.score(model)
    measure, before, after = old.name, old.value, new.value
    better = after > before + (_LEAST_GAIN_DB if tuner.labels is None else 0)
    if better:
        scores = {f"rig_{measure}_before": round(before, 4), f"rig_{measure}": round(after, 4)}
        identity = examples.calibration.identity if examples.calibration else "none"
        meta = patterns.meta.model_copy(update={"scores": scores, "tuned_with": identity})
        patterns = PatternSet(patterns.patterns, model, meta)
    return Tuned(patterns, better, measure, before, after, tuner.judging)


class _Tuner:
    def __init__(self, patterns: PatternSet, examples: Examples, rng: np.random.Generator) -> None:
        self._patterns, self._rng = patterns, rng
        self._measurements, self._scenes = examples.measurements, examples.scenes
        self._names = load_decoder(patterns).class_names
        if (examples.classes if self._names else examples.scenes) is None:
            raise SpcError(
                f"This decoder needs {'labels' if self._names else 'pictures'} to learn."
            )
        self.labels = None
        if self._names:
            self.labels = class_numbers(np.asarray(examples.classes), self._names)
        # Whole stretches, as neighbouring frames of a recording tend to be alike.
        _, first, group = np.unique(examples.groups, return_index=True, return_inverse=True)
        fifth = (first.argsort().argsort() * 20 // len(first) % 5)[group]
        self._teaching = np.flatnonzero(fifth % 2 == 0)
        self._choosing, self.judging = np.flatnonzero(fifth == 1), np.flatnonzero(fifth == 3)
        if self._scenes is not None and self.labels is None:
            self._multiply(self._scenes)

    def _multiply(self, scenes: Floats) -> None:
        known = self._measurements[self._teaching], scenes[self._teaching]
        if more := more_examples(self._patterns, *known, self._rng):
            self._teaching = np.append(self._teaching, len(scenes) + np.arange(len(more[1])))
            self._measurements = np.concatenate([self._measurements, more[0]])
            self._scenes = np.concatenate([scenes, more[1]])

    def _decode(self, model: bytes, frames: Array) -> Floats:
        decoder = load_decoder(PatternSet(self._patterns.patterns, model, self._patterns.meta))
        return decoder(self._measurements[frames])

    def merit(self, model: bytes) -> float:
        """What chooses among models: as in training, the PSNR or the right class's probability."""
        return self._rate(model, self._choosing).merit

    def score(self, model: bytes) -> Score:
        return self._rate(model, self.judging)

    def _rate(self, model: bytes, frames: Array) -> Score:
        results = self._decode(model, frames)
        if self.labels is not None:
            return score_classes(results, self.labels[frames])
        assert self._scenes is not None
        return score_pictures([(results, self._scenes[frames])])

    def repairs(self, model: bytes) -> Iterator[bytes]:
        """The model, also with mixed measurements, and each of those with a filter after it.

        Mixing undoes what the electronics and the lamp do, and filtering what the lens does.
        Both are least-squares fits, and so need few frames.
        """
        models = [model]
        if self._scenes is not None:
            real = self._measurements[self._teaching].astype(np.float64)
            wanted = self._patterns.measure(self._scenes[self._teaching])
            gain = (real * wanted).sum() / (real * real).sum()
            gram, same = real.T @ real, np.eye(real.shape[1])
            for ridge in _RIDGES:
                damped = gram + ridge * gram.trace() * same
                change = np.linalg.solve(damped, real.T @ (wanted - gain * real))
                models.append(with_mixing(model, gain * same + change))
        yield from models
        if self._scenes is not None and self.labels is None:
            yield from (
                with_filter(mixed, self._best_filter(mixed, self._scenes)) for mixed in models
            )

    def _best_filter(self, model: bytes, scenes: Floats) -> Array:
        frames = enough_to_fit(self._teaching, scenes[0].size, self._rng)
        return restoring_filter(self._decode(model, frames), scenes[frames])

    def descend(self, model: bytes, steps: int) -> bytes:
        """The best of the model and its descendants. Ctrl-C ends the search early."""
        graph = Graph(model)
        best, best_merit = model, self.merit(model)
        # Each weight moves in proportion to its layer's, because exported layers differ in scale.
        sizes = [float(weight.detach().square().mean().sqrt()) for weight in graph.weights]
        optimiser = torch.optim.Adam([{"params": [w]} for w in graph.weights] or [{"params": []}])
        with progress("Tuning") as report, deferred_interrupt() as interrupt:
            for step in range(steps if sizes else 0):
                if interrupt.is_set():
                    break
                report(step / steps, "")
                rate = _RATE * min((step + 1) / 30, 1 - step / steps)
                for group, size in zip(optimiser.param_groups, sizes, strict=True):
                    group["lr"] = rate * size
                torch.autograd.backward(self._loss(graph, self._rng.choice(self._teaching, _BATCH)))
                optimiser.step()
                optimiser.zero_grad()
                if (steps - step - 1) % math.ceil(steps / _CHECKS) == 0:
                    candidate = graph.to_bytes()
                    if (merit := self.merit(candidate)) > best_merit:
                        best, best_merit = candidate, merit
        return best

    def _loss(self, graph: Graph, frames: Array) -> Tensor:
        results = graph(torch.from_numpy(self._measurements[frames]))
        if self.labels is not None:
            return functional.cross_entropy(results, torch.from_numpy(self.labels[frames]).long())
        assert self._scenes is not None
        return log_error(results, torch.from_numpy(self._scenes[frames]))
