import gzip
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import idx
from spc_hw import SpcError
from spc_hw.data import Dataset, load_dataset, load_test_set
from spc_hw.data.natural import natural_scenes
from spc_hw.data.published import PUBLISHED, PublishedSet

NAME = "train-images-idx3-ubyte.gz"
CONTENT = idx(np.tile(np.arange(56, dtype=np.uint8), 28).reshape(2, 28, 28))


@pytest.fixture
def published(tmp_path):
    Path("web").mkdir()
    Path("web", NAME).write_bytes(gzip.compress(CONTENT))
    checksums = {"train-images": hashlib.sha256(CONTENT).hexdigest()}
    return PublishedSet("tiny", f"{(tmp_path / 'web').as_uri()}/", [], checksums)


def test_a_download_is_cached(published):
    assert published.read("train", False).pictures.shape == (2, 28, 28, 1)
    Path("web", NAME).unlink()
    assert published.read("train", False).pictures[0, 1, 0] == 28


def test_a_download_with_the_wrong_checksum_is_not_kept(published):
    with pytest.raises(SpcError, match="checksum"):
        replace(published, sha256={"train-images": "0"}).read("train", False)
    assert not list(Path("cache/tiny").iterdir())


def test_a_failed_download_says_what_to_do(published):
    Path("web", NAME).unlink()
    with pytest.raises(SpcError, match="--data-dir"):
        published.read("train", False)


def test_fashion_mnist_from_debian(fashion_folder):
    dataset = load_dataset("fashion-mnist", (32, 32), labels=True)
    assert (dataset.training.shape, len(dataset.validation)) == ((59_000, 32, 32), 1000)
    assert dataset.class_names[dataset.training_labels[0]] == "Ankle boot"
    assert dataset.enlarged_from == (28, 28)
    with pytest.raises(SpcError, match="another data set"):
        PUBLISHED["mnist"].read("test", False, fashion_folder)


def test_mnist_from_a_given_folder(outside):
    named = load_test_set("mnist", (32, 32), labels=True, data_dir=outside / "data")
    assert named.scenes.shape == (10_000, 32, 32)
    assert np.unique(named.classes, return_counts=True)[1].tolist()[:3] == [980, 1135, 1032]
    as_files = load_test_set(outside / "data/mnist", (32, 32), labels=True)
    np.testing.assert_array_equal(as_files.scenes, named.scenes)
    np.testing.assert_array_equal(as_files.classes, named.classes)


def test_no_view_of_a_held_out_picture_is_trained_on(capsys):
    Path("mine").mkdir()
    for number in range(12):
        Image.new("L", (40 + number, 30), 0 if number % 10 == 1 else 200).save(f"mine/{number}.png")
    Path("mine/notes.txt").write_text("stray")
    Path("mine/torn.jpg").write_text("broken")
    dataset = load_dataset(Path("mine").resolve(), (8, 8))
    assert dataset.name == "mine"
    assert len(dataset.training) == 5000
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


def test_a_subfolder_for_each_class_with_mixed_pictures(capsys):
    greys = {"class 10": 0.8, "Class 2": 0.4}
    for name, grey in greys.items():
        Path("parts", name, "more").mkdir(parents=True)
        byte = Image.new("L", (31, 20), round(255 * grey))
        byte.save(f"parts/{name}/a.PNG")
        byte.convert("RGB").resize((9, 50)).save(f"parts/{name}/b.bmp")
        byte.convert("P").save(f"parts/{name}/more/c.gif")
        Image.new("I;16", (5, 5), round(65535 * grey)).save(f"parts/{name}/d.tif")
    Path("parts/Class 2/0 torn.png").write_text("broken")
    byte.save("parts/loose.png")
    dataset = load_dataset("parts", (6, 9), labels=True, augment=False)
    assert dataset.class_names == ["Class 2", "class 10"]
    assert (len(dataset.training), sorted(dataset.validation_labels)) == (6, [0, 1])
    expected = np.array([0.4, 0.8])[dataset.training_labels]
    np.testing.assert_allclose(dataset.training.mean((1, 2)), expected, atol=0.003)
    remarks = capsys.readouterr().err
    assert "loose.png" in remarks
    assert "0 torn.png" in remarks
    test = load_test_set("parts", (6, 9), labels=True)
    assert [greys[name] for name in test.classes] == pytest.approx(test.scenes[:, 0, 0], abs=0.003)
    with pytest.raises(SpcError, match="subfolder for each class"):
        load_dataset("parts/class 10/more", (6, 9), labels=True)


def test_folders_named_train_and_test_are_splits_and_not_classes():
    for split, grey in (("Train", 255), ("val", 100), ("test", 0)):
        for name in ("cat/1", "cat/2", "dog/1", "dog/2"):
            Path("pets", split, name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), grey).save(f"pets/{split}/{name}.png")
    dataset = load_dataset("pets", (8, 8), labels=True, augment=False)
    assert (dataset.class_names, dataset.training.min()) == (["cat", "dog"], 1)
    assert load_test_set("pets", (8, 8)).scenes.max() == 0


def test_views_for_a_classifier_are_never_mirrored():
    ramps = np.tile(np.linspace(0, 1, 12), (400, 12, 1))
    np.savez("ramps.npz", images=ramps, labels=np.arange(400) % 2)
    scenes = load_dataset("ramps.npz", (8, 8), labels=True).training
    assert len(scenes) > 10_000
    assert (scenes[:, 0, 0] < scenes[:, 0, -1]).all()


def test_a_data_set_with_labels_that_do_not_fit_is_refused(scenes):
    with pytest.raises(SpcError, match="needs a label"):
        Dataset("mine", scenes, scenes, np.arange(6), np.zeros(6, int), ["a", "b"])
    with pytest.raises(SpcError, match="one size"):
        Dataset("mine", scenes, scenes[:, :4])
