"""Training as it is used: the commands, stopping and going on, several ranks, and sweeps."""

import csv
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import spc_hw
from helpers import command, smooth_scenes, wait_until
from spc_hw.pictures import to_eight_bit
from spc_training import loop
from spc_training.settings import TrainingSettings
from spc_training.sweep import Grid, run_sweep
from spc_training.trainer import fit

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def stack(box_set):
    np.save("boxes.npy", box_set.training)
    return "--data boxes.npy --no-augment --size 13x10 --count 12"


def interrupt_at(monkeypatch, last_step):
    """Press Ctrl-C, once, in the middle of a step."""
    step, pressed = loop.Trainer._step, []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def interrupted(self, *arguments):
        if self.position.step == last_step and not pressed:
            pressed.append(signal.raise_signal(signal.SIGINT))
        step(self, *arguments)

    monkeypatch.setattr(loop.Trainer, "_step", interrupted)


def test_train_on_a_folder_then_run():
    Path("my pictures").mkdir()
    for number, scene in enumerate(smooth_scenes(30, (24, 24))):
        Image.fromarray(to_eight_bit(scene)).save(f"my pictures/{number}.png")
    line = "spc train --task recover --size 40x28 --count 25 --epochs 0.07 --json --data"
    assert json.loads(command(line, "my pictures").stdout)["validation_psnr_db"] > 25
    assert Image.open("learned.png").width > 1000
    assert not Path("learned.checkpoint").exists()
    assert "3 good" in command("spc-run --patterns learned.npz --frames 3 --out a.npy").stdout
    assert np.load("a.npy").shape == (3, 28, 40)
    facts = json.loads(command("spc evaluate learned.npz --json --data", "my pictures").stdout)
    assert facts["psnr_db"] > 25
    assert "already exists" in command(line, "my pictures", fails=True).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("train --size 300", "from 4 to 256"),
        ("train --prior cauchy", "'laplacian'"),
        ("train --resume", "no learned.checkpoint"),
        ("train --task classify", "--labels"),
        ("train --labels boxes.npy", "--task classify"),
        ("sweep --means 0;1", "numbers with commas"),
    ],
)
def test_mistakes_are_named(stack, flags, message):
    assert message in command(f"spc {flags} --data boxes.npy", fails=True).stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a computer with no GPU")
def test_asking_for_an_absent_gpu(box_set):
    with pytest.raises(spc_hw.SpcError, match="no CUDA device"):
        fit(box_set, TrainingSettings(accelerator="cuda"))


@pytest.mark.parametrize("options", [{}, {"task": "classify"}, {"recipe": "paper", "epochs": 0.3}])
def test_a_resumed_run_ends_just_as_a_plain_one(box_set, monkeypatch, options):
    settings = TrainingSettings(**{"count": 12, "epochs": 1} | options)
    plain = fit(box_set, settings).recipe.camera.state_dict()
    interrupt_at(monkeypatch, 6)
    stopped = fit(box_set, settings, checkpoint="run.checkpoint")
    assert (stopped.finished, stopped.position.step) == (False, 7)
    monkeypatch.setattr(type(stopped.recipe), "design", None)  # it must not start again
    resumed = fit(box_set, settings, checkpoint="run.checkpoint")
    assert resumed.finished
    torch.testing.assert_close(resumed.recipe.camera.state_dict(), plain, rtol=0, atol=0)


def test_a_checkpoint_of_another_run_is_kept_unless_overwritten(box_set):
    path, other = Path("run.checkpoint"), TrainingSettings(epochs=0.1, seed=1)
    fit(box_set, TrainingSettings(epochs=0.1), checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(spc_hw.SpcError, match="with seed = 0"):
        fit(box_set, other, checkpoint=path)
    assert path.read_bytes() == content
    path.write_bytes(content[:1000])
    with pytest.raises(spc_hw.SpcError, match="damaged"):
        fit(box_set, other, checkpoint=path)
    assert fit(box_set, other, checkpoint=path, overwrite=True).finished


@needs_signals
def test_the_same_command_goes_on_after_a_kill_and_after_ctrl_c(stack):
    script = (
        "import spc_training.loop as t, spc_hw.cli as c; t.CHECKPOINT_INTERVAL_S = 0.5; c.main()"
    )
    line = f"train {stack} --epochs 5"
    for number in (signal.SIGKILL, signal.SIGINT):
        start = [sys.executable, "-c", script, *line.split()]
        with subprocess.Popen(start, stderr=subprocess.PIPE, text=True) as child:
            if number == signal.SIGKILL:
                wait_until(Path("learned.checkpoint").exists)
            else:
                assert "Going on from" in child.stderr.readline()
            child.send_signal(number)
            remarks = child.communicate(timeout=120)[1]
    assert "run the same command again" in remarks
    early = spc_hw.load_patterns("learned.npz").meta
    assert "Going on from" in command(f"spc {line} --resume").stderr
    whole = spc_hw.load_patterns("learned.npz").meta
    assert (early.training["finished"], whole.training["finished"]) == (False, True)
    assert whole.scores["validation_psnr_db"] > early.scores["validation_psnr_db"] > 12
    assert not Path("learned.checkpoint").exists()


def test_two_ranks_learn_as_one_does(stack):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"torchrun --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} --no-python"
    line = f"spc train {stack} --epochs 2 --json --out"
    two = json.loads(command(f"{launch} {line} two.npz").stdout)
    one = json.loads(command(f"{line} one.npz").stdout)
    assert two["validation_psnr_db"] == pytest.approx(one["validation_psnr_db"], abs=0.5)
    training = spc_hw.load_patterns("two.npz").meta.training
    assert (training["ranks"], training["epochs"]) == (2, pytest.approx(2, abs=0.05))


def test_a_sweep_goes_on_where_it_stopped(box_set, monkeypatch, capsys):
    settings = TrainingSettings(count=12, epochs=0.2)
    first = run_sweep(box_set, settings, Grid(["gaussian"], [0], [1]), "sweep")
    wider = Grid(["gaussian", "laplacian"], [0], [0.5, 1])
    interrupt_at(monkeypatch, 2)
    with pytest.raises(spc_hw.SpcError, match="was stopped"):
        run_sweep(box_set, settings, wider, "sweep")
    capsys.readouterr()
    summary = run_sweep(box_set, settings, wider, "sweep")
    remarks = capsys.readouterr().err
    assert (remarks.count("Going on from"), remarks.count(" dB\n")) == (1, 3)
    assert summary["none"] == first["none"]
    with Path("sweep/sweep.csv").open() as file:
        assert [row["prior"][0] for row in csv.DictReader(file)] == list("nggll")
    assert {path.suffix for path in Path("sweep").iterdir()} == {".csv", ".json", ".png"}
    with pytest.raises(spc_hw.SpcError, match="count = 12"):
        run_sweep(box_set, TrainingSettings(count=13, epochs=0.2), wider, "sweep")


def test_the_sweep_command(stack):
    line = f"spc sweep {stack} --epochs 0.1 --priors Laplacian --means -1,1 --spreads 2 --repeats 2"
    summary = json.loads(command(line, "--json").stdout)
    assert summary["laplacian"]["best_mean"] in (-1, 1)
    assert summary["none"]["seeds_deviation"] > 0
    assert Image.open(summary["picture"]).width > 500
