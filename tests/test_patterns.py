import contextlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spc_hw
from helpers import ROOT, simulate, smooth_scenes
from spc_hw import PatternSet, SpcError, load_decoder, load_patterns
from spc_hw.patterns import read_patterns


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float64, ">f4"])
@pytest.mark.parametrize("order", "CF")
def test_anyones_file_with_only_patterns(walsh, scenes, dtype, order):
    np.savez_compressed("mine.npz", patterns=np.array(walsh.patterns, dtype, order=order))
    assert load_patterns("mine.npz").hash == walsh.hash
    np.testing.assert_allclose(load_decoder("mine.npz")(walsh.measure(scenes)), scenes, atol=1e-5)


def test_the_linear_decoder_beats_least_squares_on_few_random_patterns():
    patterns = PatternSet(np.random.default_rng(0).choice([-1, 1], (60, 16, 20)))
    scenes = smooth_scenes(10, (16, 20))
    least_squares = patterns.measure(scenes) @ np.linalg.pinv(patterns.matrix).T
    plain_db = spc_hw.psnr_db(least_squares.reshape(scenes.shape), scenes).mean()
    assert spc_hw.mean_psnr_db(load_decoder(patterns), scenes) > max(plain_db + 10, 25)


def test_a_saved_file_opens_with_plain_numpy_and_is_not_overwritten(walsh):
    walsh.save("set.npz")
    with np.load("set.npz") as archive:
        assert archive["patterns"].dtype == np.int8
        assert json.loads(str(archive["meta"]))["pattern_hash"] == walsh.hash
    with pytest.raises(SpcError, match="already exists"):
        walsh.save("set.npz")


def test_changed_patterns_are_refused():
    with np.load(spc_hw.patterns.SHIPPED / "fashion32.npz") as archive:
        entries = dict(archive)
    entries["patterns"][0, 0, 0] *= -1
    np.savez("edited.npz", **entries)
    with pytest.raises(SpcError, match="do not match the hash"):
        load_patterns("edited.npz")
    del entries["meta"]
    np.savez("edited.npz", **entries)
    with pytest.raises(SpcError, match="not made for these patterns"):
        load_decoder("edited.npz")


def test_a_model_cannot_read_other_files(tmp_path):
    patterns = load_patterns(ROOT / "tests/data/format1.npz")
    model = onnx.load_from_string(patterns.decoder_onnx)
    weights = model.graph.initializer[0]
    Path("private.bin").write_bytes(weights.raw_data)
    for location in ("private.bin", str(tmp_path / "private.bin")):
        weights.raw_data = bytes(64)
        onnx.external_data_helper.set_external_data(weights, location)
        weights.ClearField("raw_data")
        with pytest.raises(SpcError, match="not a model that can run"):
            load_decoder(PatternSet(patterns.patterns, model.SerializeToString()))


ONES = np.ones((2, 4, 4))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"masks": ONES}, "no 'patterns' array"),
        ({"patterns": np.ones((4, 16))}, r"shape \(count, rows, columns\)"),
        ({"patterns": ONES * np.nan}, "finite"),
        ({"patterns": np.array([{}], object)}, "not a whole .npz"),
        ({"patterns": ONES, "meta": '{"format": 3}'}, "Upgrade"),
        ({"patterns": ONES, "meta": "{"}, "'meta' is not valid"),
        ({"patterns": ONES, "meta": 3}, "'meta' is not valid"),
        ({"patterns": ONES, "decoder_onnx": np.ones(9, np.uint8)}, "not a model"),
    ],
)
def test_a_bad_file_names_the_cause(entries, message):
    np.savez("bad.npz", **entries)
    with pytest.raises(SpcError, match=message):
        load_decoder("bad.npz")


def test_a_small_archive_that_claims_a_huge_array():
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("patterns.npy", "w") as entry:
        header = {"descr": "|i1", "fortran_order": False, "shape": (10**6, 10**4, 10**4)}
        np.lib.format.write_array_header_1_0(entry, header)
    with pytest.raises(SpcError, match="not a whole"):
        load_patterns("huge.npz")


SMALL = PatternSet(np.eye(4).reshape(4, 2, 2))


@given(position=st.integers(0, 1500), value=st.integers(0, 255), cut=st.booleans())
def test_damage_gives_an_error_or_the_same_patterns(position, value, cut):
    content = bytearray(SMALL.to_bytes())
    position %= len(content)
    content[position : None if cut else position + 1] = [value]
    with contextlib.suppress(SpcError):
        assert read_patterns(io.BytesIO(content), "file").hash == SMALL.hash


def test_an_unknown_name_lists_the_shipped_sets():
    with pytest.raises(SpcError, match=r"fashion32, .*natural64"):
        load_patterns(Path("natural"))


def test_grey_patterns_are_shown_as_bit_planes():
    patterns, scene = PatternSet(np.random.default_rng(0).normal(size=(5, 4, 4))), np.eye(4)
    (frame,) = simulate(patterns, scene, 1, preset="ideal")
    assert len(frame.readings_v) == 5 * 12 * 2
    assert frame.measurements == pytest.approx(patterns.measure(scene), abs=0.003)


@pytest.mark.parametrize(
    ("measurements", "message"),
    [(None, "frame.good"), (np.ones(63), "Expected 64"), (np.full(64, np.nan), "NaN")],
)
def test_the_decoder_refuses_what_is_not_a_frame(walsh, measurements, message):
    with pytest.raises(SpcError, match=message):
        load_decoder(walsh)(measurements)
