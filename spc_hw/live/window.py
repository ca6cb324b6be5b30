"""The OpenCV window. `display.open_view` checks that it can open."""

import textwrap

import cv2
import numpy as np

from spc_hw.arrays import Array, Floats
from spc_hw.frames import ADVICE, Frame
from spc_hw.live.state import Snapshot
from spc_hw.pictures import to_eight_bit

Colour = tuple[int, int, int]
_GROUND, _PANEL, _GRID = (28, 24, 22), (14, 12, 11), (62, 56, 52)
_TEXT, _QUIET = (235, 232, 230), (160, 152, 146)
_MEANS, _READINGS, _ALARM = (90, 200, 255), (230, 170, 70), (90, 90, 255)
_SIDE, _MARGIN, _TRACE_HEIGHT = 384, 20, 130
_WIDTH = 2 * _SIDE + 3 * _MARGIN
_PICTURE_TOP = 76
_TRACE_TOP = _PICTURE_TOP + _SIDE + 38
_HEIGHT = _TRACE_TOP + _TRACE_HEIGHT + _MARGIN
_MOST_CLASSES = 6
_TITLE = "spc-run"
_QUIT_KEYS = (ord("q"), 27)


class WindowView:
    """The picture or class, the true scene when simulated, the readings and the counts."""

    interval_s = 0.01

    def __init__(self) -> None:
        cv2.namedWindow(_TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        cv2.imshow(_TITLE, render(Snapshot()))
        cv2.waitKey(1)
        self._drawn: Frame | None = None

    def show(self, snapshot: Snapshot) -> bool:
        if snapshot.frame is not self._drawn:
            self._drawn = snapshot.frame
            cv2.imshow(_TITLE, render(snapshot))
        if cv2.waitKey(1) in _QUIT_KEYS:
            return False
        try:
            return cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE) != 0
        except cv2.error:  # some toolkits forget a window as soon as it is closed
            return False

    def close(self) -> None:
        cv2.destroyAllWindows()


_BLANK = np.full((_HEIGHT, _WIDTH, 3), _GROUND, np.uint8)


def render(snapshot: Snapshot) -> Array:
    """The window's content, as 8-bit BGR."""
    canvas = _BLANK.copy()
    for column, figure in enumerate(snapshot.figures()):
        alarming = figure.endswith(" bad") and snapshot.bad
        _write(canvas, figure, _MARGIN + 155 * column, 32, _ALARM if alarming else _TEXT, 0.6)
    frame = snapshot.frame
    if frame is None or snapshot.result is None:
        _write(canvas, "Waiting for the first frame", _MARGIN, _PICTURE_TOP + 20, _QUIET)
        return canvas

    left = _MARGIN if frame.truth is not None else (_WIDTH - _SIDE) // 2
    quality = "" if snapshot.psnr_db is None else f"   {snapshot.psnr_db:.1f} dB"
    if frame.error is not None:
        quality += f"   rig error {frame.error:.1%}"
    title = "Class" if snapshot.class_names else "Picture"
    panel = _panel(canvas, title + quality, left, _PICTURE_TOP, _SIDE, _SIDE)
    if classes := snapshot.likeliest(_MOST_CLASSES):
        _draw_classes(panel, classes)
    elif frame.good:
        _draw_picture(panel, snapshot.result)
    else:
        _write(panel, f"Bad frame: {frame.status}", 16, 150, _ALARM, 0.7)
        for row, line in enumerate(textwrap.wrap(ADVICE[frame.status], 40)):
            _write(panel, line, 16, 186 + 22 * row, _TEXT)
    if frame.truth is not None:
        panel = _panel(canvas, "True scene", _SIDE + 2 * _MARGIN, _PICTURE_TOP, _SIDE, _SIDE)
        _draw_picture(panel, frame.truth)

    paired = frame.error is not None and snapshot.paired
    title = "Photodiode: one reading for each mask" + ", and each pair's mean" * paired
    panel = _panel(canvas, title, _MARGIN, _TRACE_TOP, _WIDTH - 2 * _MARGIN, _TRACE_HEIGHT)
    if frame.readings_v is not None:
        _draw_trace(panel, frame.readings_v, paired)
    return canvas


def _write(
    canvas: Array, text: str, left: int, baseline: int, colour: Colour, scale: float = 0.5
) -> None:
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(canvas, text, (left, baseline), font, scale, colour, 1, cv2.LINE_AA)


def _panel(canvas: Array, title: str, left: int, top: int, width: int, height: int) -> Array:
    _write(canvas, title, left, top - 9, _QUIET)
    cv2.rectangle(canvas, (left, top), (left + width - 1, top + height - 1), _PANEL, cv2.FILLED)
    return canvas[top : top + height, left : left + width]


def _draw_picture(panel: Array, picture: Floats) -> None:
    rows, columns = (max(side * _SIDE // max(picture.shape), 1) for side in picture.shape)
    top, left = (_SIDE - rows) // 2, (_SIDE - columns) // 2
    grey = cv2.resize(to_eight_bit(picture), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    panel[top : top + rows, left : left + columns] = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def _draw_classes(panel: Array, classes: list[tuple[str, float]]) -> None:
    width = _SIDE - 2 * _MARGIN
    for rank, (name, chance) in enumerate(classes):
        baseline = 48 + 60 * rank
        colour, bar, scale = (_QUIET, _READINGS, 0.55) if rank else (_TEXT, _MEANS, 0.8)
        _write(panel, f"{chance:.0%}  {name}", _MARGIN, baseline, colour, scale)
        panel[baseline + 12 : baseline + 22, _MARGIN : _MARGIN + width] = _GRID
        panel[baseline + 12 : baseline + 22, _MARGIN : _MARGIN + round(chance * width)] = bar


def _draw_trace(panel: Array, readings_v: Floats, paired: bool) -> None:
    height, width = panel.shape[:2]
    low_v, high_v = float(readings_v.min()), float(readings_v.max())
    for volts, row in ((high_v, 10), (low_v, height - 10)):
        cv2.line(panel, (70, row), (width, row), _GRID)
        _write(panel, f"{volts:.3g} V", 5, row + 4, _QUIET, 0.42)
    rows = height - 10 - (readings_v - low_v) * (height - 20) / max(high_v - low_v, 1e-9)
    points = np.column_stack([np.linspace(72, width - 4, len(rows)), rows])
    lines = [(points, _READINGS)]
    if paired:
        lines.append(((points[::2] + points[1::2]) / 2, _MEANS))
    for line, colour in lines:
        cv2.polylines(panel, [np.rint(line).astype(np.int32)], False, colour, 1, cv2.LINE_AA)
