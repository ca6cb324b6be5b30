"""`spc devices`."""

from spc_hw.cli.flags import Json
from spc_hw.cli.reports import report
from spc_hw.rigfile import find_devices


def devices(as_json: Json = False) -> None:
    """List the attached devices, for each driver, with the rig file key that selects them."""
    drivers = find_devices()
    if as_json:
        report(drivers, as_json)
        return
    for name, search in drivers.items():
        print(f"{name} ({search['section']})")
        for line in search["found"] or [search["problem"] or "None found."]:
            print(f"  {line}")
