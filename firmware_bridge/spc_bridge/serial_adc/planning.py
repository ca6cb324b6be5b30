"""Choosing what the ATmega328P does from the rig's timing, or refusing what it cannot do."""

import math

from spc_bridge.serial_adc.protocol import BYTES_PER_RECORD, MOST_TICKS, TICKS_PER_US, Start
from spc_hw.devices import Timing
from spc_hw.errors import DeviceError

_CLOCK_SHIFTS = (7, 6, 5, 4)  # slower is more accurate
_MOST_CONVERSIONS = 8
_LEAST_DELAY_US = 8
_SPARE_US = 8
_SHORTEST_RECORD_US = 50  # what the firmware needs to take, check and send one record
_BITS_PER_BYTE = 11  # ten on the wire, and a tenth to spare


def conversion_us(clock_shift: int) -> float:
    """13 clocks, up to one more to begin, and the interrupt that starts the next."""
    return 14 * (1 << clock_shift) / 16 + 5


def _conversions(window_us: float) -> tuple[int, int]:
    """The slowest clock that fits two conversions in the window, and how many it fits."""
    shift = next((s for s in _CLOCK_SHIFTS if 2 * conversion_us(s) <= window_us), _CLOCK_SHIFTS[-1])
    return shift, min(int(window_us / conversion_us(shift)), _MOST_CONVERSIONS)


def _shortest_period_us(baud_rate: int) -> int:
    return max(math.ceil(1e6 * BYTES_PER_RECORD * _BITS_PER_BYTE / baud_rate), _SHORTEST_RECORD_US)


def plan_triggered(timing: Timing, settle_us: float, rising: bool, baud_rate: int) -> Start:
    begin_us = max(settle_us, timing.delay_us + _LEAST_DELAY_US)
    shift, conversions = _conversions(timing.exposure_us - begin_us - _SPARE_US)
    if conversions < 1 or timing.period_us < _shortest_period_us(baud_rate):
        needed_us = max(_shortest_period_us(baud_rate), begin_us + _SPARE_US + conversion_us(shift))
        raise DeviceError(
            f"detector: at {baud_rate} baud the bridge cannot keep up with these masks. "
            f"Set dmd.exposure_us to {math.ceil(needed_us)} or more."
        )
    # The gap is read in its last period, by when one lost trigger cannot be the cause.
    gap_us = timing.gap_us + begin_us - timing.delay_us if timing.gap_us else 0
    if TICKS_PER_US * (timing.gap_us + timing.period_us) > MOST_TICKS:
        raise DeviceError(
            "detector: the bridge cannot time masks this long. Set dmd.exposure_us to 9000 or "
            'less, or set detector.sampling = "free".'
        )
    times_us = (timing.period_us, begin_us - timing.delay_us, gap_us)
    return Start(True, rising, shift, conversions, *(round(TICKS_PER_US * t) for t in times_us))


def plan_free(rate_hz: float, rising: bool, baud_rate: int) -> Start:
    least_hz = math.ceil(1e6 * TICKS_PER_US / MOST_TICKS)
    most_hz = int(1e6 / _shortest_period_us(baud_rate))
    if not least_hz <= rate_hz <= most_hz:
        raise DeviceError(
            f"detector: at {baud_rate} baud, set sample_rate_hz from {least_hz} to {most_hz}."
        )
    ticks = round(1e6 * TICKS_PER_US / rate_hz)
    return Start(False, rising, *_conversions(ticks / TICKS_PER_US - _SPARE_US), ticks)
