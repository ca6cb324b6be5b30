"""The calibration file: what `spc calibrate` has measured of one rig."""

import hashlib
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from spc_hw.archives import check_format, read_archive
from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, save_bytes
from spc_hw.placement import Placement, Region
from spc_hw.resizing import resize
from spc_hw.settings import Settings

FORMAT = 1


class Setup(Settings):
    """The settings, as read back, on which a calibration depends."""

    simulated: bool
    mirrors: Shape
    area: Region
    """The mirrors that the patterns cover."""
    exposure_us: PositiveFloat
    period_us: PositiveFloat
    trigger_delay_us: float
    settle_us: float
    sample_rate_hz: PositiveFloat
    clocked: bool

    @classmethod
    def of(cls, rig: Mapping[str, Any], shape: Shape) -> Self:
        """From `Rig.describe()`, or its copy in a recording, and the size of the patterns."""
        dmd, detector, cells = rig["dmd"], rig["detector"], rig["placement"]
        if "period_us" not in dmd:
            raise SpcError("Calibration needs a DMD with a trigger. A screen has none.")
        rows, columns = shape[:: -1 if rig["settings"]["placement"]["rotation_deg"] % 180 else 1]
        size = cells["cell_mirrors"]
        return cls(
            simulated=rig["simulated"],
            mirrors=dmd["mirrors"],
            area=Region(
                left=cells["left"], top=cells["top"], width=columns * size, height=rows * size
            ),
            exposure_us=dmd["exposure_us"],
            period_us=dmd["period_us"],
            trigger_delay_us=dmd["delay_us"],
            settle_us=detector["settle_us"],
            sample_rate_hz=detector["rate_hz"],
            clocked=detector["clocked"],
        )


class Response(Settings):
    """How light becomes readings. Light is 0 with all mirrors off, and 1 for the white card."""

    swing_v: float
    """What the white card adds with every cell on. It is negative for an inverting amplifier."""
    curve: tuple[float, float] = (0, 0)
    """With u the reading over `swing_v`, the light is u + u (u − 1) (a + b (2u − 1))."""
    lag: list[float] = Field([1.0], min_length=1, max_length=64)
    """The shares of a mask's light that go into its own reading, the next one, and so on."""
    flicker_hz: NonNegativeFloat = 0
    flicker: list[NonNegativeFloat] = Field([], max_length=64)
    """The amplitude of each harmonic, as a share of the light."""
    read_noise_v: NonNegativeFloat = 0
    """The spread of one reading in the dark."""
    shot_noise_v: NonNegativeFloat = 0
    """What the white card's light adds to that, in quadrature."""

    @model_validator(mode="after")
    def _check_invertible(self) -> Self:
        if not self.swing_v or not self.lag[0] or (np.abs(np.roots(self.lag)) >= 1).any():
            raise ValueError("the detector's response cannot be undone")
        return self

    def linear(self, light_v: Array) -> Array:
        """Readings, less the dark level, as light."""
        u = light_v / self.swing_v
        return np.asarray(u + u * (u - 1) * (self.curve[0] + self.curve[1] * (2 * u - 1)))

    @property
    def nonlinearity(self) -> float:
        """The share by which white reads less than twice what half of white reads."""
        shares = np.linspace(0, 1, 101)
        return float(1 - 0.5 / np.interp(0.5, self.linear(shares * self.swing_v), shares))

    @property
    def carry_over(self) -> float:
        """The share of a mask's light that goes into later readings."""
        return 1 - self.lag[0]

    @property
    def noise(self) -> float:
        """The spread of a measurement of the white card, as a share of its light."""
        return math.sqrt(2 * self.read_noise_v**2 + self.shot_noise_v**2) / abs(self.swing_v)


class Registration(Settings):
    """Where the picture lies in a photograph from the reference camera."""

    photograph: Shape
    matrix: tuple[float, float, float, float, float, float]
    """(a, b, c, d, e, f): the point (x, y) of the upright picture, in shares of its width and
    height, is at (ax + by + c, dx + ey + f) pixels from the photograph's top left corner."""
    correlation: float

    def view(self, photograph: Floats, shape: Shape) -> Floats:
        """The part of such a photograph that the camera sees, as a scene of `shape`."""
        a, b, c, d, e, f = self.matrix
        # Cut at the photograph's own resolution, so that shrinking averages every pixel.
        width, height = (min(max(round(math.hypot(*s)), 1), 4096) for s in ((a, d), (b, e)))
        steps = (a / width, b / height, c, d / width, e / height, f)
        cut = Image.fromarray(photograph).transform(
            (width, height), Image.Transform.AFFINE, steps, Image.Resampling.BILINEAR
        )
        return resize(np.asarray(cut), shape)


