"""Video files, through OpenCV."""

import os
from pathlib import Path
from types import ModuleType

import numpy as np

from spc_hw.arrays import Floats, Shape
from spc_hw.errors import SpcError, require_extra
from spc_hw.pictures import to_eight_bit, to_unit_range
from spc_hw.resizing import crop_and_resize

CODECS = {".avi": "MJPG", ".mkv": "mp4v", ".mov": "mp4v", ".mp4": "mp4v"}
VIDEO_ENDINGS = frozenset({*CODECS, ".m4v", ".mpeg", ".mpg", ".webm", ".wmv"})
_LEAST_SIDE = 256  # codecs and players blur smaller pictures


def _opencv() -> ModuleType:
    require_extra("view", "Video", "cv2")
    for name, quiet in (("OPENCV_LOG_LEVEL", "OFF"), ("OPENCV_FFMPEG_LOGLEVEL", "-8")):
        os.environ.setdefault(name, quiet)  # what fails is reported once, here
    try:
        import cv2
    except ImportError as error:
        raise SpcError(
            f"OpenCV is installed but does not load ({error}). "
            "On Debian or Ubuntu, install libgl1 and libglib2.0-0."
        ) from error
    return cv2


class VideoReader:
    """A video's frames as grey pictures. Reading them in order is fast."""

    def __init__(self, path: Path) -> None:
        self._cv2 = _opencv()
        self._path = path
        self._video = self._cv2.VideoCapture(str(path.resolve()))
        # The count in the header is only an estimate.
        self.count = 0
        while self._video.grab():
            self.count += 1
        if not self.count:
            raise SpcError(f"Cannot read any frame of the video {path}.")
        self._next = self.count

    def read(self, index: int, shape: Shape) -> Floats:
        if index < self._next:
            self._video.open(str(self._path.resolve()))
            self._next = 0
        for _ in range(index - self._next):
            self._video.grab()
        found, colour = self._video.read()
        if not found:
            raise SpcError(f"Cannot read frame {index} of the video {self._path}.")
        self._next = index + 1
        grey = self._cv2.cvtColor(colour, self._cv2.COLOR_BGR2GRAY)
        return crop_and_resize(to_unit_range(grey, str(self._path)), shape)


class VideoWriter:
    """Writes pictures enlarged by an even whole number, as most codecs need even sides."""

    def __init__(self, path: Path, shape: Shape, frame_s: float) -> None:
        self._cv2 = _opencv()
        self._path, self._count = str(path.resolve()), 0
        self._zoom = 2 * -(-_LEAST_SIDE // (2 * max(shape)))
        self._size = (shape[1] * self._zoom, shape[0] * self._zoom)
        codec = self._cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
        rate = max(round(1 / frame_s, 1), 0.1)
        self._video = self._cv2.VideoWriter(self._path, codec, rate, self._size)
        if not self._video.isOpened():
            raise SpcError(f"OpenCV cannot write a {path.suffix} video here. Try .avi or .npy.")

    def write(self, picture: Floats) -> None:
        grey = to_eight_bit(picture).repeat(self._zoom, 0).repeat(self._zoom, 1)
        self._video.write(self._cv2.cvtColor(grey, self._cv2.COLOR_GRAY2BGR))
        self._count += 1

    def write_notice(self, text: str) -> None:
        """A red card in place of a picture, which keeps the timing."""
        card = np.full((*self._size[::-1], 3), (30, 30, 110), np.uint8)
        font = self._cv2.FONT_HERSHEY_SIMPLEX
        self._cv2.putText(card, text, (8, self._size[1] // 2), font, 0.6, (255, 255, 255))
        self._video.write(card)
        self._count += 1

    def close(self) -> None:
        """OpenCV does not report a write that failed, so the frames are counted afterwards."""
        self._video.release()
        cv2 = self._cv2
        undecoded = cv2.VideoCapture(self._path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        found = sum(iter(undecoded.grab, False))
        undecoded.release()
        if found < self._count:
            raise OSError(f"only {found} of {self._count} frames were saved")
