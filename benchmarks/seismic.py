"""Receiver masks at a transmittance of 0.6, on held-out shots, over three seeds.

python benchmarks/seismic.py GATHERS-FOLDER seam|stratton|stratton-far [--epochs 2]

The folder holds `seam_foothills_8shots_u8.npy` and `stratton_9shots_u8.npy`. Each mask gets a
decoder of its own, trained in the same way.
"""

import argparse
from pathlib import Path

import numpy as np

from spc_training.seismic.designer import design_survey, score
from spc_training.seismic.restoring import Design, interpolate
from spc_training.seismic.settings import SurveySettings
from spc_training.settings import TrainingSettings

SURVEYS = {  # the file, and the places in it of the shots that train, validate and test
    "seam": ("seam_foothills_8shots_u8.npy", [0, 1, 2, 3, 4], [5], [6, 7]),
    "stratton": ("stratton_9shots_u8.npy", [0, 1, 5, 6], [2], [7, 8]),
    "stratton-far": ("stratton_9shots_u8.npy", [3, 4, 5, 6, 8], [7], [0, 1]),
}
CASES = [
    *((mask, "none") for mask in ("random", "jittered", "even")),
    *(("learned", prior) for prior in ("none", "gaussian", "laplacian")),
]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("survey", choices=SURVEYS)
    parser.add_argument("--epochs", type=float, default=2)
    options = parser.parse_args()
    file, *parts = SURVEYS[options.survey]
    training, validation, test = (np.load(options.folder / file)[part] - 127.0 for part in parts)
    print("| Mask | Prior | Linear PSNR | SNR | Network PSNR | SNR |")
    for mask, prior in CASES:
        rows = []
        for seed in range(3):
            shared = TrainingSettings(prior=prior, seed=seed, epochs=options.epochs)
            design = Design(design_survey(training, validation, SurveySettings(mask=mask), shared))
            rows.append(
                [v for f in (interpolate, design) for v in score(f, design.mask, test).values()]
            )
        cells = [
            f"{np.mean(column):.2f} ± {np.std(column, ddof=1):.2f}" for column in np.transpose(rows)
        ]
        print("|", " | ".join([mask, prior, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
