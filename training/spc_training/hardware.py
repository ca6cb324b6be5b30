"""Where training runs: the processor, its fast precision, and the other ranks of a `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from spc_hw.errors import SpcError
from spc_training.settings import TrainingSettings


class Hardware:
    def __init__(self, settings: TrainingSettings) -> None:
        present = torch.cuda.is_available()
        if settings.accelerator == "cuda" and not present:
            raise SpcError("torch finds no CUDA device. Check its driver, and that torch has CUDA.")
        self.device = torch.device("cpu")
        if present and settings.accelerator != "cpu":
            number = int(os.environ.get("LOCAL_RANK", 0))
            if number >= torch.cuda.device_count():
                raise SpcError("There are more ranks than GPUs. Lower --nproc-per-node.")
            self.device = torch.device("cuda", number)
        auto = settings.precision == "auto"
        self.bfloat16 = self._has_fast_bfloat16() if auto else settings.precision == "bfloat16"
        self.rank = int(os.environ.get("RANK", 0))
        self.ranks = int(os.environ.get("WORLD_SIZE", 1))

    def _has_fast_bfloat16(self) -> bool:
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        features = torch.cpu.get_capabilities()
        return bool(features.get("amx_bf16") or features.get("avx512_bf16"))

    @contextmanager
    def use(self) -> Iterator[None]:
        """Join the other ranks, and leave torch's random state as it was found."""
        cuda = self.device.type == "cuda"
        if cuda:
            torch.cuda.set_device(self.device)
        joining = self.ranks > 1 and not distributed.is_initialized()
        if joining:
            distributed.init_process_group("nccl" if cuda else "gloo")
        try:
            with torch.random.fork_rng([self.device] if cuda else []):
                yield
        finally:
            if joining:
                distributed.destroy_process_group()

    def seed(self, seed: int) -> None:
        """As `torch.manual_seed`, but quick enough for every step."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def parallel(self, module: nn.Module) -> nn.Module:
        """`module`, starting from the first rank's state, with gradients averaged over ranks."""
        if self.ranks == 1:
            return module
        for buffer in module.buffers():
            shared = buffer.contiguous()
            distributed.broadcast(shared, 0)
            buffer.copy_(shared)
        # The patterns take no part in the steps in which they rest.
        return DistributedDataParallel(module, broadcast_buffers=False, find_unused_parameters=True)

    def largest(self, *values: float) -> list[float]:
        """The largest of each value over the ranks, so that all take the same decisions."""
        if self.ranks == 1:
            return list(values)
        agreed = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(agreed, distributed.ReduceOp.MAX)
        return agreed.tolist()

    def from_first(self, content: bytes) -> bytes:
        """The first rank's bytes. The machines need share no disk."""
        (size,) = self.largest(0 if self.rank else len(content))
        if self.ranks == 1 or not size:
            return b"" if self.rank else content
        shared = torch.frombuffer(bytearray(int(size) if self.rank else content), dtype=torch.uint8)
        shared = shared.to(self.device)
        distributed.broadcast(shared, 0)
        return shared.cpu().numpy().tobytes()
