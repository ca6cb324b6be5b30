"""Stacks of pictures in `.npy`, `.npz` and IDX files."""

import gzip
import io
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from helpers import idx
from spc_hw import SpcError
from spc_hw.data import load_dataset, load_test_scenes, load_test_set
from spc_hw.data.arrays import read_idx

BYTES = np.random.default_rng(0).integers(0, 256, (12, 6, 7), np.uint8)
LABELS = np.arange(12) % 3
COLOUR = np.repeat(BYTES[..., None], 3, 3)
FORMS = {
    "8-bit": BYTES,
    "16-bit": (BYTES.astype(np.uint16) * 257).astype(">u2"),
    "float": BYTES / 255,
    "column-major": np.asfortranarray(BYTES),
    "one channel": BYTES[:, None],
    "colour": COLOUR,
    "colour first": np.moveaxis(COLOUR, 3, 1),
    "opaque": np.concatenate([COLOUR, np.full((12, 6, 7, 1), 255, np.uint8)], 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scenes(form):
    np.save("stack.npy", FORMS[form])
    np.savez_compressed("stack.npz", FORMS[form])
    for name in ("stack.npy", "stack.npz"):
        np.testing.assert_allclose(load_test_scenes(name, (6, 7)), BYTES / 255, atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS[:, None],
        LABELS / 1,
        np.eye(3)[LABELS],
        LABELS.astype(str),
        LABELS.astype("S"),
    ],
)
def test_every_form_of_labels_gives_the_same_classes(labels):
    np.savez("both.npz", X=BYTES, Labels=labels, weights=np.ones(12))
    np.save("pictures.npy", BYTES)
    np.save("kinds.npy", labels)
    for source, given_labels in (("both.npz", True), ("pictures.npy", "kinds.npy")):
        classes = load_test_set(source, (6, 7), labels=given_labels).classes
        assert classes.tolist() == list("012" * 4)


def test_training_never_sees_a_test_split():
    np.savez("keras.npz", x_train=BYTES, y_train=LABELS, x_test=0 * BYTES, y_test=LABELS + 5)
    Path("idx").mkdir()
    for name, pictures, labels in (("train", BYTES, LABELS), ("t10k", 0 * BYTES, LABELS + 5)):
        Path(f"idx/{name}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(pictures)))
        Path(f"idx/{name}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(np.uint8(labels))))
    for source in ("keras.npz", "idx"):
        dataset = load_dataset(source, (12, 14), labels=True, augment=False)
        assert (dataset.class_names, dataset.enlarged_from) == (["0", "1", "2"], (6, 7))
        assert (len(dataset.training), dataset.validation_labels.tolist()) == (9, [0, 1, 2])
        assert dataset.training.mean((1, 2)).min() > 0.3
        test = load_test_set(source, (6, 7), labels=True)
        assert (test.scenes.max(), test.classes[0]) == (0, "5")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": BYTES, "b": BYTES}, "Cannot tell which of a, b"),
        ({"x_test": BYTES}, "Cannot tell which of x_test"),
        ({"x": BYTES.reshape(12, -1)}, "holds no stack"),
        ({"x": COLOUR[0]}, "colour channels"),
        ({"x": BYTES / 1, "y": LABELS}, "Scale them"),
        ({"x": BYTES}, "--labels"),
        ({"x": BYTES, "y": LABELS / 2}, "whole numbers"),
        ({"x": BYTES, "y": 0 * LABELS}, "from 2 to"),
        ({"x": BYTES, "y": LABELS.astype(object)}, "pickled"),
    ],
)
def test_what_is_unclear_or_wrong_is_named(content, message):
    np.savez("stack.npz", **content)
    with pytest.raises(SpcError, match=message):
        load_dataset("stack.npz", (6, 7), labels=True, augment=False)


def test_files_that_are_cut_short_or_claim_too_much():
    np.save("a.npy", BYTES)
    np.savez("a.npz", BYTES)
    Path("a.idx").write_bytes(idx(BYTES))
    Path("a.gz").write_bytes(gzip.compress(idx(BYTES)))
    for path in map(Path, ("a.npy", "a.npz", "a.idx", "a.gz")):
        for length in (path.stat().st_size - 30, 9, 0):
            path.write_bytes(path.read_bytes()[:length])
            with pytest.raises(SpcError, match="not a whole"):
                load_test_scenes(path, (6, 7))
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 500, 500)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(SpcError, match="ends after 0"):
        load_test_scenes("huge.npz", (6, 7))


def test_a_large_set_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr("spc_hw.data.storage.MOST_HELD_BYTES", 2**20)
    np.savez_compressed("large.npz", np.zeros((24_000, 64, 64), np.uint8))
    tracemalloc.start()
    dataset = load_dataset("large.npz", (64, 64))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(dataset.validation) == 1000
    assert peak < dataset.training.nbytes / 5
    assert not list(Path("cache").glob("*.*"))


@given(arrays(st.sampled_from(["u1", "i1", "i2", "i4", "f4", "f8"]), array_shapes(max_dims=4)))
def test_idx_round_trip(array):
    np.testing.assert_array_equal(read_idx(io.BytesIO(idx(array))), array)


@given(st.binary(max_size=40))
def test_any_bytes_are_an_idx_array_or_refused(tail):
    content = b"\0\0\x08" + tail
    try:
        array = read_idx(io.BytesIO(content))
    except ValueError:
        return
    assert content.startswith(idx(array))
