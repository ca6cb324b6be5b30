"""With OpenCV: the lit region of the DMD, and how its picture lies in a photograph."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from spc_calibration.maps import lit_cells, refine
from spc_hw.arrays import Array, Doubles, Floats
from spc_hw.calibration import Registration
from spc_hw.errors import SpcError
from spc_hw.placement import Masks, Placement, Region

_DETAIL = 480
_LEAST_CORRELATION, _LEAST_LEAD = 0.8, 0.02
_MARGIN = 6
_ORIENTATIONS = [
    Placement(flip=flip, rotation_deg=degrees)
    for flip in ("none", "left-right")
    for degrees in (0, 90, 180, 270)
]


def find_lit_region(picture: Doubles, grid: Masks, whole: Region) -> Region:
    """A rectangle of mirrors inside the largest patch of light."""
    edge = 0.45 * np.median(picture[lit_cells(picture)])
    lit = (refine(picture, grid, whole, _DETAIL) > edge).astype(np.uint8, order="C")
    contours = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    patch = cv2.convexHull(max(contours, key=cv2.contourArea))
    cv2.fillConvexPoly(lit, patch, 1)
    left, top, width, height = cv2.boundingRect(patch)
    while min(width, height) > 2 and lit[top : top + height, left : left + width].mean() < 0.99:
        left, top, width, height = left + 1, top + 1, width - 2, height - 2  # a round spot
    across, down = whole.width / lit.shape[1], whole.height / lit.shape[0]
    return Region(
        left=int(left * across),
        top=int(top * down),
        width=int(width * across),
        height=int(height * down),
    )


@dataclass(frozen=True)
class _Match:
    score: float
    orientation: Placement
    size: tuple[int, int]
    """The width and height to which the photograph was reduced."""
    corner: tuple[int, int]


def register(picture: Doubles, photograph: Floats) -> tuple[Placement, Registration]:
    """The orientation that makes `picture` upright, and where it then lies in `photograph`.

    The picture may span from a quarter of the photograph to a little more than all of it.
    """
    rows, columns = photograph.shape
    matches = []
    for orientation, zoom in product(_ORIENTATIONS, np.geomspace(0.8, 4, 36)):
        upright = orientation.unorient(picture).astype(np.float32, order="C")
        scale = zoom * max(upright.shape[0] / rows, upright.shape[1] / columns)
        size = (round(columns * scale), round(rows * scale))
        scores = cv2.matchTemplate(_reduced(photograph, size), upright, cv2.TM_CCOEFF_NORMED)
        _, score, _, corner = cv2.minMaxLoc(scores)
        matches.append(_Match(score, orientation, size, (corner[0], corner[1])))
    best = max(matches, key=lambda match: match.score)
    rival = max(match.score for match in matches if match.orientation != best.orientation)

    upright = best.orientation.unorient(picture).astype(np.float32, order="C")
    warp: Array = np.array([[1, 0, best.corner[0]], [0, 1, best.corner[1]]], np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)
    reference = _reduced(photograph, best.size)
    everywhere = np.ones(reference.shape, np.uint8)
    try:
        correlation, warp = cv2.findTransformECC(
            upright, reference, warp, cv2.MOTION_AFFINE, stop, everywhere, 1
        )
    except cv2.error:  # it did not converge
        correlation = 0
    if correlation < _LEAST_CORRELATION:
        raise SpcError("The camera's picture does not match the target. Check focus and framing.")
    if best.score - rival < _LEAST_LEAD:
        raise SpcError("The target looks the same when turned or mirrored. Use a lopsided one.")

    # OpenCV counts from the middle of the first pixel, and we count from its corner.
    from_shares = [[upright.shape[1], 0, -0.5], [0, upright.shape[0], -0.5], [0, 0, 1]]
    reduced = warp @ from_shares + [0, 0, 0.5 - _MARGIN]
    matrix = reduced * [[columns / best.size[0]], [rows / best.size[1]]]
    registration = Registration(
        photograph=(rows, columns), matrix=matrix.ravel().tolist(), correlation=correlation
    )
    return best.orientation, registration


def _reduced(photograph: Floats, size: tuple[int, int]) -> Array:
    small = cv2.resize(photograph, size, interpolation=cv2.INTER_AREA)
    return np.pad(small, _MARGIN, mode="edge")
