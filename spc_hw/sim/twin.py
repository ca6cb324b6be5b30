"""Simulator settings that mimic a calibrated rig."""

import math
from dataclasses import dataclass

import numpy as np

from spc_hw.calibration import Calibration
from spc_hw.sim.electronics import noise_kernel, shot_variance_v2
from spc_hw.sim.settings import SimulatorSettings

_FLIGHT_US = 8.0


@dataclass(frozen=True)
class _Detector:
    lag_us: float
    delay_us: float
    averaging: float
    """The spread of a reading over that of a sample."""


def twin_of(calibration: Calibration, settings: SimulatorSettings) -> SimulatorSettings:
    """`settings`, with the calibration's figures for each key that they do not state."""
    measured, response = calibration.measured, calibration.measured.response
    detector = _detector(calibration)
    leak = min(1 / measured.contrast, 0.5)
    swing_v = response.swing_v / (1 - leak)
    plain = SimulatorSettings(
        bandwidth_hz=1e6 / (2 * math.pi * detector.lag_us), gain_v_per_a=swing_v / 25e-6
    )
    # For one swing, shot noise falls with the square root of the current.
    shot_v2 = max(response.shot_noise_v / detector.averaging, 1e-6) ** 2
    current_ua = plain.photocurrent_ua * shot_variance_v2(plain) / shot_v2
    flight_us = min(_FLIGHT_US, 2 * detector.delay_us)
    figures = {
        "photocurrent_ua": current_ua,
        "gain_v_per_a": swing_v / (current_ua * 1e-6),
        "bandwidth_hz": plain.bandwidth_hz,
        "offset_v": measured.dark_v,
        "noise_v": response.read_noise_v / detector.averaging,
        "adc_bits": 0,  # it is part of the measured noise
        "nonlinearity": response.nonlinearity,
        "leak": leak,
        "mirror_delay_us": detector.delay_us - flight_us / 2,
        "mirror_settle_us": flight_us,
        "twitch": 0,
        "flicker": response.flicker[0] if response.flicker else 0,
        "flicker_hz": response.flicker_hz or settings.flicker_hz,
        "drift": measured.drift_per_min * settings.warm_up_s / 60,
    }
    stated = settings.model_fields_set
    return settings.model_copy(update={k: v for k, v in figures.items() if k not in stated})


def _detector(calibration: Calibration) -> _Detector:
    measured, setup = calibration.measured, calibration.measured.setup
    if measured.lag_us is None or measured.delay_us is None:
        # One sample a mask shows only how much of the last mask is left at that moment.
        waited_us = max(setup.settle_us, setup.trigger_delay_us, 2 * _FLIGHT_US) - _FLIGHT_US
        left = max(measured.response.carry_over, 1e-6)
        return _Detector(waited_us / -math.log(left), _FLIGHT_US, 1)
    lag_us = max(measured.lag_us, 0.01)
    samples = max(int((setup.exposure_us - setup.settle_us) * 1e-6 * setup.sample_rate_hz) - 2, 1)
    spread = np.convolve(noise_kernel(setup.sample_rate_hz * lag_us * 1e-6), np.ones(samples))
    delay_us = max(measured.delay_us + setup.trigger_delay_us, 0)
    return _Detector(lag_us, delay_us, float(np.linalg.norm(spread)) / samples)
