"""The rig file: which devices a rig has and how they are set."""

import tomllib
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import SerializeAsAny, ValidationError, ValidationInfo, field_validator

from spc_hw.devices import DetectorSettings, DmdSettings
from spc_hw.errors import SpcError, explain
from spc_hw.files import PathLike
from spc_hw.placement import Placement
from spc_hw.settings import Settings
from spc_hw.sim.settings import SimulatorSettings

FORMAT = 1
MOST_BYTES = 2**20


class RigSettings(Settings):
    format: int = FORMAT
    dmd: SerializeAsAny[DmdSettings]
    detector: SerializeAsAny[DetectorSettings]
    placement: Placement = Placement()
    simulator: SimulatorSettings = SimulatorSettings()

    @field_validator("format")
    @classmethod
    def _check_format(cls, number: int) -> int:
        if number > FORMAT:
            raise ValueError(f"this spc-hw reads format {FORMAT}, not {number}, so upgrade it")
        return number

    @field_validator("dmd", "detector", mode="before")
    @classmethod
    def _choose_driver(cls, section: object, info: ValidationInfo) -> object:
        drivers = entry_points(group=f"spc_hw.{info.field_name}s")
        name = section.get("driver") if isinstance(section, dict) else None
        if not isinstance(name, str) or name not in drivers.names:
            raise ValueError(f"driver must be one of {sorted(drivers.names)}, not {name!r}")
        return drivers[name].load().model_validate(section)


def load_rig_settings(device: PathLike, changes: Mapping[str, object] | None = None) -> RigSettings:
    """Read a rig file, or describe `sim`. `changes` maps keys like `dmd.exposure_us` to values."""
    built_in = device == "sim"
    tables: dict[str, Any] = (
        {"dmd": {"driver": "sim"}, "detector": {"driver": "sim"}} if built_in else _read(device)
    )
    for key, value in (changes or {}).items():
        *sections, name = key.split(".")
        table = tables
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise SpcError(f"Cannot set {key}: {section} is a value, not a section.")
        table[name] = value
    try:
        settings = RigSettings.model_validate(tables)
    except ValidationError as error:
        raise SpcError(f"{device}: {explain(error)}") from error
    if built_in and "white_v" not in tables["detector"] and not settings.simulator.calibration:
        detector = settings.detector.model_copy(update={"white_v": settings.simulator.white_v})
        return settings.model_copy(update={"detector": detector})
    return settings


def find_devices() -> dict[str, dict[str, Any]]:
    """For each driver: its `section`, the devices `found`, and any `problem` in looking."""
    drivers: dict[str, dict[str, Any]] = {}
    for section in ("dmd", "detector"):
        for entry in entry_points(group=f"spc_hw.{section}s"):
            if (driver := entry.load()).simulated:
                continue
            found, problem = [], None
            try:
                found = driver.find()
            except SpcError as error:
                problem = str(error).removeprefix(f"{section}: ")
            drivers[entry.name] = {"section": section, "found": found, "problem": problem}
    return drivers


def _read(device: PathLike) -> dict[str, Any]:
    path = Path(device)
    if not path.is_file():
        raise SpcError(f"The device must be 'sim' or a rig file, and there is no file {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise SpcError(f"{path} is over {MOST_BYTES >> 20} MiB, so it is not a rig file.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SpcError(f"{path} is not UTF-8 text. Save the rig file as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SpcError(f"{path} is not valid TOML: {error}") from error
    match tables:
        case {"simulator": {"calibration": str(name)}}:
            tables["simulator"]["calibration"] = str(path.parent / name)
    return tables
