"""Frames that have no gap in a sampled trigger line to mark them, and so are found by counting.

The count starts with the DMD. Each frame's end is checked, and after a bad frame the count is
worthless, so the devices are started again.
"""

import time

import numpy as np

from spc_hw.arrays import Array
from spc_hw.devices import BLANKS, DetectorSettings, Mark, Readings, Samples, Sampling, Timing
from spc_hw.errors import DeviceError
from spc_hw.frames import Frame, Status

TRIGGER_WAIT_S = 2.0


def blanks_agree(readings_v: Array, sampling: Sampling) -> bool:
    """Whether the frame ends on its two blanks. A miscount puts a lit mask in place of one."""
    light_v = abs(float(readings_v[:-BLANKS].mean() - readings_v[-1]))
    allowed_v = 0.25 * light_v + 0.002 * (sampling.high_v - sampling.low_v)
    return abs(float(readings_v[-2] - readings_v[-1])) <= allowed_v


class NoTriggerError(DeviceError):
    """The DMD runs, and the detector does not hear of it."""


def no_triggers(silent_s: float, timing: Timing, hint: str = "") -> DeviceError:
    return NoTriggerError(
        f"detector: expected about {silent_s * 1e6 / timing.period_us:.0f} triggers in "
        f"{silent_s:.1f} s, saw 0. Check that the DMD has power, and the cable from its trigger "
        f"output{hint}."
    )


class ClockedFramer:
    """For a detector that takes one reading for each trigger, and perhaps one in the gap."""

    in_step_by_itself = False

    def __init__(
        self, masks: int, timing: Timing, sampling: Sampling, settings: DetectorSettings
    ) -> None:
        self._timing, self._sampling, self._settings = timing, sampling, settings
        self._frame_s = timing.frame_s(masks)
        self._expected = np.array([Mark.TRIGGER] * masks + [Mark.GAP] * bool(timing.gap_us))
        self._signal_v, self._marks = np.empty(0, np.float32), np.empty(0, np.uint8)
        self._index = self._end = 0
        self._heard_at = time.monotonic()

    def feed(self, run: Samples | Readings) -> list[Frame]:
        assert isinstance(run, Readings)
        if run.first != self._end:
            return [Frame(self._index, self._index * self._frame_s, Status.OVERRUN)]
        silent_s = time.monotonic() - self._heard_at
        if len(run.signal_v):
            self._heard_at += silent_s
        elif silent_s > TRIGGER_WAIT_S + 20e-6 * self._timing.period_us:
            raise no_triggers(silent_s, self._timing)
        self._end += len(run.signal_v)
        self._signal_v = np.append(self._signal_v, run.signal_v.astype(np.float32))
        self._marks = np.append(self._marks, run.marks)

        frames = []
        size = len(self._expected)
        while len(self._marks) >= size:
            frames.append(self._frame(self._signal_v[:size], self._marks[:size]))
            self._signal_v, self._marks = self._signal_v[size:], self._marks[size:]
            self._index += 1
        return frames

    def _frame(self, signal_v: Array, marks: Array) -> Frame:
        time_s, gap = self._index * self._frame_s, bool(self._timing.gap_us)
        if (marks != self._expected).any() or not (gap or blanks_agree(signal_v, self._sampling)):
            return Frame(self._index, time_s, Status.SYNC)
        in_range = self._settings.within_range(signal_v, self._sampling)
        status = Status.GOOD if in_range else Status.SATURATED
        readings_v = signal_v[: -1 if gap else -BLANKS]
        return Frame(self._index, time_s, status, readings_v, float(signal_v[-1]))
