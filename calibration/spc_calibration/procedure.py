"""The whole calibration, step by step."""

from dataclasses import dataclass

import numpy as np

from spc_calibration.advice import advise
from spc_calibration.doctor import map_area
from spc_calibration.findings import Fault
from spc_calibration.geometry import find_lit_region, register
from spc_calibration.maps import refine, take_picture
from spc_calibration.probe import RUN, Probe
from spc_calibration.response import ResponseTests, measure_response
from spc_calibration.stage import Stage, letter_f, stage_for
from spc_calibration.timing import Step, measure_step
from spc_calibration.wiring import check_light, check_triggers
from spc_hw.arrays import Doubles, Floats
from spc_hw.calibration import Calibration, Measured, Registration, Response
from spc_hw.errors import SpcError
from spc_hw.placement import Placement, Region
from spc_hw.progress import console
from spc_hw.resizing import resize
from spc_hw.rig import Rig

_FINE_SIDE = 32
_STORED_SIDE = 128
_BEST_CONTRAST = 1e5


@dataclass(frozen=True)
class Evidence:
    """A calibration with the measurements behind it, for the report."""

    calibration: Calibration
    tests: ResponseTests
    step: Step | None
    whole_dmd: Doubles
    target: Doubles | None
    """The camera's picture of the target, upright."""
    photograph: Floats | None


def calibrate(
    rig: Rig, stage: Stage | None = None, *, photograph: Floats | None = None, seconds: float = 5
) -> Evidence:
    """Measure a rig on the area that its patterns cover.

    `photograph` is a reference camera's picture of the target. `seconds` is how long the lamp is
    watched for drift.
    """
    stage, probe = stage or stage_for(rig), Probe(rig)
    check_triggers(probe)
    stage.cover()
    covered = probe.take(probe.flashes(0, RUN), 1)
    stage.white_card()
    try:
        check_light(probe)
    except Fault as fault:
        if fault.finding.kind != "outside-lit-region":
            raise
        raise _misplaced(fault.finding.seen, _survey(probe)[1]) from fault
    whole_dmd, lit_region = _survey(probe)
    mirrors_off = probe.take(probe.flashes(0, RUN), 1)
    console.print("Measuring the lamp and the detector.")
    tests = measure_response(probe, covered, seconds)
    response = tests.response
    step = None if probe.sampling.clocked else measure_step(probe, response)
    card, grid, findings = map_area(probe, response, 2)
    for finding in findings:
        if finding.kind == "outside-lit-region":
            raise _misplaced(finding.seen, lit_region)
        raise Fault(finding.kind, finding.seen)
    light = refine(card, grid, probe.setup.area, _STORED_SIDE).clip(0.1 * card.mean())

    stated = rig.settings.placement
    upright = Placement(flip=stated.flip, rotation_deg=stated.rotation_deg)
    target, registration = None, None
    if stage.target(photograph):
        target, found, registration = _orient(probe, response, light, photograph)
        if found and (found.orient(letter_f()) != upright.orient(letter_f())).any():
            upright = found
        target = upright.unorient(target)

    dark_v = float(covered.readings_v.mean())
    leak = float(response.linear(mirrors_off.readings_v.mean(keepdims=True) - dark_v).item())
    advice = advise(probe, tests, step)
    if (upright.flip, upright.rotation_deg) != (stated.flip, stated.rotation_deg):
        advice |= {"placement.flip": upright.flip, "placement.rotation_deg": upright.rotation_deg}
    measured = Measured(
        setup=probe.setup,
        response=response,
        dark_v=dark_v,
        contrast=(1 + leak) / max(leak, 1 / _BEST_CONTRAST),
        drift_per_min=tests.drift_per_min,
        delay_us=step and step.delay_us - probe.timing.delay_us,
        lag_us=step and step.lag_us,
        lit_region=lit_region,
        upright=upright,
        registration=None if photograph is None else registration,
        advice=advice,
    )
    calibration = Calibration(measured, (light / light.mean()).astype(np.float32))
    return Evidence(calibration, tests, step, whole_dmd, target, photograph)


def _survey(probe: Probe) -> tuple[Doubles, Region]:
    console.print("Looking for the lit region.")
    grid = probe.grid(probe.whole_dmd, _FINE_SIDE)
    picture = take_picture(probe, grid, None, 1)
    return picture, find_lit_region(picture, grid, probe.whole_dmd)


def _misplaced(seen: str, lit: Region) -> SpcError:
    keys = ", ".join(f"{name} = {value}" for name, value in lit)
    return SpcError(f"{seen} Under [placement], set region = {{ {keys} }}, and calibrate again.")


def _orient(
    probe: Probe, response: Response, light: Doubles, reference: Floats | None
) -> tuple[Doubles, Placement | None, Registration | None]:
    """The target's picture and how it lies. A failure here does not cost the calibration."""
    area = probe.setup.area
    grid = probe.grid(area, _FINE_SIDE)
    picture = refine(take_picture(probe, grid, response, 1.5), grid, area, _FINE_SIDE)
    picture /= resize(light, (picture.shape[0], picture.shape[1]))
    try:
        return picture, *register(picture, letter_f() if reference is None else reference)
    except SpcError as error:
        console.print(f"The orientation stays as the rig file has it. {error}")
        return picture, None, None
