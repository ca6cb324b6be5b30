"""The three decoders of Jacome et al. Each takes Hᵀy as a picture (batch, 1, H, W)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spc_hw.arrays import Shape
from spc_hw.errors import SpcError

_MOST_CONNECTED_PIXELS = 128 * 128
_UNET_WIDTHS = (16, 32, 64, 128, 256)
# Expansion, channels, repeats and stride, from table 2 of Sandler et al. (2018).
_MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def fully_connected(shape: Shape) -> nn.Module:
    pixels = shape[0] * shape[1]
    if pixels > _MOST_CONNECTED_PIXELS:
        raise SpcError("The paper's fully connected decoder is too large above 128×128 pixels.")
    return nn.Sequential(nn.Flatten(), nn.Linear(pixels, pixels), nn.Unflatten(1, shape))


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _double(inputs: int, outputs: int) -> nn.Module:
    first, second = _convolution(inputs, outputs, 3), _convolution(outputs, outputs, 3)
    return nn.Sequential(*first, nn.ReLU(), *second, nn.ReLU())


class UNet(nn.Module):
    """Five blocks that each halve the resolution, and five that restore it."""

    def __init__(self) -> None:
        super().__init__()
        widths = _UNET_WIDTHS
        self.down = nn.ModuleList(map(_double, (1, *widths), widths))
        self.bottom = _double(widths[-1], widths[-1])
        narrower = (widths[0], *widths[:-1])
        self.up = nn.ModuleList(map(_double, [2 * w for w in widths[::-1]], narrower[::-1]))
        self.write = nn.Conv2d(widths[0], 1, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        skipped = []
        for block in self.down:
            skipped.append(block(pictures))
            pictures = functional.max_pool2d(skipped[-1], 2, ceil_mode=True)
        pictures = self.bottom(pictures)
        for block, skip in zip(self.up, skipped[::-1], strict=True):
            pictures = block(torch.cat([functional.interpolate(pictures, skip.shape[2:]), skip], 1))
        scenes: Tensor = self.write(pictures)
        return scenes


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        expand = [*_convolution(inputs, wide, 1), nn.ReLU6()] if expansion > 1 else []
        spatial = _convolution(wide, wide, 3, stride, groups=wide)
        self.layers = nn.Sequential(*expand, *spatial, nn.ReLU6(), *_convolution(wide, outputs, 1))
        self._residual = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = self.layers(features)
        return features + changed if self._residual else changed


def mobilenet_v2(classes: int) -> nn.Module:
    layers, width = [*_convolution(1, 32, 3, 2), nn.ReLU6()], 32
    for expansion, outputs, repeats, stride in _MOBILENET_STAGES:
        for repeat in range(repeats):
            layers.append(_InvertedResidual(width, outputs, expansion, 1 if repeat else stride))
            width = outputs
    head = [*_convolution(width, 1280, 1), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, *head, nn.Linear(1280, classes))
