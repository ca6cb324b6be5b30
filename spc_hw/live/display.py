"""Choosing between the window and the terminal."""

import os
import subprocess
import sys

from spc_hw.errors import SpcError, require_extra
from spc_hw.live.state import View
from spc_hw.live.terminal import TerminalView
from spc_hw.progress import console


def window_problem() -> str | None:
    """Why no window can open, or None if one can."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        return "There is no display"
    try:
        require_extra("view", "The window", "cv2")
    except SpcError as error:
        return str(error)
    # When the display does not answer, OpenCV aborts the whole process. So try in another.
    trial = [sys.executable, "-P", "-c", "import cv2; cv2.namedWindow('spc-run')"]
    if subprocess.run(trial, capture_output=True).returncode:
        return "OpenCV cannot open a window on this display"
    return None


def open_view() -> View:
    """The window if it can open, and else the terminal, with one line that says why."""
    if problem := window_problem():
        console.print(f"{problem}. Showing the status here.")
        return TerminalView()
    from spc_hw.live.window import WindowView

    return WindowView()
