import json

import numpy as np
import pytest
from PIL import Image
from skimage.metrics import structural_similarity

import spc_hw
from helpers import command, smooth_scenes
from spc_hw.metrics import confusion_matrix, mean_accuracy


def test_ssim_agrees_with_scikit_image():
    scenes = smooth_scenes(3, (20, 31))
    noisy = np.random.default_rng(0).normal(scenes, 0.05).clip(0, 1)
    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    expected = [structural_similarity(*pair, **options) for pair in zip(noisy, scenes, strict=True)]
    np.testing.assert_allclose(spc_hw.ssim(noisy, scenes), expected, atol=1e-5)
    assert spc_hw.ssim(scenes[0, :4, :5], scenes[0, :4, :5]) == pytest.approx(1)


def test_accuracy_is_the_mean_over_the_classes_that_occur():
    confusion = confusion_matrix(np.array([0, 0, 0, 0, 2]), np.array([0, 0, 0, 0, 1]), 3)
    assert confusion.tolist() == [[4, 0, 0], [0, 0, 0], [0, 1, 0]]
    assert mean_accuracy(confusion) == 0.5


def test_evaluate_draws_a_picture_grid(walsh_file, scenes):
    np.save("scenes.npy", scenes)
    line = f"spc evaluate {walsh_file} --data scenes.npy --noise 0.001 --json --out"
    facts = json.loads(command(line, "grid.png").stdout)
    assert facts["psnr_db"] == pytest.approx(-20 * np.log10(0.001 * 64 / 8), abs=1)
    assert 0.98 < facts["ssim"] < 1
    assert Image.open("grid.png").width > 1000
    assert "already exists" in command(line, "grid.png", fails=True).stderr
    assert "must end in" in command(line, "grid.txt", fails=True).stderr
