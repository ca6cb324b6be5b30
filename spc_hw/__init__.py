"""A single-pixel camera controller. docs/python.md shows how these fit together."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spc_hw.calibration import Calibration, load_calibration
    from spc_hw.classical import make_patterns
    from spc_hw.decoding import Decoder, load_decoder
    from spc_hw.errors import DeviceError, SpcError
    from spc_hw.frames import Frame, Status
    from spc_hw.live.run import run
    from spc_hw.metrics import probabilities, psnr_db, ssim
    from spc_hw.patterns import PatternSet, load_patterns
    from spc_hw.recording import Recorder, Recording
    from spc_hw.replay import decode_recording
    from spc_hw.rig import Rig, open_rig
    from spc_hw.scoring import evaluate, mean_psnr_db

__all__ = [
    "Calibration",
    "Decoder",
    "DeviceError",
    "Frame",
    "PatternSet",
    "Recorder",
    "Recording",
    "Rig",
    "SpcError",
    "Status",
    "decode_recording",
    "evaluate",
    "load_calibration",
    "load_decoder",
    "load_patterns",
    "make_patterns",
    "mean_psnr_db",
    "open_rig",
    "probabilities",
    "psnr_db",
    "run",
    "ssim",
]
_HOMES = {
    "calibration": ("Calibration", "load_calibration"),
    "classical": ("make_patterns",),
    "decoding": ("Decoder", "load_decoder"),
    "errors": ("DeviceError", "SpcError"),
    "frames": ("Frame", "Status"),
    "live.run": ("run",),
    "metrics": ("probabilities", "psnr_db", "ssim"),
    "patterns": ("PatternSet", "load_patterns"),
    "recording": ("Recorder", "Recording"),
    "replay": ("decode_recording",),
    "rig": ("Rig", "open_rig"),
    "scoring": ("evaluate", "mean_psnr_db"),
}


def __getattr__(name: str) -> object:
    """Each name is imported when it is first used, so that a command loads only what it needs."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"spc_hw.{home}"), name)
    if find_spec(f"spc_hw.{name}"):
        return import_module(f"spc_hw.{name}")
    raise AttributeError(f"module 'spc_hw' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
