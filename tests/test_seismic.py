"""Receiver designs, and restoring SEG-Y and NumPy files."""

import csv
import json
import subprocess
import sys
import tracemalloc
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import segyio
from hypothesis import given
from hypothesis import strategies as st

from gathers import shots, write_segy
from helpers import command
from spc_hw import SpcError, load_decoder
from spc_training.seismic.designer import design_survey, score
from spc_training.seismic.files import restore_file
from spc_training.seismic.masks import Rules
from spc_training.seismic.recipe import SurveyRecipe
from spc_training.seismic.restoring import Design, fill_in, interpolate, snr_db
from spc_training.seismic.settings import SurveySettings
from spc_training.seismic.shots import read_shots
from spc_training.seismic.windows import windows_of
from spc_training.settings import TrainingSettings
from spc_training.trainer import run_recipe


@pytest.fixture(scope="module")
def design():
    """The first four receivers are noisy, so that no neighbour can stand in for them."""
    gathers = shots(24)
    gathers[:, :, :4] += np.random.default_rng(0).normal(0, 0.5, (24, 96, 4))
    return design_survey(gathers[:20], gathers[20:], None, TrainingSettings(epochs=0.6))


def read_segy(path, endian="big"):
    with segyio.open(path, ignore_geometry=True, endian=endian) as file:
        return file.trace.raw[:].T, file.attributes(13)[:], file.attributes(81)[:]


def records(path, count):
    content = Path(path).read_bytes()
    return content[:3600], np.frombuffer(content[3600:], np.uint8).reshape(count, -1).copy()


@given(
    st.permutations(range(8)),
    st.integers(1, 7),
    st.integers(1, 8),
    st.integers(1, 8),
    st.integers(1, 4),
)
def test_the_mask_is_the_best_within_the_rules(merits, keep, forbid, require, gap):
    masks = [np.isin(range(8), kept) for kept in combinations(range(8), keep)]
    allowed = [m for m in masks if m[require - 1] and not m[forbid - 1] and widest_gap(m) <= gap]
    settings = SurveySettings(keep=keep, forbid=str(forbid), require=str(require), max_gap=gap)
    if not allowed:
        with pytest.raises(SpcError):
            Rules.of(settings, 8)
        return
    rules = Rules.of(settings, 8)
    assert rules.best(np.array(merits)) @ merits == max(mask @ merits for mask in allowed)
    for kind in ("even", "jittered", "random"):
        assert any(np.array_equal(rules.fixed(kind, 0), mask) for mask in allowed)


def test_lists_of_receivers_are_read_as_typed():
    rules = Rules.of(SurveySettings(forbid=" 1, 3 – 5;9"), 20)
    assert np.flatnonzero(rules.forbidden).tolist() == [0, 2, 3, 4, 8]
    with pytest.raises(SpcError, match="from 1 to 20"):
        Rules.of(SurveySettings(require="0"), 20)


def test_the_design_keeps_what_cannot_be_restored_and_beats_interpolation(design):
    decoder = Design(design)
    assert decoder.mask.sum() == 12
    assert decoder.mask[:4].all()
    scores = [
        score(fill, decoder.mask, shots(3, seed=1))["snr_db"] for fill in (decoder, interpolate)
    ]
    assert scores[0] > scores[1] + 3
    with pytest.raises(SpcError, match="spc seismic restore"):
        load_decoder(design)


def test_a_mask_that_does_not_beat_the_even_one_is_given_up(monkeypatch):
    monkeypatch.setattr("spc_training.seismic.recipe._LEAST_GAIN_DB", 100)
    survey, gathers = SurveySettings(), shots(4)
    settings, rules = survey.training(TrainingSettings(epochs=0.1)), Rules.of(survey, 20)
    dataset = windows_of("shots", gathers[:3], gathers[3:], 0)
    make = partial(SurveyRecipe, dataset, settings, rules=rules, mask="learned")
    receivers = run_recipe(make, settings, None, "").recipe.receivers
    assert receivers().tolist() == [rules.fixed("even", 0).tolist()]


@pytest.mark.parametrize("missing", ["zero", "nan", "absent"])
def test_arrays_keep_their_units_and_their_recorded_traces(design, missing):
    mask, whole = Design(design).mask, 3e9 * shots(2, seed=1)
    given = (
        whole[..., mask]
        if missing == "absent"
        else np.where(mask, whole, float(missing != "zero" and "nan"))
    )
    np.save("in.npy", given.astype(np.float32))
    facts = restore_file("in.npy", design, "out.npy")
    restored = np.load("out.npy")
    assert (facts["restored"], facts["method"]) == (16, "network")
    assert np.array_equal(restored[..., mask], whole[..., mask])
    at_unit_scale = [Design(design)(shot * mask / 3e9, mask) for shot in whole]
    assert restored / 3e9 == pytest.approx(np.array(at_unit_scale), abs=1e-3)


def test_bytes_are_restored_about_their_own_zero(design):
    whole = np.uint8(127 + 30 * shots(1, seed=1)[0])
    np.save("in.npy", np.where(Design(design).mask, whole, 0))
    restore_file("in.npy", design, "out.npy")
    assert np.load("out.npy").dtype == np.uint8
    assert snr_db(np.load("out.npy").astype(float), whole) > 6


