"""What the simulated camera looks at."""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from spc_hw.archives import open_npy
from spc_hw.arrays import Array, Floats, Shape
from spc_hw.depth import files_gain, stack_gain
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.patterns import PatternSet
from spc_hw.pictures import count_pages, find_pictures, read_picture, to_unit_range
from spc_hw.resizing import crop_and_resize
from spc_hw.sim.drawings import Landscape, Objects
from spc_hw.sim.settings import SimulatorSettings
from spc_hw.video import VIDEO_ENDINGS, VideoReader


@runtime_checkable
class Scene(Protocol):
    @property
    def length(self) -> int | None:
        """The number of frames after which it repeats, if it is a series of pictures."""

    @property
    def moving(self) -> bool:
        """Whether it changes during a frame."""

    def at(self, position: float) -> Floats:
        """The scene (H, W) in [0, 1]. Position 2.5 is halfway through frame 2."""


SceneSource = PathLike | Array | Scene


class Series:
    """One picture for each frame, read when it is needed, and from the first again at the end."""

    def __init__(
        self, length: int, read: Callable[[int], Floats], settings: SimulatorSettings
    ) -> None:
        self.length = length
        self.moving = settings.blend or settings.slide_px_per_frame != 0
        self._settings = settings
        self._read = lru_cache(maxsize=4)(read)
        self._read(0)

    def at(self, position: float) -> Floats:
        frame, phase = divmod(position, 1)
        picture = self._read(int(frame) % self.length)
        if self._settings.blend:
            picture = _mix(picture, self._read((int(frame) + 1) % self.length), phase)
        if shift := position * self._settings.slide_px_per_frame:
            whole = math.floor(shift)
            picture = _mix(
                np.roll(picture, whole, 1), np.roll(picture, whole + 1, 1), shift - whole
            )
        return picture


def _mix(first: Floats, second: Floats, share: float) -> Floats:
    return first + np.float32(share) * (second - first)


def open_scene(
    source: SceneSource | None, patterns: PatternSet, settings: SimulatorSettings
) -> Scene:
    """A picture, folder, video, `.npy` file or array on the patterns' grid; or a drawing."""
    shape = patterns.shape
    if source is None:
        return Objects(shape) if patterns.meta.demo_scene == "objects" else Landscape(shape)
    if isinstance(source, Scene):
        return source
    if isinstance(source, np.ndarray):
        return _stack(source, "The scene", shape, settings)

    path = Path(source)
    if path.is_dir():
        return _files([(file, 0) for file in find_pictures(path)[0]], str(path), shape, settings)
    if not path.exists():
        raise SpcError(f"The scene {path} does not exist.")
    if path.suffix.lower() in VIDEO_ENDINGS:
        video = VideoReader(path)
        return Series(video.count, lambda n: video.read(n, shape), settings)
    if path.suffix.lower() == ".npy":
        return _stack(open_npy(path), str(path), shape, settings)
    return _files([(path, page) for page in range(count_pages(path))], str(path), shape, settings)


def _files(
    pages: list[tuple[Path, int]], name: str, shape: Shape, settings: SimulatorSettings
) -> Series:
    gain = files_gain(pages, name)
    return Series(
        len(pages),
        lambda n: gain * crop_and_resize(read_picture(*pages[n], shape), shape),
        settings,
    )


def _stack(stack: Array, name: str, shape: Shape, settings: SimulatorSettings) -> Series:
    if stack.ndim not in (2, 3) or not stack.size:
        raise SpcError(f"{name} must be (rows, columns) or a stack of them, not {stack.shape}.")
    if stack.ndim == 3 and stack.shape[2] in (1, 3, 4) and stack.shape[1:] != shape:
        raise SpcError(
            f"{name} has the shape {stack.shape}, which looks like colour channels. "
            "Make it grey, with the frames along the first axis."
        )
    pictures = stack.reshape(-1, *stack.shape[-2:])
    gain = stack_gain(pictures, name)

    def read(number: int) -> Floats:
        picture = to_unit_range(np.asarray(pictures[number]), f"{name} (frame {number})")
        return gain * crop_and_resize(picture, shape)

    return Series(len(pictures), read, settings)
