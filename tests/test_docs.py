"""The docs' examples run, and their tables name every setting."""

import re
import runpy

import pytest

from helpers import ROOT
from spc_hw.placement import Placement
from spc_hw.sim.devices import SimDetectorSettings, SimDmdSettings
from spc_hw.sim.settings import Faults, SimulatorSettings


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_bench_script_runs(capsys):
    runpy.run_path(str(ROOT / "examples/bench.py"))
    assert len(capsys.readouterr().out.splitlines()) == 10


@pytest.mark.parametrize(
    ("page", "sections"),
    [
        ("rigs.md", [SimDmdSettings, SimDetectorSettings, Placement]),
        ("simulator.md", [SimulatorSettings, Faults]),
    ],
)
def test_every_key_is_documented(page, sections):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [
        key for section in sections for key in section.model_fields if f"`{key}`" not in text
    ] == []
