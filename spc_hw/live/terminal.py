"""The view for a terminal, when there is no display."""

from rich.color import Color
from rich.console import Group
from rich.live import Live
from rich.style import Style
from rich.text import Text

from spc_hw.arrays import Floats
from spc_hw.live.state import Snapshot
from spc_hw.pictures import to_eight_bit
from spc_hw.progress import console
from spc_hw.resizing import crop_and_resize

_MOST_PIXELS = 32
_MOST_CLASSES = 5


class TerminalView:
    """A live status, with a small picture or class bars."""

    interval_s = 0.2

    def __init__(self, picture: bool = True) -> None:
        self._showing = picture
        self._picture = picture and console.screen.color_system in ("256", "truecolor")
        self._live = Live(console=console.screen, auto_refresh=False, transient=True)
        self._live.start()

    def show(self, snapshot: Snapshot) -> bool:
        frame, (status, *trouble) = snapshot.frame, snapshot.lines(self._showing)
        lines = [Text(status), *(Text(line, "red") for line in trouble)]
        if self._picture and frame and frame.good and snapshot.picture is not None:
            lines.append(_in_half_blocks(snapshot.picture))
        for name, chance in snapshot.likeliest(_MOST_CLASSES if self._showing else 0):
            lines.append(Text(f"{chance:4.0%} {'█' * round(20 * chance):20} {name}"))
        self._live.update(Group(*lines), refresh=True)
        return True

    def close(self) -> None:
        self._live.stop()


def _in_half_blocks(picture: Floats) -> Text:
    """Two pixels to a character."""
    rows, columns = (max(side * _MOST_PIXELS // max(picture.shape), 2) for side in picture.shape)
    greys = to_eight_bit(crop_and_resize(picture, (rows - rows % 2, columns))).tolist()
    text = Text()
    for upper, lower in zip(greys[::2], greys[1::2], strict=True):
        for pair in zip(upper, lower, strict=True):
            ink, paper = (Color.from_rgb(grey, grey, grey) for grey in pair)
            text.append("▀", Style(color=ink, bgcolor=paper))
        text.append("\n")
    return text
