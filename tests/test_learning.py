"""The parts of the method: priors, sensing layers, statistics, networks and recipes."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import spc_hw
from helpers import ROOT
from spc_hw.data import Dataset
from spc_hw.resizing import crop_and_resize as resize
from spc_training.export import export_decoder
from spc_training.networks.base import BackProjected
from spc_training.networks.paper import mobilenet_v2
from spc_training.priors import prior_divergence
from spc_training.recipes.default import DefaultRecipe
from spc_training.recipes.paper import PaperRecipe
from spc_training.recipes.varying import tumbled
from spc_training.rigs import GAIN_NOISE
from spc_training.sensing import LearnedSensing
from spc_training.settings import TrainingSettings
from spc_training.statistics import LinearModel, SecondMoment
from spc_training.trainer import fit, train
from spc_training.validation import validate


def fitted(dataset, **options):
    return fit(dataset, TrainingSettings(count=12, **options)).recipe


def test_the_kl_terms_are_the_closed_forms():
    values = torch.tensor([[1.0], [2.0], [3.0]])  # mean 2, σ = 1 and b = 2/3
    gaussian = math.log(0.5 / 1) + (1 + (2 - 0.3) ** 2) / (2 * 0.5**2) - 0.5
    laplacian = math.log(0.5 * 1.5) + (math.exp(-1.7 * 1.5) / 1.5 + 1.7) / 0.5 - 1
    assert prior_divergence(values, "gaussian", 0.3, 0.5) == pytest.approx(gaussian, abs=1e-3)
    assert prior_divergence(values, "laplacian", 0.3, 0.5) == pytest.approx(laplacian, abs=1e-3)
    assert prior_divergence(values, "gaussian", 2, 1) == pytest.approx(0, abs=1e-6)
    assert prior_divergence(values, "laplacian", 2, 2 / 3) == pytest.approx(0, abs=1e-6)


def test_each_kind_of_entry():
    start = torch.tensor([[-0.5, 0.0, 1.0, 0.5]])
    assert LearnedSensing(start, "pm1", soft=False)(final=False).tolist() == [[-1, 1, 1, 1]]
    soft = LearnedSensing(start, "01", soft=True)
    assert (soft(final=False).tolist(), soft().tolist()) == ([[0.25, 0.5, 1, 0.75]], [[0, 1, 1, 1]])
    assert soft.penalty().item() == pytest.approx((2 * 0.75**2 + 1) / 4)
    dense = LearnedSensing(start, "dense", soft=True)
    torch.testing.assert_close(dense().detach(), start / math.sqrt(1.5 / 4))
    assert dense.penalty() == 0


def test_the_wiener_gain_solves_the_normal_equations(box_set):
    torch.manual_seed(0)
    moment = SecondMoment(torch.from_numpy(box_set.training))
    full, patterns = moment(torch.eye(130)), torch.randn(12, 130).sign()
    scenes = torch.from_numpy(box_set.training).flatten(1)
    torch.testing.assert_close(full, scenes.T @ scenes / len(scenes), atol=2e-3, rtol=0)
    gram = patterns @ full @ patterns.T
    gram += torch.diag(0.1**2 + GAIN_NOISE**2 * gram.diagonal())
    torch.testing.assert_close(
        gram @ moment.wiener(patterns, 0.1)[0], patterns @ full, atol=1e-4, rtol=0
    )
    for count in (20, 100):  # from the principal components, and from waves
        rows = moment.leading(count)
        torch.testing.assert_close(rows @ rows.T, torch.eye(count), atol=1e-4, rtol=0)


def test_patterns_act_alike_on_scenes_before_and_after_enlarging(box_set):
    small, large = torch.from_numpy(box_set.validation), resize(box_set.validation, (20, 26))
    linear, patterns = LinearModel(large, (10, 13), TrainingSettings()), torch.randn(5, 520)
    np.testing.assert_allclose(linear.enlarge(small), large, atol=1e-6)
    measured = small.flatten(1) @ linear.acting(patterns).T
    np.testing.assert_allclose(measured, large.reshape(100, -1) @ patterns.numpy().T, atol=1e-4)
    assert linear.good_patterns(200).shape == (200, 520)


@pytest.mark.parametrize("prior", ["gaussian", "laplacian"])
def test_the_prior_moves_the_measurements(box_set, prior):
    def divergence(**options):
        patterns = fitted(box_set, epochs=1.5, **options).camera.finished()[0]
        scaled = torch.from_numpy(box_set.validation).flatten(1) @ patterns.T / math.sqrt(130)
        return prior_divergence(scaled, prior, 0.5, 1)

    assert divergence(prior=prior, prior_weight=5, prior_mean=0.5) < divergence(prior="none") - 0.05


def test_the_penalty_drives_the_entries_to_the_two_values(box_set):
    weak, strong = (
        fitted(box_set, epochs=3, binarise="penalty", rho=rho).camera.sensing.latent.abs().mean()
        for rho in (1e-6, 1000)
    )
    assert strong > weak + 0.1


@pytest.mark.parametrize(("entries", "kind"), [("pm1", "±1"), ("01", "0/1"), ("dense", "grey")])
def test_the_network_beats_a_linear_decoder_on_any_shape(box_set, entries, kind):
    patterns = train(box_set, TrainingSettings(count=12, epochs=5, entries=entries))
    assert (patterns.kind, patterns.patterns.shape) == (kind, (12, 10, 13))
    assert str(ROOT).encode() not in patterns.to_bytes()
    training, validation = box_set.training, box_set.validation
    best_linear = np.linalg.lstsq(patterns.measure(training), training.reshape(2000, -1))[0]
    linear = (patterns.measure(validation) @ best_linear).reshape(-1, 10, 13)
    score_db = spc_hw.mean_psnr_db(spc_hw.load_decoder(patterns), validation, 1e-4)
    assert score_db == pytest.approx(patterns.meta.scores["validation_psnr_db"], abs=0.01)
    assert score_db > spc_hw.psnr_db(linear, validation).mean() + 2


def test_bfloat16_learns_as_float32_does(box_set):
    few = replace(box_set, validation=box_set.validation[:20], class_names=None)
    scores = [validate(fitted(few, epochs=0.3, precision=p)).value for p in ("float32", "bfloat16")]
    assert scores[0] != scores[1]
    assert scores[0] == pytest.approx(scores[1], abs=0.2)


@pytest.mark.parametrize(
    ("options", "least"), [({"entries": "dense", "epochs": 5}, 13), ({"epochs": 1}, 12)]
)
def test_the_paper_recipe_recovers(box_set, options, least):
    patterns = train(box_set, TrainingSettings(count=30, recipe="paper", **options))
    assert patterns.meta.scores["validation_psnr_db"] > least
    assert patterns.kind == ("grey" if "entries" in options else "±1")


def test_the_paper_recipe_halves_its_rate_every_40_epochs(box_set):
    recipe = PaperRecipe(box_set, TrainingSettings(recipe="paper"), torch.device("cpu"))
    rates = []
    for epoch in (1, 39, 41, 79, 81):
        recipe.set_rates(epoch / recipe.default_epochs, 1843 * epoch)
        rates += {group["lr"] for group in recipe.optimisers[0].param_groups}
    assert rates == [1e-3, 1e-3, 5e-4, 5e-4, 2.5e-4]


def test_mobilenet_has_the_published_size():
    colour = 2 * 32 * 9  # the weights of two more input channels
    assert sum(p.numel() for p in mobilenet_v2(1000).parameters()) + colour == 3_504_872


@pytest.mark.parametrize("task", ["recover", "classify"])
@pytest.mark.parametrize("kind", [DefaultRecipe, PaperRecipe])
def test_a_step_keeps_every_tensor_on_the_accelerator(box_set, kind, task):
    """The `meta` device stands in for a GPU: it too refuses to mix with tensors on the CPU."""
    device = torch.device("meta")
    recipe = kind(box_set, TrainingSettings(task=task), device)
    scenes = torch.zeros(4, 10, 13, device=device)
    labels = torch.zeros(4, dtype=torch.long, device=device) if recipe.classes else None
    outputs, measurements = recipe.camera(recipe.augment(scenes, True), True, False)
    prior = prior_divergence(measurements, "laplacian", 0, 1)
    (recipe.loss(outputs, scenes, labels) + prior).backward()
    assert {p.grad.device for p in recipe.camera.parameters()} == {device}


def test_a_decoder_of_ones_own(box_set):
    settings = TrainingSettings(count=30, epochs=4)
    layers = nn.Linear(30, 64), nn.ReLU(), nn.Linear(64, 130), nn.Unflatten(1, (10, 13))
    learned = train(box_set, settings, decoder=nn.Sequential(*layers))
    assert learned.meta.scores["validation_psnr_db"] > 14
    projected = BackProjected(nn.Conv2d(1, 1, 3, padding=1), box_set.shape)
    recipe = fit(box_set, TrainingSettings(count=60, epochs=6), decoder=projected).recipe
    assert validate(recipe).value > 12
    with pytest.raises(spc_hw.SpcError, match=r"must give \(10, 13\) a scene, not \(5,\)"):
        train(box_set, settings, decoder=nn.Linear(30, 5))


def test_a_decoder_for_given_patterns(box_set):
    fixed = spc_hw.PatternSet(np.random.default_rng(0).integers(2, size=(20, 10, 13)))
    learned = train(box_set, TrainingSettings(epochs=2), patterns=fixed)
    assert (learned.hash, learned.meta.prior) == (fixed.hash, None)
    plain_db = spc_hw.mean_psnr_db(spc_hw.load_decoder(fixed), box_set.validation, 1e-4)
    assert learned.meta.scores["validation_psnr_db"] > plain_db + 3


def test_scenes_with_nothing_in_them_are_refused():
    black = np.zeros((9, 8, 8), np.float32)
    with pytest.raises(spc_hw.SpcError, match="all black"):
        train(Dataset("dark", black, black), TrainingSettings(epochs=1))


def test_an_export_that_differs_from_torch_is_refused(walsh, scenes):
    class TwoFaced(nn.Module):
        def forward(self, measurements):
            return measurements.reshape(-1, 8, 8) + float(torch.compiler.is_exporting())

    with pytest.raises(spc_hw.SpcError, match="differs from the torch one"):
        export_decoder(TwoFaced(), walsh, scenes)


@pytest.mark.parametrize(("shape", "kinds"), [((6, 6), 8), ((4, 6), 4)])
def test_tumbling_gives_each_kind_of_scene_and_leaves_the_most_alone(shape, kinds):
    torch.manual_seed(0)
    scene = torch.rand(shape)
    found, counts = tumbled(scene.expand(2000, *shape)).unique(dim=0, return_counts=True)
    assert len(found) == kinds
    torch.testing.assert_close(found[counts.argmax()], scene)
    for wanted in (scene.flip(0), 1 - scene):
        assert any(torch.equal(wanted, one) for one in found)


def test_only_a_run_that_asks_for_it_is_tumbled(box_set):
    scenes = torch.from_numpy(box_set.training[:50])
    for tumble in (False, True):
        recipe = fitted(box_set, epochs=0.01, tumble=tumble)
        assert torch.equal(recipe.augment(scenes, False), scenes) != tumble