class Measured(Settings):
    """The `calibration` entry of the file."""

    format: int = FORMAT
    setup: Setup
    response: Response
    dark_v: float
    contrast: PositiveFloat
    drift_per_min: float
    delay_us: float | None
    """From the trigger to the middle of the change in light. A clocked detector cannot see it."""
    lag_us: NonNegativeFloat | None
    """The detector's time constant, likewise."""
    lit_region: Region
    upright: Placement
    """The flip and rotation that make the picture upright, as found or else as they were set."""
    registration: Registration | None = None
    advice: dict[str, Any] = Field({})
    """Rig file keys with their recommended values."""


@dataclass(frozen=True, eq=False)
class Calibration:
    measured: Measured
    illumination: Floats
    """The light over the patterns' area, as it lies on the mirrors, with a mean of 1."""

    def __post_init__(self) -> None:
        light = self.illumination
        usable = light.ndim == 2 and light.size and light.dtype.kind == "f"
        if not (usable and np.isfinite(light).all() and light.min() > 0):
            raise SpcError("'illumination' must be a picture of positive numbers.")

    @cached_property
    def identity(self) -> str:
        content = self.measured.response.model_dump_json().encode() + self.illumination.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def check(self, setup: Setup) -> None:
        """Refuse a rig that is not set as it was for the calibration."""
        own = self.measured.setup
        if own.simulated and not setup.simulated:
            raise SpcError("The calibration is of a simulated rig. Calibrate the real one.")
        changes = [
            f"{name} ({value}), and the rig has ({getattr(setup, name)})"
            for name, value in own
            if name != "simulated" and value != getattr(setup, name)
        ]
        if changes:
            hint = ", with these --patterns and any --size" * (own.area != setup.area)
            raise SpcError(
                f"The calibration was made with {'; and '.join(changes)}. Restore the settings, "
                f"or run spc calibrate again{hint}."
            )

    def covers(self, shape: Shape, placement: Placement | None = None) -> bool:
        """Whether whole cells of a picture of `shape` can fill just the calibrated mirrors."""
        area, turned = self.measured.setup.area, (placement or self.measured.upright).rotation_deg
        rows, columns = shape[:: -1 if turned % 180 else 1]
        return not area.height % rows and area.height // rows * columns == area.width

    def placing(self, placement: Placement, shape: Shape) -> Placement:
        """`placement`, narrowed to the calibrated mirrors where it and `shape` allow that."""
        area = self.measured.setup.area
        free = not placement.cell_mirrors and (placement.region or area).holds(area)
        if free and self.covers(shape, placement):
            return placement.model_copy(update={"region": area})
        return placement

    def light(self, shape: Shape, placement: Placement | None = None) -> Floats:
        """The illumination of an upright scene of `shape`, with a mean of 1."""
        light = resize((placement or self.measured.upright).unorient(self.illumination), shape)
        return np.asarray(light / light.mean(), np.float32)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(
            buffer, calibration=self.measured.model_dump_json(), illumination=self.illumination
        )
        return buffer.getvalue()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        save_bytes(path, self.to_bytes(), overwrite)


def load_calibration(source: PathLike | Calibration) -> Calibration:
    if isinstance(source, Calibration):
        return source
    if not Path(source).is_file():
        raise SpcError(f"There is no calibration {source}. Make one with spc calibrate.")
    with Path(source).open("rb") as file:
        return read_calibration(file, str(source))


def read_calibration(file: IO[bytes], name: str) -> Calibration:
    """Read a calibration file's content. `name` is what errors call it."""
    with read_archive(
        file, name, "calibration", "calibration", "Make one with spc calibrate."
    ) as archive:
        if not {"calibration", "illumination"} <= set(archive):
            raise SpcError(f"It is not a calibration: it holds {archive.files}.")
        text = archive["calibration"].item()
        check_format(text, FORMAT)
        return Calibration(Measured.model_validate_json(text), archive["illumination"])
