"""A few seconds of tests that say what is wrong with a rig."""

import math
from dataclasses import dataclass, field

from spc_calibration.findings import Fault, Finding
from spc_calibration.maps import dark_places, take_picture
from spc_calibration.probe import RUN, Probe
from spc_calibration.response import measure_response
from spc_calibration.stage import Stage, stage_for
from spc_calibration.wiring import check_light, check_triggers
from spc_hw.arrays import Doubles
from spc_hw.calibration import Response
from spc_hw.placement import Masks
from spc_hw.rig import Rig

MAP_SIDE = 16
MOST_NOISE = 2e-3
MOST_CARRY_OVER = MOST_FLICKER = MOST_NONLINEARITY = 0.02
_MOST_SYNC_FAULTS = 0.05


@dataclass
class Diagnosis:
    findings: list[Finding] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)


def diagnose(rig: Rig, stage: Stage | None = None) -> Diagnosis:
    """Test a rig that looks at a white card."""
    (stage or stage_for(rig, ask=False)).white_card()
    probe, diagnosis = Probe(rig), Diagnosis()
    try:
        check_triggers(probe)
        check_light(probe)
        dark = probe.take(probe.flashes(0, RUN), 0.1)
        response = measure_response(probe, dark, 0.3).response
        diagnosis.figures = figures_of(response)
        diagnosis.findings = judge(response)
        diagnosis.findings += map_area(probe, response, 0.3)[2]
    except Fault as fault:
        diagnosis.findings.append(fault.finding)
    share = probe.sync_faults[True] / max(probe.sync_faults.total(), 1)
    if share > _MOST_SYNC_FAULTS and all(f.kind != "unsteady-trigger" for f in diagnosis.findings):
        seen = f"{share:.0%} of the frames had lost, extra or uneven triggers."
        diagnosis.findings.append(Finding("unsteady-trigger", seen))
    return diagnosis


def map_area(
    probe: Probe, response: Response, seconds: float
) -> tuple[Doubles, Masks, list[Finding]]:
    """The white card's picture on the patterns' area, its grid, and what is wrong with it."""
    grid = probe.grid(probe.setup.area, MAP_SIDE)
    picture = take_picture(probe, grid, response, seconds)
    frames = max(seconds / probe.timing.frame_s(2 * picture.size), 2)
    noise = response.noise * math.sqrt(picture.size / frames) / response.lag[0]
    return picture, grid, dark_places(picture, grid, noise)


def figures_of(response: Response) -> dict[str, float]:
    return {
        "swing_v": response.swing_v,
        "noise": response.noise,
        "carry_over": response.carry_over,
        "nonlinearity": response.nonlinearity,
        "flicker": math.hypot(*response.flicker),
        "flicker_hz": response.flicker_hz,
    }


def judge(response: Response) -> list[Finding]:
    findings = []
    if (noise := response.noise) > MOST_NOISE:
        seen = f"White gives {abs(response.swing_v):.3g} V, and the noise is {noise:.1%} of that."
        findings.append(Finding("weak-signal", seen))
    doubt = 0.3 * noise  # about five times what noise does to these figures
    if (share := response.carry_over) > MOST_CARRY_OVER + doubt:
        seen = f"{share:.0%} of a mask's light goes into later readings."
        findings.append(Finding("slow-detector", seen))
    if (depth := math.hypot(*response.flicker)) > MOST_FLICKER + doubt:
        seen = f"The light changes by ±{depth:.0%} at {response.flicker_hz:.0f} Hz."
        findings.append(Finding("flicker", seen))
    if abs(bend := response.nonlinearity) > MOST_NONLINEARITY + doubt:
        seen = f"White reads {abs(bend):.0%} {'less' if bend > 0 else 'more'} than two halves do."
        findings.append(Finding("non-linear", seen))
    return findings
