"""Measurements to classes, by way of a rough picture that never leaves the network."""

import torch
from torch import Tensor, nn

from spc_training.networks.base import Network, brightness_of, hidden_weights
from spc_training.networks.refiner import Refiner
from spc_training.statistics import LinearModel

_WIDTH = 32
_LAST_SIDE = 4
_DARK = 0.04
"""Below about this share of the usual brightness, the logits fade to zero."""


def _layer(inputs: int, outputs: int, stride: int, size: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, 1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Classifier(Network):
    """The class does not depend on the brightness, and darkness gives no class at all."""

    def __init__(self, linear: LinearModel, classes: int) -> None:
        super().__init__()
        self.refiner = Refiner(linear, stages=3, channels=48, overview=False)
        self._dark = _DARK * float(linear.moment.level())
        layers = [*_layer(1, _WIDTH, 2, size=4), *_layer(_WIDTH, 2 * _WIDTH, 2)]
        layers += _layer(2 * _WIDTH, 2 * _WIDTH, 1)
        grid, width = [(side // 2 + 1) // 2 for side in linear.shape], 2 * _WIDTH
        while max(grid) > _LAST_SIDE:
            layers += _layer(width, 3 * _WIDTH, 2)
            grid, width = [(side + 1) // 2 for side in grid], 3 * _WIDTH
        head = nn.Linear(width * grid[0] * grid[1], 128), nn.ReLU(), nn.Linear(128, classes)
        self.judge = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), *head)

    def kernels(self) -> list[Tensor]:
        return self.refiner.kernels() + hidden_weights(self.judge)

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        return self.refiner.prepare(patterns)

    def forward(self, measurements: Tensor, *prepared: Tensor) -> Tensor:
        return self._logits(self.refiner.refine(measurements, *prepared))

    def training_outputs(self, measurements: Tensor, *prepared: Tensor) -> list[Tensor]:
        """The logits and the picture, whose error teaches far more than a label does."""
        pictures = self.refiner.refine(measurements, *prepared)
        return [self._logits(pictures), self.refiner.linear.enlarge(pictures)]

    def _logits(self, pictures: Tensor) -> Tensor:
        brightness = brightness_of(pictures.flatten(1))
        logits: Tensor = self.judge((pictures / brightness[:, None] - 0.8)[:, None])
        return logits * torch.sigmoid(6 * (brightness / self._dark).log())
