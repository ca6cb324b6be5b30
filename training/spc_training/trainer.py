"""From scenes to a finished pattern set."""

import time

import torch
from torch import nn

from spc_hw.data import Dataset
from spc_hw.decoding import load_decoder
from spc_hw.patterns import Meta, PatternSet
from spc_hw.progress import progress
from spc_hw.scoring import mean_psnr_db
from spc_hw.sim.drawings import suitable_drawing
from spc_training.camera import Camera
from spc_training.export import export_decoder
from spc_training.loop import Trainer
from spc_training.settings import TrainingSettings


def train(dataset: Dataset, settings: TrainingSettings) -> PatternSet:
    """Learn ±1 patterns with their decoder. The scores in `meta` are the exported model's."""
    started = time.monotonic()
    training, validation = torch.from_numpy(dataset.training), torch.from_numpy(dataset.validation)
    count = settings.count_for(training[0].numel())
    with torch.random.fork_rng(devices=[]), progress("Training") as report:
        torch.manual_seed(settings.seed)
        camera = Camera(training, count, settings.noise)
        trainer = Trainer(camera, training, validation, settings)
        trainer.run(report)

    with torch.no_grad():
        signs, decoder = camera.bind()
    patterns = PatternSet(signs.reshape(-1, *training.shape[1:]).numpy())
    clipped = nn.Sequential(decoder, nn.Hardtanh(0, 1))
    model = export_decoder(clipped, patterns, dataset.validation[:32])
    exported = load_decoder(PatternSet(patterns.patterns, model))
    prior = {
        "kind": settings.prior,
        "mean": settings.prior_mean,
        "spread": settings.prior_spread,
        "weight": settings.prior_weight,
    }
    meta = Meta(
        task=settings.task,
        data=dataset.name,
        seed=settings.seed,
        prior=None if settings.prior == "none" else prior,
        training={
            "noise": settings.noise,
            "epochs": round(trainer.scenes_seen / len(training), 2),
            "minutes": round((time.monotonic() - started) / 60, 1),
            "threads": torch.get_num_threads(),
        },
        scores={
            "validation_psnr_db": round(
                mean_psnr_db(exported, dataset.validation, settings.noise), 2
            )
        },
        demo_scene=suitable_drawing(dataset.validation),
    )
    return PatternSet(patterns.patterns, model, meta)
