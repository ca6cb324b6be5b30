"""What a view is told about a run."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Protocol

from spc_hw.arrays import Floats
from spc_hw.frames import ADVICE, Frame, Status
from spc_hw.live.tape import Tape
from spc_hw.metrics import probabilities, psnr_db


@dataclass(frozen=True)
class Snapshot:
    counts: Counter[Status] = field(default_factory=Counter)
    skipped: int = 0
    """Frames that the view did not show. They are recorded and written all the same."""
    frames_per_s: float = 0.0
    recorded: int | None = None
    frame: Frame | None = None
    result: Floats | None = None
    """The picture or the logits of `frame`, which are all NaN if the frame is bad."""
    class_names: list[str] | None = None
    paired: bool = True
    """Whether the masks come in pairs."""
    range_v: tuple[float, float] | None = None
    """Where the detector saturates."""
    latency_s: float | None = None
    """From the frame's last sample being read to its result."""
    tape: Tape | None = None

    @property
    def picture(self) -> Floats | None:
        return None if self.class_names else self.result

    def likeliest(self, count: int) -> list[tuple[str, float]]:
        """A classifier's first classes with their probabilities. A bad frame has none."""
        if not (self.class_names and self.frame and self.frame.good) or self.result is None:
            return []
        ranked = zip(self.class_names, probabilities(self.result).tolist(), strict=True)
        return sorted(ranked, key=lambda entry: -entry[1])[:count]

    @property
    def bad(self) -> int:
        return self.counts.total() - self.counts[Status.GOOD]

    @property
    def psnr_db(self) -> float | None:
        """Against the true scene, where that is known."""
        frame = self.frame
        if frame is None or not frame.good or frame.truth is None or self.picture is None:
            return None
        return float(psnr_db(self.picture, frame.truth))

    def figures(self, showing: bool = True) -> list[str]:
        """The numbers for a view. One that is `showing` no pictures skips none."""
        parts = [f"{self.counts.total()} frames", f"{self.frames_per_s:.1f} fps", f"{self.bad} bad"]
        if showing:
            parts.append(f"{self.skipped} skipped")
        return parts if self.recorded is None else [*parts, f"{self.recorded} recorded"]

    def lines(self, showing: bool) -> list[str]:
        """The status as text, and for a bad frame a second line."""
        figures = self.figures(showing)
        if (psnr_db := self.psnr_db) is not None:
            figures.append(f"{psnr_db:.1f} dB")
        if self.frame and self.frame.good and self.frame.error is not None:
            figures.append(f"rig error {self.frame.error:.1%}")
        figures += [f"{n} {status}" for status, n in self.counts.items() if status in ADVICE]
        figures += [f"{name} {chance:.0%}" for name, chance in self.likeliest(1)]
        bad = [self.frame.status] if self.frame and not self.frame.good else []
        return [", ".join(figures), *(f"{status}: {ADVICE[status]}" for status in bad)]


class View(Protocol):
    interval_s: float
    """How often it wants to be shown something."""

    def show(self, snapshot: Snapshot) -> bool:
        """Draw. Return False to stop the run."""

    def close(self) -> None: ...


class RateMeter:
    """Frames per second over the last few changes of a count."""

    def __init__(self) -> None:
        self._marks = deque([(time.monotonic(), 0)], maxlen=40)

    def update(self, count: int) -> float:
        if count != self._marks[-1][1]:
            self._marks.append((time.monotonic(), count))
        (first_s, first), (last_s, last) = self._marks[0], self._marks[-1]
        return (last - first) / (last_s - first_s) if last_s > first_s else 0.0
