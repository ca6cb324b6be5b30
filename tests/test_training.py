import json
import math
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import spc_hw
from helpers import ROOT, command, smooth_scenes
from spc_hw.data import Dataset
from spc_hw.pictures import to_bytes
from spc_training.camera import Camera
from spc_training.export import export_decoder
from spc_training.loop import Trainer
from spc_training.priors import gaussian_kl
from spc_training.settings import TrainingSettings
from spc_training.statistics import GAIN_NOISE, SecondMoment
from spc_training.trainer import train


def boxes(count, shape, seed):
    """Sharp-edged scenes, on which a network can beat a linear decoder."""
    rng = np.random.default_rng(seed)
    scenes = np.zeros((count, *shape), np.float32)
    for scene in scenes:
        top, left = rng.integers(0, 6, 2)
        scene[top : top + rng.integers(3, 6), left : left + rng.integers(3, 6)] = rng.uniform(
            0.4, 1
        )
    return scenes


BOXES = Dataset("boxes", boxes(2000, (10, 13), 0), boxes(100, (10, 13), 1))


def test_the_kl_term_is_the_closed_form():
    measurements = 3 * torch.tensor([[1.0], [2.0], [3.0]])  # mean 2 and spread 1, over 9 pixels
    expected = math.log(0.5 / 1) + (1 + (2 - 0.3) ** 2) / (2 * 0.5**2) - 0.5
    assert gaussian_kl(measurements, 9, 0.3, 0.5).item() == pytest.approx(expected)
    assert gaussian_kl(measurements, 9, 2, 1).item() == pytest.approx(0, abs=1e-6)


def test_the_wiener_gain_solves_the_normal_equations():
    torch.manual_seed(0)
    moment = SecondMoment(torch.from_numpy(BOXES.training))
    full, patterns = moment(torch.eye(130)), torch.randn(12, 130).sign()
    scenes = torch.from_numpy(BOXES.training).flatten(1)
    torch.testing.assert_close(full, scenes.T @ scenes / len(scenes), atol=2e-3, rtol=0)
    gram = patterns @ full @ patterns.T
    gram += torch.diag(0.1**2 + GAIN_NOISE**2 * gram.diagonal())
    torch.testing.assert_close(
        gram @ moment.wiener(patterns, 0.1)[0], patterns @ full, atol=1e-4, rtol=0
    )


def learned(**options):
    torch.manual_seed(0)
    scenes = torch.from_numpy(BOXES.training)
    camera = Camera(scenes, 12, 1e-4)
    settings = TrainingSettings(epochs=3, **options)
    Trainer(camera, scenes, torch.from_numpy(BOXES.validation), settings).run(lambda *_: None)
    return camera.sensing().detach()


def test_training_repeats_and_the_prior_moves_the_measurements():
    scenes = torch.from_numpy(BOXES.validation).flatten(1)
    pulled = learned(prior_weight=5, prior_mean=0.5)
    assert torch.equal(pulled, learned(prior_weight=5, prior_mean=0.5))
    with_prior, without = (
        gaussian_kl(scenes @ p.T, 130, 0.5, 1) for p in (pulled, learned(prior="none"))
    )
    assert with_prior < without - 0.05


def test_the_network_beats_a_linear_decoder_on_any_shape():
    patterns = train(BOXES, TrainingSettings(count=12, epochs=10))
    assert (patterns.kind, patterns.patterns.shape) == ("±1", (12, 10, 13))
    assert patterns.meta.prior["kind"] == "gaussian"
    assert str(ROOT).encode() not in patterns.to_bytes()
    best_linear = np.linalg.lstsq(
        patterns.measure(BOXES.training), BOXES.training.reshape(2000, -1)
    )[0]
    linear = (patterns.measure(BOXES.validation) @ best_linear).reshape(-1, 10, 13)
    score_db = spc_hw.mean_psnr_db(spc_hw.load_decoder(patterns), BOXES.validation, 1e-4)
    assert score_db == pytest.approx(patterns.meta.scores["validation_psnr_db"], abs=0.01)
    assert score_db > spc_hw.psnr_db(linear, BOXES.validation).mean() + 2


def test_an_export_that_differs_from_torch_is_refused(walsh, scenes):
    class TwoFaced(torch.nn.Module):
        def forward(self, measurements):
            return measurements.reshape(-1, 8, 8) + float(torch.compiler.is_exporting())

    with pytest.raises(spc_hw.SpcError, match="differs from the torch one"):
        export_decoder(TwoFaced(), walsh, scenes)


@pytest.fixture
def folder():
    Path("my pictures").mkdir()
    for number, scene in enumerate(smooth_scenes(30, (24, 24))):
        Image.fromarray(to_bytes(scene)).save(f"my pictures/{number}.png")
    return "my pictures"


def test_train_on_a_folder_then_run(folder):
    line = "spc train --task recover --size 16 --count 25 --epochs 0.2 --json --data"
    assert json.loads(command(line, folder).stdout)["validation_psnr_db"] > 25
    assert Image.open("learned.png").width > 1000
    assert "3 good" in command("spc-run --patterns learned.npz --device sim --frames 3").stdout
    assert (
        json.loads(command("spc evaluate learned.npz --json --data", folder).stdout)["psnr_db"] > 25
    )
    assert "already exists" in command(line, folder, fails=True).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_what_was_learned(folder):
    script = "import spc_hw.progress as p, spc_hw.cli as c; p.LOG_INTERVAL_S = 0.5; c.main()"
    line = [sys.executable, "-c", script, "train", "--data", folder, "--size", "8"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as child:
        next(remark for remark in child.stderr if "validation" in remark)
        child.send_signal(signal.SIGINT)
        assert "Stopping early" in child.communicate(timeout=120)[1]
    assert spc_hw.load_patterns("learned.npz").meta.scores["validation_psnr_db"] > 12
