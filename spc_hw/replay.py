"""Decoding a recording."""

from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from spc_hw.calibration import Calibration, load_calibration
from spc_hw.decoding import Decoder, decode_frames, load_decoder
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Status
from spc_hw.measuring import check_tuning
from spc_hw.outputs import Output
from spc_hw.patterns import PatternSet, load_patterns
from spc_hw.progress import progress
from spc_hw.recording import Recording

_BATCH = 64


def decode_recording(
    recording: Recording,
    out: PathLike,
    *,
    patterns: PathLike | PatternSet | None = None,
    method: str | None = None,
    noise: float | None = None,
    load: Callable[[PatternSet], Decoder] | None = None,
    calibration: PathLike | Calibration | None = None,
    max_error: float | None = None,
    overwrite: bool = False,
) -> Counter[Status]:
    """Write every frame to `out`, and return how many had each status.

    `patterns` may name a file with the same patterns and another decoder. `method` and `noise` are
    as for `load_decoder`, whose place `load` takes. `calibration` replaces that of the run.
    """
    chosen = load_patterns(recording.patterns if patterns is None else patterns)
    recording.check_patterns(chosen)
    applied = recording.calibration if calibration is None else load_calibration(calibration)
    total = recording.counts().total()
    if not total:
        raise SpcError(f"{recording.path} holds no frames: the run was {recording.outcome} first.")
    sized = chosen.covering(recording.patterns.shape)
    decoder = load(sized) if load else load_decoder(sized, method, noise=noise)
    if not decoder.own_scale:
        check_tuning(decoder.patterns, applied)
    output = Output(Path(out), decoder.output_shape, recording.frame_s, total, decoder.class_names)
    output.check(overwrite)
    if output.path.exists() and output.path.samefile(recording.path):
        raise SpcError(f"{out} is the recording itself. Choose another name.")

    counts: Counter[Status] = Counter()
    frames = islice(recording.frames(max_error, applied), total)  # a live one may grow meanwhile
    with output.open() as write, progress("Decoding") as report:
        while batch := list(islice(frames, _BATCH)):
            for frame, result in zip(batch, decode_frames(decoder, batch), strict=True):
                write(frame, result)
            counts.update(frame.status for frame in batch)
            report(counts.total() / total, "")
    return counts
