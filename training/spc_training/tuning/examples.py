"""Real measurements of known scenes. This file does not import torch."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from spc_hw.arrays import Array, Floats
from spc_hw.calibration import Calibration
from spc_hw.devices import Screen
from spc_hw.errors import SpcError
from spc_hw.frames import ADVICE, Frame
from spc_hw.patterns import PatternSet
from spc_hw.placement import Masks, Placement
from spc_hw.progress import console, track
from spc_hw.recording import Recording
from spc_hw.rig import Rig

FEWEST = 20
_DITHER_SIDE = 4


@dataclass(frozen=True)
class Examples:
    measurements: Floats
    scenes: Floats | None
    classes: Array | None
    """For a classifier, by name or by number."""
    groups: Array
    """Frames of one scene share a number, so that they are never on both sides of a split."""
    calibration: Calibration | None


def from_rig(rig: Rig, scenes: Floats, classes: Array | None = None) -> Examples:
    """Show each scene × each mask on the DMD, while the camera looks at a white card.

    A cell's grey level is the share of it that is on, so the scenes are rounded to those levels.
    Ctrl-C skips the scenes that are left.
    """
    masks, placement = rig.masks, rig.settings.placement
    side = _dither_side(masks.cell_mirrors)
    shown = (np.rint(scenes * side**2) / side**2).astype(np.float32)
    if not isinstance(rig.dmd, Screen):
        upload_s = rig.dmd.upload_s(_times_scene(masks, shown[0], placement, side))
        if (minutes := len(shown) * (upload_s + 2 * rig.frame_s) / 60) > 1:
            console.print(f"On a real rig, {len(shown)} --scenes take about {minutes:.0f} min.")
    frames = []
    with suppress(KeyboardInterrupt):
        for scene in track(list(shown), "Showing scenes"):
            rig.upload(_times_scene(masks, scene, placement, side))
            tries = [rig.meter.measure(frame) for frame in rig.frames(2, raw=True)]
            frames.append(next((frame for frame in tries if frame.good), tries[0]))
    if len(frames) < min(FEWEST, len(shown)):
        raise SpcError(f"Stopped after {len(frames)} scenes, and fine-tuning needs {FEWEST}.")
    groups = np.arange(len(frames))
    return _good(
        frames, rig.patterns, shown, classes, groups, rig.meter.fixed_scale, rig.calibration
    )


def _dither_side(cell_mirrors: int) -> int:
    """Into how many parts to cut each side of a cell: a divisor of it, near to the wanted one."""
    sides = [side for side in range(3, cell_mirrors + 1) if cell_mirrors % side == 0]
    if not sides:
        raise SpcError("Showing grey scenes needs cells of 3 mirrors or more. Use a recording.")
    return min(sides, key=lambda side: abs(side - _DITHER_SIDE - 0.1))


def _times_scene(masks: Masks, scene: Floats, placement: Placement, side: int) -> Masks:
    thresholds = (np.arange(side**2).reshape(side, side) + 0.5) / side**2
    lit = placement.orient(scene)[:, None, :, None] > thresholds[:, None, :]
    cells = np.asarray(masks.cells)[:, :, None, :, None] & lit
    fine = cells.reshape(len(masks), *(side * length for length in masks.cells.shape[1:]))
    return replace(masks, cells=fine, cell_mirrors=masks.cell_mirrors // side)


def from_recording(
    recording: Recording,
    scenes: Floats | None,
    classes: Array | None = None,
    calibration: Calibration | None = None,
) -> Examples:
    """`scenes` or `classes` say what each frame saw, in order, bad frames included."""
    applied = calibration or recording.calibration
    meter = recording.meter(None, applied)
    frames = list(recording.measured(meter))
    known = classes if scenes is None else scenes
    if known is None or len(known) != len(frames):
        count = 0 if known is None else len(known)
        raise SpcError(
            f"{recording.path} has {len(frames)} frames, and there are {count} pictures or labels. "
            "Give one for each frame, in order."
        )
    groups = np.arange(len(frames))
    if scenes is not None:
        groups = np.array([zlib.crc32(scene.tobytes()) for scene in scenes])
    return _good(frames, recording.patterns, scenes, classes, groups, meter.fixed_scale, applied)


def _good(
    frames: Sequence[Frame],
    patterns: PatternSet,
    scenes: Floats | None,
    classes: Array | None,
    groups: Array,
    fixed_scale: bool,
    calibration: Calibration | None,
) -> Examples:
    good = np.array([frame.good for frame in frames], bool)
    if not good.all():
        status = frames[int(good.argmin())].status
        console.print(f"Left out {(~good).sum()} bad frames, such as {status}: {ADVICE[status]}")
    if len(set(groups[good])) < FEWEST:
        raise SpcError(f"Fine-tuning needs good frames of at least {FEWEST} different scenes.")
    measurements = np.array([frame.measurements for frame in frames if frame.good], np.float32)
    scenes = None if scenes is None else scenes[: len(good)][good]
    if scenes is not None and not fixed_scale:  # automatic exposure leaves each frame's scale open
        ideal = patterns.measure(scenes)
        measurements *= np.sqrt((ideal**2).sum(1) / (measurements**2).sum(1))[:, None]
    return Examples(
        measurements,
        scenes,
        None if classes is None else classes[: len(good)][good],
        groups[good],
        calibration,
    )
