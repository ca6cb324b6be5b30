import nidaqmx.errors
import numpy as np
import pytest

import spc_hw
from helpers import ROOT, hadamard, pictures, smooth_scenes
from spc_bridge.alp import emulator
from spc_bridge.alp.packing import pack

RIG = ROOT / "examples/rigs/alp-ni.toml"
PATTERNS, SCENES = hadamard(4), smooth_scenes(3, (4, 4))


def emulated(**changes):
    changes["simulator.realtime"] = False
    return spc_hw.open_rig(RIG, PATTERNS, emulate=True, scene=SCENES, changes=changes)


@pytest.mark.parametrize(
    ("width", "length", "first"),
    [(1024, 128, [0x80]), (1400, 176, [0, 0x80]), (1920, 256, [0x80]), (2560, 2560, [255, 0])],
)
def test_rows_are_packed_as_the_alp_wants(width, length, first):
    plane = np.zeros((2, width), bool, order="F")
    plane[1, 0] = True
    rows = pack(plane)
    assert (rows.shape, rows.flags.c_contiguous) == ((2, length), True)
    assert rows[1, : len(first)].tolist() == first


@pytest.mark.parametrize(
    ("mirrors", "memory"), [((1050, 1400), 99), ((1080, 1920), 20), ((800, 1280), 99)]
)
def test_the_alps_size_and_memory_are_read_from_it(monkeypatch, mirrors, memory):
    monkeypatch.setattr(emulator.AlpLibrary, "memory", memory)
    with emulated(**{"dmd.height": mirrors[0], "dmd.width": mirrors[1]}) as rig:
        assert rig.dmd.mirrors == mirrors
        assert rig.describe()["dmd"]["uploads"] == (1 if memory > 34 else 2)
        np.testing.assert_allclose(pictures(PATTERNS, rig.frames(3)), SCENES, atol=0.02)


def test_an_absent_alp_library_is_named(tmp_path):
    with pytest.raises(spc_hw.DeviceError, match=r"cannot load ViALUX.*library_folder"):
        spc_hw.open_rig(RIG, PATTERNS, changes={"dmd.library_folder": str(tmp_path)})


def test_an_absent_ni_driver_is_named_and_the_dmd_is_released(monkeypatch):
    def absent():
        raise nidaqmx.errors.DaqNotFoundError("Could not find an installation of NI-DAQmx.")

    with emulated() as rig:
        library = emulator.AlpLibrary(rig.bench, (768, 1024))
    monkeypatch.setattr("nidaqmx._library_interpreter.LibraryInterpreter", absent)
    with library.installed(), pytest.raises(spc_hw.DeviceError, match="NI-DAQmx driver is missing"):
        spc_hw.open_rig(RIG, PATTERNS)
    assert not library.allocated


def test_the_coerced_rate_and_range_are_read_back():
    with emulated(**{"detector.sample_rate_hz": 300_000, "detector.range_v": 4.5}) as rig:
        detector = rig.describe()["detector"]
    assert detector["rate_hz"] == pytest.approx(100e6 / 333)
    assert detector["high_v"] == pytest.approx(5, abs=0.01)
