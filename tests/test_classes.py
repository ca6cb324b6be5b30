"""A classifier, from training to the live view and the output files."""

import csv
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import spc_hw
from helpers import command, simulate
from spc_hw.live.display import text_view
from spc_hw.live.state import Snapshot
from spc_hw.live.window import render
from spc_training.settings import TrainingSettings
from spc_training.trainer import train


@pytest.fixture(scope="module")
def classifier(box_set):
    return train(box_set, TrainingSettings(task="classify", count=20, epochs=6))


def test_it_is_right_at_any_brightness_and_has_no_opinion_in_the_dark(classifier, box_set):
    decode = spc_hw.load_decoder(classifier)
    assert decode.class_names == ["wide", "=tall"]
    for level in (1, 0.3):
        result = spc_hw.evaluate(
            decode, level * box_set.validation, box_set.validation_labels, 1e-4
        )
        assert result.scores["accuracy"] > 0.95
    dark = np.random.default_rng(0).normal(0, 1e-4 * 130, (50, 20))
    assert spc_hw.probabilities(decode(dark)).max() < 0.55


def test_classes_are_matched_by_name_or_by_number(classifier, box_set):
    decode, scenes = spc_hw.load_decoder(classifier), box_set.validation
    labels = box_set.validation_labels
    forms = labels, labels.astype(str), np.array(box_set.class_names)[labels]
    assert len({spc_hw.evaluate(decode, scenes, form).scores["accuracy"] for form in forms}) == 1
    with pytest.raises(spc_hw.SpcError, match="no class 'round'"):
        spc_hw.evaluate(decode, scenes[:1], np.array(["round"]))


def test_evaluate_gives_the_confusion_matrix(classifier, box_set):
    classifier.save("classes.npz")
    np.savez("test.npz", images=box_set.validation, labels=box_set.validation_labels)
    facts = json.loads(
        command("spc evaluate classes.npz --data test.npz --json --out c.png").stdout
    )
    assert facts["accuracy"] > 0.95
    assert sum(facts["confusion"]["=tall"]) == box_set.validation_labels.sum()
    assert Image.open("c.png").height > 800


def test_a_run_writes_classes_and_marks_bad_frames(classifier, box_set):
    classifier.save("classes.npz")
    scenes, labels = box_set.validation[:6].copy(), box_set.validation_labels[:6]
    scenes[2] = 0
    np.save("scenes.npy", scenes)
    line = "spc-run --patterns classes.npz --scene scenes.npy --set detector.white_v=auto --no-view"
    command(line, "--record", "run.spc", "--out", "live.npy")
    logits = np.load("live.npy")
    assert (logits.shape, np.isnan(logits).all(1).nonzero()[0].tolist()) == ((6, 2), [2])
    assert np.delete(logits.argmax(1) == labels, 2).all()

    with spc_hw.Recording("run.spc") as recording:
        for name in ("again.csv", "again.h5"):
            spc_hw.decode_recording(recording, name)
        with pytest.raises(spc_hw.SpcError, match="Cannot write classes to"):
            spc_hw.decode_recording(recording, "film.mp4")
    rows = list(csv.DictReader(Path("again.csv").read_text("utf-8").splitlines()))
    names = ["wide", "'=tall"]  # or a spreadsheet would run it
    assert [row["class"] for row in rows] == [names[n] * (i != 2) for i, n in enumerate(labels)]
    assert float(rows[0]["confidence"]) == float(rows[0][names[labels[0]]]) > 0.5
    with h5py.File("again.h5") as file:
        np.testing.assert_allclose(file["logits"], logits, atol=1e-4)
        assert file["class_names"].asstr()[:].tolist() == ["wide", "=tall"]


def test_the_views_show_the_class_of_a_good_frame_only(classifier, box_set, capsys):
    (frame,) = simulate(classifier, box_set.validation[:1], 1)
    good = Snapshot(Counter(), 0, 0, None, frame, np.log([0.25, 0.75]), ["wide", "[b]tall"])
    bad = replace(good, frame=replace(frame, status=spc_hw.Status.SYNC))
    for snapshot in (good, bad):
        text_view(picture=True).show(snapshot)
    assert capsys.readouterr().err.count("[b]tall 75%") == 1
    bars = [(render(s)[76:460, :404] == (90, 200, 255)).all(2).sum(1).max() for s in (good, bad)]
    assert bars == [0.75 * 344, 0]
