"""What the trainer needs of a decoder, and two ways to make one of any module."""

import torch
from torch import Tensor, nn

from spc_hw.arrays import Shape


class Network(nn.Module):
    """`forward(measurements, *prepare(patterns))` gives scenes (batch, H, W) or logits."""

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        """What follows from the patterns (count, pixels) alone. It is constant once exported."""
        return []

    def kernels(self) -> list[Tensor]:
        """The weights of the hidden layers, which the default recipe gives to Muon."""
        return hidden_weights(self)

    def training_outputs(self, measurements: Tensor, *prepared: Tensor) -> list[Tensor]:
        """The results, and after a classifier's logits perhaps a picture to learn from as well."""
        return [self(measurements, *prepared)]


class Direct(Network):
    """A module that takes the measurements (batch, count) as they are."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, measurements: Tensor) -> Tensor:
        results: Tensor = self.module(measurements)
        return results


class BackProjected(Network):
    """A module that takes Hᵀy as pictures (batch, 1, H, W), scaled to about the scenes' level."""

    def __init__(self, module: nn.Module, shape: Shape) -> None:
        super().__init__()
        self.module, self._shape = module, shape

    def prepare(self, patterns: Tensor) -> list[Tensor]:
        return [patterns / patterns.numel() ** 0.5]

    def forward(self, measurements: Tensor, transpose: Tensor) -> Tensor:
        results: Tensor = self.module(exact(measurements, transpose).reshape(-1, 1, *self._shape))
        return results.squeeze(1) if results.ndim == 4 else results


class BoundDecoder(nn.Module):
    """A network with one set of patterns: measurements in, results out."""

    def __init__(self, network: Network, prepared: list[Tensor]) -> None:
        super().__init__()
        self.network = network
        for number, tensor in enumerate(prepared):
            self.register_buffer(f"prepared{number}", tensor)

    def forward(self, measurements: Tensor) -> Tensor:
        results: Tensor = self.network(measurements, *self.buffers(recurse=False))
        return results


class Mixer(nn.Module):
    """Updates each place's features (batch, channels, rows, columns) from its neighbours'."""

    def __init__(self, channels: int, bias: bool = True) -> None:
        super().__init__()
        self.look_around = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=bias)
        self.widen = nn.Conv2d(channels, 2 * channels, 1, bias=bias)
        self.narrow = nn.Conv2d(2 * channels, channels, 1, bias=bias)

    def forward(self, features: Tensor, gate: Tensor | None = None) -> Tensor:
        wide = self.widen(features + self.look_around(features)).relu_()
        change: Tensor = self.narrow(wide if gate is None else wide * gate)
        return features + change


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def hidden_weights(module: nn.Module) -> list[Tensor]:
    """Those of the linear and convolutional layers that are neither last nor narrow."""
    layers = [m for m in module.modules() if isinstance(m, nn.Conv2d | nn.Linear)]
    return [layer.weight for layer in layers[:-1] if min(layer.weight.shape[:2]) >= 16]


def exact(first: Tensor, second: Tensor) -> Tensor:
    """A matrix product in float32, even in a bfloat16 run: measurements need more than 8 bits."""
    device = "cuda" if first.is_cuda else "cpu"
    if not torch.is_autocast_enabled(device):
        return first @ second
    with torch.autocast(device, enabled=False):
        return first.float() @ second


def brightness_of(scenes: Tensor) -> Tensor:
    """The rms level (batch, 1) of scenes (batch, pixels), which is never quite zero."""
    # A floor and not a small addend, which the ONNX exporter would drop as if it were 0.
    return scenes.square().mean(1, keepdim=True).clamp(min=1e-12).sqrt()
