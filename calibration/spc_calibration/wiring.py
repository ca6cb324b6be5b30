"""The first checks: that triggers and light arrive, each at its own input."""

from dataclasses import replace

import numpy as np

from spc_calibration.findings import Fault
from spc_calibration.probe import Probe
from spc_hw.acquisition.edges import EdgeFinder
from spc_hw.arrays import Array, Doubles
from spc_hw.devices import Samples
from spc_hw.placement import Masks

_FLASH = 16


def edges_in(probe: Probe, line_v: Array) -> Doubles:
    """Where a line has trigger pulses, as sample numbers."""
    detector = probe.settings.detector
    finder = EdgeFinder(detector.trigger_v, detector.trigger_edge == "rising")
    return finder.find(Samples(0, line_v, line_v))


def check_triggers(probe: Probe) -> None:
    """A clocked detector does not show its trigger line. It fails at its first frame instead."""
    if probe.sampling.clocked:
        return
    # With the mirrors off, the photodiode cannot pass for a trigger.
    samples, triggers = probe.trace(probe.flashes(0, 2 * _FLASH), 0.2)
    period = probe.timing.period_us * 1e-6 * probe.sampling.rate_hz

    def pulses(line_v: Array) -> bool:
        gaps = np.diff(edges_in(probe, line_v))
        return bool((np.abs(gaps - period) < 0.1 * period + 1).sum() > max(len(gaps) / 3, triggers))

    if pulses(samples.trigger_v):
        return
    if pulses(samples.signal_v):
        raise Fault("swapped-channels", "The trigger pulses arrive at the photodiode's input.")
    low_v, high_v = samples.trigger_v.min(), samples.trigger_v.max()
    raise Fault(
        "no-trigger", f"No steady pulses came. The line was at {low_v:.2f} to {high_v:.2f} V."
    )


def check_light(probe: Probe) -> None:
    if _lights_up(probe, probe.flashes(_FLASH, _FLASH)):
        return
    whole = probe.grid(probe.whole_dmd, 32)
    cells = whole.cells & (np.arange(2 * _FLASH) < _FLASH)[:, None, None]
    if _lights_up(probe, replace(whole, cells=cells)):
        raise Fault("outside-lit-region", "Light falls on the DMD, but none on the patterns.")
    raise Fault("no-light", "Switching all the mirrors made no difference to the signal.")


def _lights_up(probe: Probe, flashes: Masks) -> bool:
    readings_v = probe.take(flashes, 0.1).readings_v
    on_v, off_v = readings_v[:, _FLASH // 2 : _FLASH], readings_v[:, -_FLASH // 2 :]
    return bool(abs(on_v.mean() - off_v.mean()) > 2 * off_v.std() + 1e-6)
