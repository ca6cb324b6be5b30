"""What commands print when they are done."""

import json
from collections import Counter
from collections.abc import Mapping

from spc_hw.errors import SpcError
from spc_hw.frames import ADVICE, Status
from spc_hw.progress import console


def report(facts: Mapping[str, object], as_json: bool) -> None:
    """Print facts on standard output."""
    print(json.dumps(facts, indent=2) if as_json else "\n".join(_lines(facts, "")))


def _lines(facts: Mapping[str, object], indent: str) -> list[str]:
    lines = []
    for name, value in facts.items():
        if isinstance(value, Mapping):
            lines += [f"{indent}{name}:", *_lines(value, indent + "  ")] if value else []
        elif value is not None:
            lines.append(f"{indent}{name}: {f'{value:.6g}' if isinstance(value, float) else value}")
    return lines


def report_frames(counts: Counter[Status], as_json: bool) -> None:
    """Say how a run or a replay went, and fail if it gave no picture at all."""
    bad = {status: count for status, count in counts.items() if status is not Status.GOOD}
    if as_json:
        report({"frames": counts.total(), "good": counts[Status.GOOD], "bad": bad}, as_json)
    else:
        print(f"{counts.total()} frames: {counts[Status.GOOD]} good, {sum(bad.values())} bad")
    for status, count in bad.items():
        console.print(f"{count} {status}: {ADVICE[status]}")
    if not counts[Status.GOOD]:
        raise SpcError("No frame was good.")
