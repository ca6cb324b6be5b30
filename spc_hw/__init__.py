"""A single-pixel camera controller. docs/python.md shows how these fit together."""

from spc_hw.calibration import Calibration, load_calibration
from spc_hw.classical import make_patterns
from spc_hw.decoding import Decoder, load_decoder
from spc_hw.errors import DeviceError, SpcError
from spc_hw.frames import Frame, Status
from spc_hw.live.run import run
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.recording import Recorder, Recording
from spc_hw.replay import decode_recording
from spc_hw.rig import Rig, open_rig
from spc_hw.scoring import evaluate, mean_psnr_db, probabilities, psnr_db, ssim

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
