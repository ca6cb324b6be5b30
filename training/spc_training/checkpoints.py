"""The state of an unfinished run, as an `.npz` of tensors with a JSON header. No pickle."""

import io
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spc_hw.archives import DAMAGE
from spc_hw.errors import SpcError
from spc_hw.files import whole_file

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: dict[str, Any]
    """The settings and the data, which a run must share with the one that it continues."""
    overwrite: bool = False
    """Whether to start afresh, and not to stop, on finding the checkpoint of another run."""

    def save(self, position: dict[str, Any], parts: dict[str, Tensors]) -> None:
        arrays: dict[str, Any] = {
            f"{part}:{name}": tensor.cpu().numpy()
            for part, tensors in parts.items()
            for name, tensor in tensors.items()
        }
        with whole_file(self.path) as partial, partial.open("wb") as file:
            np.savez(file, header=json.dumps({"run": self.run, "position": position}), **arrays)

    def parse(self, content: bytes) -> tuple[dict[str, Any], dict[str, Tensors]]:
        """What `save` was given, from the content of its file."""
        parts: dict[str, Tensors] = defaultdict(dict)
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
                header = json.loads(archive["header"].item())
                saved, position = header["run"], header["position"]
                for key in set(archive) - {"header"}:
                    part, name = key.split(":", 1)
                    parts[part][name] = torch.from_numpy(archive[key])
        except (*DAMAGE, KeyError) as error:
            raise self._unusable(f"is damaged ({error})") from error
        if changed := [name for name, value in self.run.items() if saved.get(name) != value]:
            was = ", ".join(f"{name} = {saved.get(name)}" for name in changed)
            raise self._unusable(f"is from an unfinished run with {was}")
        return position, parts

    def _unusable(self, reason: str) -> SpcError:
        return SpcError(f"{self.path} {reason}. To start afresh, pass --overwrite.")


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    states = optimiser.state_dict()["state"]
    return {f"{n}.{name}": value for n, state in states.items() for name, value in state.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    states: dict[int, Tensors] = defaultdict(dict)
    for key, tensor in tensors.items():
        number, name = key.split(".")
        parameter = parameters[int(number)]
        if tensor.shape == parameter.shape:  # fused steps need the parameter's memory layout
            tensor = torch.empty_like(parameter).copy_(tensor)
        states[int(number)][name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(states)})
