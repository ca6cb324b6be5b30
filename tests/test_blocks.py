"""Block patterns: the designs of Shah et al., their estimators, and the learned decoders."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import multivariate_normal

import spc_hw
from helpers import ROOT, boxes, command, pictures, simulate, smooth_scenes
from spc_hw import PatternSet, SpcError, load_decoder, load_patterns, mean_psnr_db, psnr_db
from spc_hw.classical import named_patterns
from spc_hw.data import Dataset
from spc_hw.operators import Blocks, Matrix
from spc_hw.operators.blocks import cut
from spc_training.design.coherence import average_coherence, coherence_design, dct_basis
from spc_training.design.designer import design, mixture_of
from spc_training.design.estimator import MixtureDecoder
from spc_training.design.mixture import Mixture
from spc_training.design.mmse import Noise, error_and_gradient
from spc_training.design.settings import DesignSettings
from spc_training.settings import TrainingSettings
from spc_training.trainer import train

SETTINGS = DesignSettings(block=4, count=5, components=6, seconds=1)


def mixed_scenes(count, shape, seed):
    return 0.5 * boxes(count, shape, seed)[0] + 0.5 * smooth_scenes(count, shape, seed)


@pytest.fixture(scope="module")
def dataset():
    return Dataset("mixed", mixed_scenes(1500, (12, 12), 0), mixed_scenes(50, (12, 12), 1))


@pytest.fixture(scope="module")
def mixture(dataset):
    return mixture_of(dataset, SETTINGS)


@pytest.fixture(scope="module")
def designed(dataset, mixture):
    return design("mmse", dataset, SETTINGS, mixture)


@pytest.mark.parametrize("relative", [0, 0.05])
def test_the_analytic_gradient_is_that_of_autograd(relative):
    torch.manual_seed(0)
    roots = torch.randn(3, 9, 9, dtype=torch.float64)
    weights = torch.tensor([0.2, 0.3, 0.5], dtype=torch.float64)
    mixture = Mixture(weights, roots @ roots.mT + 0.1 * torch.eye(9), 0.4)
    patterns = torch.rand(4, 9, dtype=torch.float64, requires_grad=True)
    variance = 0.3**2 + (relative * 0.4 * patterns.sum(1).mean()) ** 2
    posteriors = (mixture.covariances.inverse() + patterns.T @ patterns / variance).inverse()
    expected = weights @ posteriors.diagonal(dim1=1, dim2=2).sum(1)
    expected.backward()
    error, gradient = error_and_gradient(patterns.detach(), mixture, Noise(0.3, relative))
    assert error.item() == pytest.approx(expected.item(), rel=1e-6)
    assert torch.allclose(gradient, patterns.grad, rtol=1e-5)
    if not relative:
        printed = (
            -2 / variance * patterns @ (weights[:, None, None] * posteriors @ posteriors).sum(0)
        )
        assert torch.allclose(gradient, printed, rtol=1e-5)


@pytest.mark.parametrize("kind", ["ple", "mean"])
def test_the_estimators_are_the_textbook_ones(kind, mixture):
    rng = np.random.default_rng(0)
    rows = rng.random((12, 16))
    spread = 10**-2.5 * rows.sum(1).max()
    scene = mixed_scenes(300, (12, 12), 2).reshape(-1, 12)
    values = rng.normal(cut(scene, (4, 4)).reshape(-1, 3, 16) @ rows.T, spread)
    estimates, evidence = [], []
    for weight, covariance in zip(
        mixture.weights, mixture.covariances.double().numpy(), strict=True
    ):
        gram = rows @ covariance @ rows.T + spread**2 * np.eye(12)
        estimates.append(values @ np.linalg.solve(gram, rows @ covariance))
        evidence.append(float(weight) * multivariate_normal(cov=gram).pdf(values))
    shares = (
        np.array(evidence) / sum(evidence) if kind == "mean" else evidence == np.max(evidence, 0)
    )
    expected = (shares[..., None] * estimates).sum(0).clip(0, 1)
    decoder = MixtureDecoder(torch.tensor(rows), (4, 4), mixture, kind)
    result = cut(decoder(torch.tensor(values[None]).float()).numpy()[0], (4, 4))
    assert np.quantile(np.abs(result.reshape(expected.shape) - expected), 0.99) < 1e-3


@pytest.mark.parametrize(("entries", "kind"), [("grey", "grey"), ("01", "0/1"), ("pm1", "±1")])
def test_the_mmse_design_beats_random_patterns(entries, kind, dataset, mixture):
    settings = SETTINGS.model_copy(update={"entries": entries})
    made, random = (design(name, dataset, settings, mixture) for name in ("mmse", "random"))
    assert made.kind == kind
    assert made.meta.scores["validation_psnr_db"] > random.meta.scores["validation_psnr_db"] + 0.5


def test_the_coherence_design_lowers_the_coherence():
    basis, rows = dct_basis((8, 8)), coherence_design((8, 8), 16, "grey")
    start = torch.rand(16, 64, generator=torch.Generator().manual_seed(0))
    assert average_coherence(rows @ basis) < 0.99 * average_coherence(start @ basis)
    assert (rows.min(), rows.max()) == (0, 1)


@pytest.mark.parametrize("device", ["sim", ROOT / "examples/rigs/dlpc900-ni.toml"])
def test_grey_blocks_run_through_a_rig(device, designed):
    patterns, scene = designed.covering((8, 16)), smooth_scenes(1, (8, 16))[0]
    keys = {"simulator.realtime": False}
    with spc_hw.open_rig(device, patterns, emulate=True, scene=scene, changes=keys) as rig:
        result = pictures(patterns, list(rig.frames(1)))[0]
    ideal = load_decoder(patterns)(patterns.measure(scene))
    assert psnr_db(result * ideal.mean() / result.mean(), ideal) > 33


def test_a_frame_of_blocks_that_is_mostly_noise_is_bad(designed):
    frames = simulate(designed, smooth_scenes(1, (12, 12)), 3, noise_v=0.5)
    assert not any(frame.good for frame in frames)


def test_the_masks_index_gives_each_bit_planes_weight():
    grey = PatternSet(Blocks(Matrix(np.array([[[0, 1 / 3], [2 / 3, 1]]])), (2, 4)))
    grey.save("grey.npz")
    command("spc export grey.npz --out masks --mirrors 4x2")
    rows = list(csv.DictReader(Path("masks/index.csv").read_text().splitlines()))
    rebuilt = np.zeros((2, 2, 4))
    for row in rows[::2]:
        mask = np.asarray(Image.open(f"masks/{row['file']}"))
        rebuilt[int(row["pattern"])] += float(row["weight"]) * mask
    assert rebuilt == pytest.approx(grey.patterns)


@pytest.mark.parametrize("block", [4, 5])
def test_a_learned_block_decoder_takes_any_size(block):
    shape = (3 * block, 3 * block)
    dataset = Dataset("mixed", mixed_scenes(1500, shape, 0), mixed_scenes(50, shape, 1))
    learned = train(dataset, TrainingSettings(block=block, count=4, epochs=1))
    assert learned.block.patterns.shape == (4, block, block)
    for size in (shape, (5 * block, 2 * block)):
        scenes, patterns = mixed_scenes(20, size, 3), learned.covering(size)
        linear_db = mean_psnr_db(load_decoder(patterns, "wiener"), scenes)
        assert mean_psnr_db(load_decoder(patterns), scenes) > linear_db + 0.5
    single = learned.covering((block, block))
    assert not load_decoder(single)(np.zeros(4)).any()
    with pytest.raises(SpcError, match=f"--size {2 * block}x{block}"):
        learned.covering((block, block + 1))


@pytest.mark.parametrize("name", ["hadamard", "fourier:3", "raster"])
def test_a_decoder_is_learned_for_any_standard_set(name):
    shape = (16, 16) if name == "hadamard" else (10, 13)
    dataset = Dataset("boxes", boxes(3000, shape, 0)[0], boxes(50, shape, 1)[0])
    fixed, noise = named_patterns(name, shape, 60), 2e-4
    settings = TrainingSettings(epochs=2, batch=32, noise=noise)
    learned = train(dataset, settings, patterns=fixed)
    assert learned.hash == fixed.hash
    linear_db = mean_psnr_db(load_decoder(fixed), dataset.validation, noise)
    assert learned.meta.scores["validation_psnr_db"] > linear_db + 1


def test_the_commands_design_score_run_and_replay():
    Path("photos").mkdir()
    for number, scene in enumerate(smooth_scenes(12, (70, 90))):
        Image.fromarray((255 * scene).astype(np.uint8)).save(f"photos/{number}.png")
    command(
        "spc design mmse --data photos --block 8 --count 6 --components 3 --blocks 2000 --seconds 1"
    )
    assert Path("designed.png").exists()
    scored = command(
        "spc evaluate designed.npz --data photos --relative-noise 0.01 --json --out e.png"
    )
    assert json.loads(scored.stdout)["psnr_db"] > 35
    command(
        "spc-run --patterns designed.npz --size 24x16 --frames 2 --no-view --fast "
        "--record r.spc --out a.npy"
    )
    command("spc decode r.spc --patterns designed.npz --out b.npy")
    assert np.load("a.npy").shape == (2, 16, 24)
    assert np.load("b.npy") == pytest.approx(np.load("a.npy"), abs=1e-4)
    assert load_patterns("designed.npz").describe()["block"] == "6 patterns of 8x8"
