"""The bridge's protocol, its recovery from faults, and its real firmware in simavr."""

import errno
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

import spc_hw
from conftest import need
from helpers import ROOT, hadamard, pictures, smooth_scenes, statuses, wait_until
from spc_bridge.serial_adc import protocol
from spc_bridge.serial_adc.driver import SerialSettings
from spc_bridge.serial_adc.emulator import Board
from spc_hw.acquisition.framing import Framer
from spc_hw.devices import Mark, Timing

PATTERNS, SCENE = hadamard(4), smooth_scenes(1, (4, 4))[0]
payloads = st.lists(st.binary(max_size=68), min_size=1, max_size=8)


def parse(stream, size):
    parser = protocol.Parser()
    return [
        p
        for start in range(0, len(stream), size)
        for _, p in parser.feed(stream[start : start + size])
    ]


@given(payloads=payloads, size=st.integers(1, 200))
def test_packets_come_through_however_they_are_cut(payloads, size):
    assert parse(b"".join(protocol.packet(protocol.DATA, p) for p in payloads), size) == payloads


@given(payloads=payloads, size=st.integers(1, 200), damage=st.data())
def test_damage_costs_only_its_own_packet(payloads, size, damage):
    packets = [protocol.packet(protocol.DATA, payload) for payload in payloads]
    victim = damage.draw(st.integers(0, len(packets) - 1))
    place = damage.draw(st.integers(0, len(packets[victim]) - 1))
    noise = damage.draw(st.binary(max_size=2) | st.just(b"\xa5D\x44"))
    packets[victim] = packets[victim][:place] + noise + packets[victim][place + 1 :]
    assert parse(b"".join(packets) + bytes(80), size) in (
        payloads,
        payloads[:victim] + payloads[victim + 1 :],
    )


def emulated(**changes):
    rig = ROOT / "examples/rigs/dlpc900-serial.toml"
    return spc_hw.open_rig(rig, PATTERNS, emulate=True, scene=SCENE, changes=changes)


@pytest.mark.parametrize("changes", [{}, {"detector.sampling": "free", "dmd.exposure_us": 600}])
@pytest.mark.parametrize("fault", ["lost byte", "reset"])
def test_the_driver_recovers(monkeypatch, fault, changes):
    send, sent = Board.send, []

    def faulty(board, data):
        sent.append(data[1:2])
        if sent[-1] != protocol.DATA or sent.count(protocol.DATA) != 12:
            send(board, data)
        elif fault == "reset":
            board.reset()
        else:
            send(board, data[:7] + data[8:])

    monkeypatch.setattr(Board, "send", faulty)
    with emulated(**changes) as rig:
        frames = list(rig.frames(30))
    assert "overrun" in statuses(frames)
    assert statuses(frames[-5:]) == ["good"] * 5
    assert spc_hw.psnr_db(pictures(PATTERNS, [f for f in frames if f.good]), SCENE).min() > 35


def test_other_firmware_is_refused(monkeypatch):
    monkeypatch.setattr(Board, "reset", lambda board: board.send(protocol.packet(b"H", b"\x09")))
    with pytest.raises(spc_hw.DeviceError, match=r"protocol 9.*Flash"):
        emulated()
    monkeypatch.setattr(Board, "reset", lambda board: board.send(b"Hello, world\r\n"))
    monkeypatch.setattr("spc_bridge.serial_adc.driver._GREETING_S", 0.5)
    with pytest.raises(spc_hw.DeviceError, match="spc-hw firmware"):
        emulated()


def test_a_port_that_is_absent_or_denied(monkeypatch, tmp_path):
    settings = SerialSettings(driver="serial", port=str(tmp_path / "absent"))
    with pytest.raises(spc_hw.DeviceError, match="spc devices"):
        settings.open()

    def denied(port):
        raise serial.SerialException(errno.EACCES, "Permission denied")

    monkeypatch.setattr(serial.Serial, "open", denied)
    with pytest.raises(spc_hw.DeviceError, match="dialout"):
        settings.open()


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    """Opens the real driver on the real firmware, which is given a train of triggers."""
    tools = (
        all(map(shutil.which, ("avr-gcc", "gcc", "make"))) and Path("/usr/include/simavr").is_dir()
    )
    need(tools, "gcc-avr, avr-libc and libsimavr-dev")
    build = tmp_path_factory.mktemp("firmware")
    subprocess.run(
        ["make", "-s", "-C", ROOT / "firmware_bridge/firmware", f"OUT={build}"], check=True
    )
    compile_bench = [
        "gcc",
        "-O2",
        "-I/usr/include/simavr",
        ROOT / "tests/simavr_bench.c",
        "-o",
        build / "bench",
    ]
    subprocess.run([*compile_bench, "-lsimavr", "-lelf", "-lutil"], check=True)

    @contextmanager
    def start(period_us, triggers, masks, **settings):
        command = [build / "bench", build / "bridge.elf", *map(str, (period_us, triggers, masks))]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as board:
            try:
                port = board.stderr.readline().strip()
                with closing(
                    SerialSettings(driver="serial", port=port, **settings).open()
                ) as bridge:
                    yield bridge
            finally:
                board.kill()

    return start


def timing(period_us):
    return Timing(period_us, period_us, 2.5 * period_us, 20)


def read(bridge, count):
    runs = []
    wait_until(
        lambda: runs.append(bridge.read()) or runs[-1].first + len(runs[-1].signal_v) >= count
    )
    assert sum(len(run.signal_v) for run in runs) == runs[-1].first + len(runs[-1].signal_v), (
        "lost some"
    )
    return runs


def expected_v(triggers):
    return (np.arange(triggers) * 37 % 4000 + 500) / 1000


@pytest.mark.parametrize(
    ("period_us", "triggers"), [(105, 10_000), (52, 4000), (62, 4000), (2000, 400)]
)
def test_the_firmware_loses_no_trigger(firmware, period_us, triggers):
    with firmware(period_us, triggers, 400) as bridge:
        bridge.arm(timing(period_us))
        runs = read(bridge, triggers + triggers // 400)
    signal_v, marks = (
        np.concatenate([getattr(r, n) for r in runs]).reshape(-1, 401)
        for n in ("signal_v", "marks")
    )
    assert (marks == [Mark.TRIGGER] * 400 + [Mark.GAP]).all()
    np.testing.assert_allclose(signal_v[:, :400].ravel(), expected_v(triggers), atol=0.01)
    np.testing.assert_allclose(signal_v[:, 400], 0.1, atol=0.01)


def test_the_firmware_marks_triggers_that_are_out_of_step(firmware):
    with firmware(160, 40, 40) as bridge:
        bridge.arm(timing(105))
        marks = np.concatenate([run.marks for run in read(bridge, 41)])
    assert marks.tolist() == [Mark.TRIGGER] + [Mark.IRREGULAR] * 39 + [Mark.GAP]


@pytest.mark.parametrize("rate_hz", [10_000, 20_000])
def test_the_firmware_runs_free(firmware, rate_hz):
    settings = {"sampling": "free", "sample_rate_hz": rate_hz, "settle_us": 100}
    with firmware(600, 200, 50, **settings) as bridge:
        sampling = bridge.arm(timing(600))
        runs = read(bridge, int(0.16 * rate_hz))
    framer = Framer(50, timing(600), sampling, SerialSettings(driver="serial", port="", **settings))
    frames = [frame for run in runs for frame in framer.feed(run)][:4]
    readings_v = np.concatenate([frame.readings_v for frame in frames])
    np.testing.assert_allclose(readings_v, expected_v(200), atol=0.01)
