"""The one-page report of a calibration."""

import json
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from spc_calibration.doctor import figures_of
from spc_calibration.procedure import Evidence
from spc_hw.calibration import Calibration


def summary(calibration: Calibration) -> dict[str, object]:
    measured, response = calibration.measured, calibration.measured.response
    light = calibration.illumination
    figures = {
        "dark_v": measured.dark_v,
        **figures_of(response),
        "read_noise_v": response.read_noise_v,
        "shot_noise_v": response.shot_noise_v,
        "drift_per_min": measured.drift_per_min,
        "delay_us": measured.delay_us,
        "lag_us": measured.lag_us,
        "contrast": measured.contrast,
        "unevenness": float(1 - light.min() / light.max()),
    }
    return {
        **{name: value and float(f"{value:.4g}") for name, value in figures.items()},
        "polarity": "positive" if response.swing_v > 0 else "negative",
        "lit_region": measured.lit_region.model_dump(),
        "recommended": measured.advice,
    }


def as_toml(advice: Mapping[str, object]) -> str:
    """Keys such as `dmd.exposure_us`, as they stand in a rig file."""
    sections: dict[str, list[str]] = {}
    for name, value in advice.items():
        section, key = name.split(".")
        sections.setdefault(section, [f"\n[{section}]"]).append(f"{key} = {json.dumps(value)}")
    return "\n".join(line for lines in sections.values() for line in lines)


def draw_report(evidence: Evidence) -> Figure:
    calibration = evidence.calibration
    figure = Figure(figsize=(14, 9.9), layout="constrained")
    rig = "a simulated rig" if calibration.measured.setup.simulated else "the rig"
    figure.suptitle(f"Calibration {calibration.identity} of {rig}", fontsize=15)
    axes = figure.subplot_mosaic(
        "tsscc;tffdd;tlliu;tllpp", width_ratios=(1.5, 1, 1, 1, 1), height_ratios=(3, 3, 2, 2)
    )
    _draw_table(axes["t"], calibration)
    _draw_step(axes["s"], evidence)
    _draw_curve(axes["c"], evidence)
    _draw_lamp(axes["f"], axes["d"], evidence)
    _draw_light(axes["l"], axes["i"], evidence)
    _draw_target(axes["u"], axes["p"], evidence)
    return figure


def _draw_table(axis: Axes, calibration: Calibration) -> None:
    lines = []
    for name, value in summary(calibration).items():
        if isinstance(value, dict):
            lines += ["", name, *(f"  {key:23} {entry}" for key, entry in value.items())]
        elif value is not None:
            lines.append(f"{name:25} {value}")
    axis.text(0, 1, "\n".join(lines), family="monospace", va="top", size=10.5, linespacing=1.6)
    axis.set_axis_off()


def _draw_step(axis: Axes, evidence: Evidence) -> None:
    setup, step = evidence.calibration.measured.setup, evidence.step
    if step is None:
        shares = evidence.tests.response.lag
        axis.bar(range(len(shares)), shares)
        axis.set(title="Where a mask's light is read", xlabel="Readings later", ylabel="Share")
        return
    times_us = np.linspace(step.times_us.min(), max(setup.exposure_us, 1.2 * step.settle_us), 400)
    axis.axvspan(setup.settle_us, setup.exposure_us, color="0.92", label="Averaged now")
    axis.plot(step.times_us, step.light, ".", markersize=2, alpha=0.5)
    axis.plot(times_us, step.fitted(times_us), label="Fit")
    axis.axvline(step.settle_us, color="C2", label="Settled")
    axis.set(title="All on to all off", xlabel="µs", ylabel="Light", xlim=times_us[[0, -1]])
    axis.legend()


def _draw_curve(axis: Axes, evidence: Evidence) -> None:
    tests, response = evidence.tests, evidence.tests.response
    read = tests.mixed.light_v.mean(0) / response.swing_v
    axis.plot(tests.mixed_light, 100 * (read - tests.mixed_light), ".", markersize=3)
    shares = np.linspace(0, 1, 50)
    light = response.linear(shares * response.swing_v)
    axis.plot(light, 100 * (shares - light))
    axis.set(title="Non-linearity", xlabel="Light", ylabel="Reading − light, %")


def _draw_lamp(flicker: Axes, drift: Axes, evidence: Evidence) -> None:
    steady = evidence.tests.steady
    change = 100 * (evidence.tests.response.linear(steady.light_v) - 1)
    times_s = steady.times_s - steady.times_s[0, 0]
    flicker.plot(1e3 * times_s[:2].T, change[:2].T, color="C0")
    flicker.set(title="Flicker", xlabel="ms", ylabel="Change of light, %")
    drift.plot(times_s[:, 0], 100 * (evidence.tests.levels - 1))
    drift.set(title="Drift, with the flicker taken out", xlabel="s", ylabel="Change of light, %")


def _draw_light(whole: Axes, area: Axes, evidence: Evidence) -> None:
    measured = evidence.calibration.measured
    rows, columns = measured.setup.mirrors
    whole.imshow(evidence.whole_dmd, "gray", extent=(0, columns, rows, 0))
    for name, box, colour in (
        ("Lit", measured.lit_region, "C1"),
        ("Patterns", measured.setup.area, "C9"),
    ):
        outline = Rectangle(
            (box.left, box.top), box.width, box.height, fill=False, color=colour, label=name
        )
        whole.add_patch(outline)
    whole.legend(loc="upper right")
    whole.set(title="The white card on the mirrors")
    image = area.imshow(evidence.calibration.illumination, "magma")
    area.figure.colorbar(image, ax=area)
    area.set(title="Illumination", xticks=[], yticks=[])


def _draw_target(seen: Axes, reference: Axes, evidence: Evidence) -> None:
    for axis, title, picture in (
        (seen, "The target, upright", evidence.target),
        (reference, "The view in the photograph", evidence.photograph),
    ):
        axis.set_axis_off()
        if picture is not None:
            axis.imshow(picture, "gray", extent=(0, picture.shape[1], picture.shape[0], 0))
            axis.set_title(title)
    if registration := evidence.calibration.measured.registration:
        corners = np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])
        outline = corners @ np.reshape(registration.matrix, (2, 3)).T
        reference.add_patch(Polygon(outline, fill=False, color="C1", clip_on=False))
