"""Choosing between the window, the terminal and a log."""

import os
import subprocess
import sys

from spc_hw.errors import SpcError, require_extra
from spc_hw.live.state import Snapshot, View
from spc_hw.progress import console

_TRIAL = "import cv2, sys; cv2.namedWindow('spc-run'); print('open', flush=True); sys.stdin.read()"


class LogView:
    """One line a second."""

    interval_s = 1.0

    def show(self, snapshot: Snapshot) -> bool:
        console.print(" ".join(snapshot.lines(showing=False)))
        return True

    def close(self) -> None:
        """There is nothing to put away."""


def text_view(picture: bool) -> View:
    if not console.is_terminal:
        return LogView()
    from spc_hw.live.terminal import TerminalView

    return TerminalView(picture)


def open_view() -> View:
    """The window if it can open, and else the terminal, with one line that says why."""
    try:
        return _open_window()
    except SpcError as problem:
        console.print(f"{problem}. Showing the status here.")
        return text_view(picture=True)


def _open_window() -> View:
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise SpcError("There is no display")
    require_extra("view", "The window", "cv2")
    # When the display does not answer, OpenCV aborts the whole process, so another tries first.
    # It stays until our window is up, because a bare X server resets when its last client leaves.
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-c", _TRIAL]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as trial:
        if trial.stdout is None or not trial.stdout.readline():
            raise SpcError("OpenCV cannot open a window on this display")
        from spc_hw.live.window import WindowView

        return WindowView()
