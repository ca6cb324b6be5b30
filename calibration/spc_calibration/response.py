"""Measuring how light becomes readings: gain, flicker, drift, noise, non-linearity and lag."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError
from scipy.optimize import least_squares, minimize_scalar
from scipy.signal import lfilter

from spc_calibration.findings import Fault
from spc_calibration.probe import RUN, Probe, Take
from spc_hw.arrays import Array, Doubles
from spc_hw.calibration import Response
from spc_hw.correcting import harmonics

_BANDS = 8
_TAPS = 12
_HARMONICS = 4
_FLICKER_HZ = (40, 1000)
_SETTLED = slice(24, RUN - _TAPS)
_MOST_NONLINEARITY = 0.22
_MOST_CARRY_OVER = 0.7


@dataclass(frozen=True)
class ResponseTests:
    response: Response
    drift_per_min: float
    steady: Take
    """The white card with every cell on, after the detector has settled."""
    levels: Doubles
    """The light in each of those frames, without the flicker."""
    mixed: Take
    mixed_light: Doubles
    """For each of the mixed masks, the light that a linear detector with this lag would read."""


def measure_response(probe: Probe, dark: Take, seconds: float) -> ResponseTests:
    """With the white card in view. `dark` gives the read noise, and `seconds` watch the lamp."""
    whole = probe.take(probe.flashes(RUN - _TAPS, _TAPS), seconds)
    steady = Take(whole.readings_v[:, _SETTLED], whole.dark_v, whole.times_s[:, _SETTLED])
    flicker_hz = _flicker_hz(steady, probe.timing.period_us * 1e-6)
    levels_v, _, white_noise_v = _fit_waves(steady.light_v, steady.times_s, flicker_hz)
    read_noise_v = float(dark.readings_v.std())
    plain = Response(
        swing_v=float(levels_v[: len(levels_v) // 4 + 1].mean()),
        flicker_hz=flicker_hz,
        read_noise_v=read_noise_v,
        shot_noise_v=math.sqrt(max(white_noise_v**2 - read_noise_v**2, 0)),
    )

    # Light adds up, so random sets of bands show the detector's curve with no known light.
    rng = np.random.default_rng(0)
    on = rng.random((RUN, _BANDS)) < rng.uniform(-0.1, 1.1, (RUN, 1))
    on[-_TAPS:] = False
    mixed = probe.take(probe.bands(on), min(seconds, 1))
    response, mixed_light = _fit_mixtures(mixed, on, plain)
    _check_usable(response, quiet=white_noise_v < 0.3 * read_noise_v)

    levels, amplitudes, _ = _fit_waves(response.linear(steady.light_v), steady.times_s, flicker_hz)
    drift_per_min = 60 * np.polyfit(steady.times_s[:, 0], levels / levels.mean(), 1)[0]
    try:
        response = Response(**response.model_dump() | {"flicker": amplitudes.tolist()})
    except ValidationError as error:
        raise Fault("slow-detector", "The readings are too smeared to be undone.") from error
    return ResponseTests(response, float(drift_per_min), steady, levels, mixed, mixed_light)


def _flicker_hz(steady: Take, period_s: float) -> float:
    """The strongest frequency in the light, or 0 if none stands out from the noise."""
    times_s = steady.times_s.ravel() - steady.times_s[0, 0]
    wobble = (steady.readings_v - steady.readings_v.mean(1, keepdims=True)).ravel()
    # Frames have gaps between them, so the readings go on a finer, even grid.
    step_s = min(period_s / 2, 0.25 / _FLICKER_HZ[1])
    even = np.bincount(np.rint(times_s / step_s).astype(int), wobble)
    size = 1 << (4 * len(even)).bit_length()
    frequencies = np.fft.rfftfreq(size, step_s)
    within = (frequencies >= _FLICKER_HZ[0]) & (frequencies <= _FLICKER_HZ[1])
    power = np.abs(np.fft.rfft(even, size)[within]) ** 2
    if power.max() <= 25 * (wobble @ wobble):
        return 0.0
    peak_hz, bin_hz = frequencies[within][power.argmax()], frequencies[1]

    def weakness(frequency_hz: float) -> float:
        return float(-np.square(wobble @ harmonics(times_s, frequency_hz, 1)).sum())

    return float(minimize_scalar(weakness, bounds=(peak_hz - bin_hz, peak_hz + bin_hz)).x)


def _fit_waves(values: Array, times_s: Doubles, flicker_hz: float) -> tuple[Array, Array, float]:
    """Each frame's level, each harmonic's share of it, and the spread of what is left.

    Every frame has its own phase, because the mains do not keep theirs for long.
    """
    count = _HARMONICS if flicker_hz else 0
    waves = harmonics(times_s[0] - times_s[0, 0], flicker_hz, count)
    design = np.column_stack([np.ones(len(waves)), waves, np.linspace(-1, 1, len(waves))])
    weights, _, rank, _ = np.linalg.lstsq(design, values.T, rcond=1e-2)
    rest = values.T - design @ weights
    amplitudes = np.hypot(weights[1 : 1 + count], weights[1 + count : -1]).mean(1)
    spread = math.sqrt(np.median(np.square(rest).sum(0)) / (len(design) - rank))
    return weights[0], amplitudes / abs(weights[0].mean()), spread


def _fit_mixtures(mixed: Take, on: Array, plain: Response) -> tuple[Response, Doubles]:
    """Fit the curve and the lag, along with each band's light and the lamp's changes."""
    times_s = mixed.times_s.ravel()
    waves = harmonics(times_s, plain.flicker_hz, _HARMONICS if plain.flicker_hz else 0)
    changes = np.column_stack([waves, times_s - times_s.mean()])

    def unpack(guess: Doubles) -> tuple[Response, Doubles, Doubles]:
        curve, later, bands, lamp = np.split(guess, np.cumsum([2, _TAPS - 1, _BANDS]))
        lag = [1 - float(later.sum()), *later.tolist()]
        response = plain.model_copy(update={"curve": tuple(curve.tolist()), "lag": lag})
        return response, np.asarray(lfilter(lag, [1], on @ bands)), 1 + changes @ lamp

    def misfit(guess: Doubles) -> Doubles:
        # Compared as readings, so that the fit cannot hide noise by flattening the curve.
        response, light, lamp = unpack(guess)
        read, shares = response.linear(mixed.light_v), mixed.light_v / plain.swing_v
        slope = (response.linear((shares + 0.01) * plain.swing_v) - read) / 0.01
        return np.asarray(((read - light * lamp.reshape(read.shape)) / slope.clip(0.2)).ravel())

    start = np.zeros(1 + _TAPS + _BANDS + changes.shape[1])
    start[1 + _TAPS :][:_BANDS] = 1 / _BANDS
    return unpack(least_squares(misfit, start, max_nfev=20, ftol=1e-5).x)[:2]


def _check_usable(response: Response, quiet: bool) -> None:
    """An amplifier at its rail bends the curve, and is `quiet` there."""
    bent = response.nonlinearity
    if bent > _MOST_NONLINEARITY or (quiet and bent > 0.01):
        raise Fault("saturation", "The signal stops rising before all the mirrors are on.")
    if response.carry_over > _MOST_CARRY_OVER:
        share = f"{response.carry_over:.0%}"
        raise Fault("slow-detector", f"{share} of a mask's light goes into later readings.")