def test_tiles_leave_no_seams_and_memory_is_bounded():
    gather = np.random.default_rng(0).standard_normal((4500, 3000), np.float32)
    kept = np.arange(3000) % 5 < 3
    expected = interpolate(gather, kept)
    gather *= kept
    tracemalloc.start()
    fill_in(gather, kept, interpolate, gather.dtype)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.allclose(gather, expected, atol=1e-5)
    assert peak < gather.nbytes / 2


def test_wide_gaps_stay_blank_and_strange_data_is_interpolated(design):
    flat = np.random.default_rng(0).standard_normal((96, 1)) * np.ones(60)
    flat[:, [5, *range(20, 40)]] = 0
    np.save("in.npy", flat)
    facts = restore_file("in.npy", design, "out.npy")
    assert (facts["restored"], facts["left_blank"], facts["method"]) == (1, 20, "linear")
    assert not np.load("out.npy")[:, 20:40].any()


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("endian", ["big", "little"])
def test_traces_that_were_never_recorded_are_put_in(design, numbered, endian):
    mask, whole = Design(design).mask, shots(3, seed=1)
    write_segy(
        "in.sgy", whole[..., mask], np.flatnonzero(mask) + 1 if numbered else None, 1, endian
    )
    restore_file("in.sgy", design, "out.SGY")
    traces, channels, eastings = read_segy("out.SGY", endian)
    assert snr_db(traces, np.hstack(whole)) > 6
    assert np.array_equal(records("out.SGY", 60)[1][np.tile(mask, 3)], records("in.sgy", 36)[1])
    if numbered:
        assert channels.tolist() == [*range(1, 21)] * 3
        assert np.array_equal(eastings, 125 * channels)


@pytest.mark.parametrize("removal", ["blanked", "deleted"])
@pytest.mark.parametrize(("name", "count"), [("f3.sgy", 414), ("real_stack.segy", 553)])
def test_real_files_come_back_byte_for_byte(outside, design, name, count, removal):
    source = outside / "data/seismic/segy" / name
    head, traces = records(source, count)
    kept = np.random.default_rng(0).random(count) < 0.6
    kept[[0, -1]] = True
    given = traces.copy()
    given[~kept, 240:] = 0
    Path("in.sgy").write_bytes(head + (given if removal == "blanked" else traces[kept]).tobytes())
    assert restore_file("in.sgy", design, "out.sgy")["restored"] == (~kept).sum()
    new_head, new = records("out.sgy", count)
    assert new_head == head
    assert np.array_equal(new[kept], traces[kept])
    headers = slice(240) if removal == "blanked" else slice(20, 24)  # the latter is the CDP
    assert np.array_equal(new[:, headers], traces[:, headers])
    restored, whole = (read_segy(path)[0].astype(float) for path in ("out.sgy", source))
    assert snr_db(restored, whole) > snr_db(whole * kept, whole)


def test_broken_files_are_refused_and_nothing_is_written(design):
    write_segy("whole.sgy", shots(2))
    content = Path("whole.sgy").read_bytes()
    Path("short.sgy").write_bytes(content[:-100])
    Path("fewer.sgy").write_bytes(content[: -(240 + 4 * 96)])
    Path("empty.sgy").touch()
    write_segy("shuffled.sgy", shots(2), np.random.default_rng(0).permutation(20) + 1)
    write_segy("ragged.sgy", shots(2))
    with segyio.open("ragged.sgy", "r+", ignore_geometry=True) as file:
        file.header[0], file.header[1] = {115: 96}, {115: 90}
    np.save("spoilt.npy", np.where(np.eye(96, 20), np.nan, shots(1)[0]))
    for name, cause in {
        "whole.sgy": "lacks no traces",
        "short.sgy": "cut short",
        "fewer.sgy": "cut short",
        "empty.sgy": "no SEG-Y",
        "shuffled.sgy": "irregular",
        "ragged.sgy": "irregular",
        "spoilt.npy": "part of trace 1",
    }.items():
        with pytest.raises(SpcError, match=cause):
            restore_file(name, design, f"out{Path(name).suffix}")
    assert not list(Path().glob("out*"))
    write_segy("sparse.sgy", shots(2, 4), [1, 2, 4, 5])
    with pytest.raises(SpcError, match="whole gathers"):
        read_shots(["sparse.sgy"])


def test_the_commands_design_and_then_restore_with_no_torch():
    whole = shots(6, 11)
    write_segy("shots.sgy", whole)
    flags = "--recipe paper --prior laplacian --epochs 0.002 --forbid 2 --require 3-4 --max-gap 1"
    assert json.loads(command(f"spc seismic design shots.sgy {flags} --json").stdout)["kept"] == 7
    rows = list(csv.DictReader(Path("survey.csv").read_text().splitlines()))
    mask = Design("survey.npz").mask
    assert [(int(r["receiver"]), float(r["x"])) for r in rows] == [
        (n, 12.5 * n) for n in np.flatnonzero(mask) + 1
    ]
    assert (mask[1:4].tolist(), widest_gap(mask)) == ([False, True, True], 1)
    assert Path("survey.png").exists()
    write_segy("sparse.sgy", whole * mask)
    script = "import sys; sys.modules['torch'] = None; from spc_hw.cli import main; main()"
    line = [sys.executable, "-c", script, "seismic", "restore", "sparse.sgy", "--out", "full.sgy"]
    assert "restored: 24" in subprocess.run(line, capture_output=True, text=True).stdout


def widest_gap(kept):
    return int(np.diff(np.flatnonzero(np.pad(kept, 1, constant_values=True))).max()) - 1
