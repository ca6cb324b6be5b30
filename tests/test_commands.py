"""The installed commands, in processes of their own."""

import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageGrab

import spc_hw
from helpers import command, wait_until

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def test_run_record_decode_and_info():
    ran = command("spc-run --device sim --frames 4 --record run.spc --out live.npy --json")
    assert json.loads(ran.stdout) == {"frames": 4, "good": 4, "bad": {}}
    assert "no display" in ran.stderr
    command("spc decode run.spc --out again.npy")
    live = np.load("live.npy")
    assert (live.shape, live.dtype) == ((4, 64, 64), np.float32)
    np.testing.assert_allclose(np.load("again.npy"), live, atol=1e-5)
    facts = json.loads(command("spc info run.spc --json").stdout)
    assert (facts["frames"], facts["outcome"], facts["patterns"]["count"]) == (4, "finished", 200)
    assert "count: 102" in command("spc info fashion32").stdout


def test_a_stack_that_is_written_out_plays_once(walsh_file, scenes):
    np.save("stack.npy", scenes)
    line = f"spc run --patterns {walsh_file} --scene stack.npy --out a.npy --preset ideal --fast"
    command(line, "--set", "simulator.faults.extra_trigger=[5]")
    np.testing.assert_allclose(np.load("a.npy")[:5], scenes[:5], atol=1e-5)
    assert np.isnan(np.load("a.npy")[5:]).all()


def test_running_imports_neither_torch_nor_opencv():
    script = (
        "import atexit, sys, spc_hw.cli\n"
        "atexit.register(lambda: print({'torch', 'cv2'} & set(sys.modules)))\n"
        "spc_hw.cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "--frames", "1", "--no-view"],
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["1 frames: 1 good, 0 bad", "set()"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spc-run --patterns nope", "natural64"),
        ("spc-run --device nope.toml", "no file nope.toml"),
        ("spc-run --scene nope.png", "does not exist"),
        ("spc-run --out a.xyz", ".npy"),
        ("spc-run --record no/a.spc", "folder no does not exist"),
        ("spc-run --set oops", "KEY=VALUE"),
        ("spc-run --frames 2 --set detector.range_v=1", "Lower the gain"),
        ("spc decode nope.spc --out a.npy", "no recording"),
        ("spc train --data nope", "not a folder, a file"),
        ("spc train --data mnist --size 8 --count 65", "at most 64"),
        ("spc train --data mnist --prior cauchy", "'laplacian' or 'none'"),
    ],
)
def test_a_mistake_gives_a_message(line, message):
    assert message in command(line, fails=True).stderr


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_every_complete_frame(walsh_file, number):
    line = f"spc-run --patterns {walsh_file} --record a.spc --out a.npy --no-view --json"
    with subprocess.Popen(line.split(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert b"recorded" in child.stderr.readline()
        child.send_signal(number)
        count = json.loads(child.communicate(timeout=30)[0])["frames"]
    assert child.returncode == 0
    with spc_hw.Recording("a.spc") as recording:
        assert recording.outcome == "stopped"
        assert recording.counts().total() == len(np.load("a.npy")) == count > 0


@posix
@pytest.mark.parametrize("patterns", ["fashion32", "fashion32-classes"])
def test_a_terminal_gets_the_picture_or_the_class_bars(patterns, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = os.openpty()
    shown = b""
    with subprocess.Popen(["spc-run", "--patterns", patterns], stderr=theirs) as child:
        while not re.search("▀|█", shown.decode(errors="ignore")):
            shown += os.read(ours, 4096)
        child.kill()
    assert b"fps" in shown


def test_the_window_shows_the_scene_and_closes_on_q(display, walsh_file):
    np.save("grey.npy", np.full((8, 8), 0.6))
    line = f"spc-run --patterns {walsh_file} --scene grey.npy --preset ideal"
    with subprocess.Popen(line.split(), stdout=subprocess.PIPE, text=True) as child:
        try:
            screen = lambda: np.asarray(ImageGrab.grab(xdisplay=display))  # noqa: E731
            wait_until(lambda: (screen() == 153).all(-1).sum() >= 2 * 384**2)
            command("xdotool mousemove 200 200 click 1 key q")
            assert "0 bad" in child.communicate(timeout=30)[0]
        finally:
            child.kill()
    assert child.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="DISPLAY matters on Linux")
def test_a_display_that_does_not_answer_falls_back_to_the_terminal(monkeypatch):
    monkeypatch.setenv("DISPLAY", "no such display")
    assert "cannot open a window" in command("spc-run --frames 1").stderr
