"""Moving scenes that need no files, for when the user names none."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from spc_hw.arrays import Array, Floats, Shape

_DETAIL = 256
Outline = list[tuple[float, float]]


def suitable_drawing(scenes: Array) -> str:
    """Which drawing is more like these scenes: `objects` if their rim is dark, or `landscape`."""
    rim = (scenes[:, [0, -1]].mean() + scenes[:, :, [0, -1]].mean()) / 2
    return "objects" if rim < 0.5 * scenes.mean() else "landscape"


def _look(canvas: Image.Image, left: float, top: float, side: float, shape: Shape) -> Floats:
    """The part of a square of `canvas` that has the proportions of `shape`, as a scene."""
    height, width = (side * length / max(shape) for length in shape)
    left, top = left + (side - width) / 2, top + (side - height) / 2
    box = (left, top, left + width, top + height)
    return np.asarray(canvas.resize(shape[::-1], Image.Resampling.HAMMING, box)).clip(0, 1)


def _finish(canvas: Image.Image) -> Image.Image:
    return Image.fromarray(np.asarray(canvas, np.float32) / 255)


def _scaled(outline: Outline) -> Outline:
    return [(x * _DETAIL, y * _DETAIL) for x, y in outline]


class Landscape:
    """A slow pan to and fro across hills, a house, trees and a boat."""

    length = None
    moving = True

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        sky = np.linspace(120, 260, _DETAIL).clip(0, 255).astype(np.uint8)
        canvas = Image.fromarray(np.tile(sky[:, None], 3 * _DETAIL))
        draw = ImageDraw.Draw(canvas)
        draw.ellipse(_scaled([(0.66, 0.07), (0.88, 0.29)]), fill=255)
        draw.ellipse(_scaled([(1.55, 0.12), (2.05, 0.25)]), fill=235)
        for height, swell, waves, grey in ((0.5, 0.11, 4.3, 125), (0.72, 0.05, 2.9, 80)):
            ridge = [(x, height + swell * math.sin(waves * x)) for x in np.linspace(0, 3, 90)]
            draw.polygon(_scaled([*ridge, (3, 1), (0, 1)]), fill=grey)
        parts: list[tuple[Outline, int]] = [
            ([(0.15, 0.52), (0.59, 0.52), (0.59, 0.88), (0.15, 0.88)], 240),
            ([(0.07, 0.53), (0.37, 0.24), (0.67, 0.53)], 25),
            ([(0.3, 0.65), (0.44, 0.65), (0.44, 0.88), (0.3, 0.88)], 35),
            ([(0.92, 0.86), (1.1, 0.25), (1.28, 0.86)], 20),
            ([(1.24, 0.9), (1.37, 0.48), (1.5, 0.9)], 35),
            ([(1.55, 1), (1.85, 0.7), (3, 0.7), (3, 1)], 165),
            ([(2.1, 0.78), (2.7, 0.78), (2.58, 0.9), (2.2, 0.9)], 20),
            ([(2.44, 0.18), (2.44, 0.74), (2.12, 0.74)], 255),
            ([(2.49, 0.34), (2.7, 0.74), (2.49, 0.74)], 225),
        ]
        for outline, grey in parts:
            draw.polygon(_scaled(outline), fill=grey)
        self._canvas = _finish(canvas)

    def at(self, position: float) -> Floats:
        left = _DETAIL * (1 - math.cos(position / 130))
        return _look(self._canvas, left, 0, _DETAIL, self._shape)


def _mirrored(half: Outline) -> Outline:
    return half + [(1 - x, y) for x, y in reversed(half)]


_SHIRT = [
    (0.5, 0.12),
    (0.4, 0.04),
    (0.2, 0.1),
    (0.06, 0.34),
    (0.2, 0.42),
    (0.27, 0.33),
    (0.25, 0.96),
]
_TROUSERS = [(0.34, 0.02), (0.31, 0.3), (0.33, 0.98), (0.45, 0.98), (0.5, 0.28)]
_DRESS = [(0.5, 0.13), (0.41, 0.02), (0.34, 0.05), (0.39, 0.36), (0.22, 0.95), (0.5, 0.98)]
_BOOT = [
    (0.55, 0.2),
    (0.9, 0.16),
    (0.97, 0.8),
    (0.72, 0.8),
    (0.68, 0.72),
    (0.4, 0.81),
    (0.03, 0.78),
]
_TOE = [(0.04, 0.66), (0.38, 0.53)]


class Objects:
    """Garments on a dark ground, which sway and fade into one another."""

    length = None
    moving = True
    _FRAMES_EACH = 150
    _FADE_FRAMES = 20
    _MARGIN = 16

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._canvases = []
        rows, columns = np.ogrid[0 : 1 : _DETAIL * 1j, 0 : 1 : _DETAIL * 1j]
        cloth = 215 + 25 * np.cos(7 * columns + 2 * rows) - 40 * rows
        for outline in (_mirrored(_SHIRT), _BOOT + _TOE, _mirrored(_TROUSERS), _mirrored(_DRESS)):
            stencil = Image.new("L", (_DETAIL, _DETAIL))
            ImageDraw.Draw(stencil).polygon(_scaled(outline), fill=255)
            garment = np.asarray(stencil.filter(ImageFilter.GaussianBlur(3))) / 255 * cloth
            self._canvases.append(_finish(Image.fromarray(np.pad(garment, self._MARGIN))))

    def at(self, position: float) -> Floats:
        turn, frames = divmod(position, self._FRAMES_EACH)
        left = self._MARGIN * (1 + 0.8 * math.sin(position / 12))
        this, following = (
            _look(
                self._canvases[int(n) % len(self._canvases)],
                left,
                self._MARGIN,
                _DETAIL,
                self._shape,
            )
            for n in (turn, turn + 1)
        )
        fade = max(1 - (self._FRAMES_EACH - frames) / self._FADE_FRAMES, 0)
        return this + np.float32(fade) * (following - this)
