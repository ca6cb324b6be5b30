import gzip
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from spc_hw import SpcError
from spc_hw.data import load_dataset, load_test_scenes
from spc_hw.data.idx import IDX_SETS, IdxSet
from spc_hw.data.natural import natural_scenes

NAME = "train-images-idx3-ubyte.gz"
CONTENT = bytes(16) + bytes(range(56)) * 28


@pytest.fixture
def published(tmp_path):
    Path("web").mkdir()
    Path("web", NAME).write_bytes(gzip.compress(CONTENT))
    return IdxSet(
        "tiny", f"{(tmp_path / 'web').as_uri()}/", {"train": hashlib.sha256(CONTENT).hexdigest()}
    )


def test_a_download_is_cached(published):
    assert published.pictures("train").shape == (2, 28, 28)
    Path("web", NAME).unlink()
    assert published.pictures("train")[0, 1, 0] == 28


def test_a_download_with_the_wrong_checksum_is_not_kept(published):
    with pytest.raises(SpcError, match="checksum"):
        replace(published, sha256={"train": "0"}).pictures("train")
    assert not list(Path("cache/tiny").iterdir())


def test_a_failed_download_says_what_to_do(published):
    Path("web", NAME).unlink()
    with pytest.raises(SpcError, match="--data-dir"):
        published.pictures("train")


def test_fashion_mnist_from_debian(fashion_folder):
    dataset = load_dataset("fashion-mnist", (32, 32))
    assert (dataset.training.shape, len(dataset.validation)) == ((59_000, 32, 32), 1000)
    with pytest.raises(SpcError, match="another data set"):
        IDX_SETS["mnist"].pictures("t10k", fashion_folder)


def test_mnist_from_a_given_folder(outside):
    assert load_test_scenes("mnist", (32, 32), data_dir=outside / "data").shape == (10_000, 32, 32)


def test_no_view_of_a_held_out_picture_is_trained_on(capsys):
    Path("mine").mkdir()
    for number in range(12):
        Image.new("L", (40 + number, 30), 0 if number % 10 == 1 else 200).save(f"mine/{number}.png")
    Path("mine/notes.txt").write_text("stray")
    Path("mine/torn.jpg").write_text("broken")
    dataset = load_dataset(Path("mine").resolve(), (8, 8))
    assert dataset.name == "mine"
    assert len(dataset.training) > 10_000
    assert dataset.training.min() > 0.5
    assert dataset.validation.max() == 0
    remarks = capsys.readouterr().err
    assert "notes.txt" in remarks
    assert "torn.jpg" in remarks


def test_natural_scenes_are_seeded_and_have_the_spectrum_of_photographs():
    scenes, again = (natural_scenes(200, (32, 32), np.random.default_rng(0)) for _ in "12")
    np.testing.assert_array_equal(scenes, again)
    assert 0 <= scenes.min() < scenes.max() <= 1
    power = np.square(np.abs(np.fft.fft2(scenes))).mean(0)[0, 1:12]
    assert -2.8 < np.polyfit(np.log(np.arange(1, 12)), np.log(power), 1)[0] < -1.5
