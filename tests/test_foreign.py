"""Readings and patterns from other people's rigs."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nptdms import ChannelObject, TdmsWriter
from PIL import Image
from scipy.io import savemat

import spc_hw
from helpers import command, hadamard, smooth_scenes
from spc_hw.export import export_masks
from spc_hw.foreign.decoding import decode_readings
from spc_hw.foreign.layout import Layout
from spc_hw.foreign.text import read_table

WALSH = hadamard(4)
SCENES = 7 * np.random.default_rng(0).random((3, 4, 4))
SIGNED = WALSH.measure(SCENES).astype(float)
ON, OFF = (0.3 + (SIGNED[:, :1] + sign * SIGNED) / 2 for sign in (1, -1))
PAIRS = np.stack([ON, OFF], axis=2).reshape(3, -1)
SHUFFLE = np.random.default_rng(1).permutation(16)


def check(name, count=1, patterns=WALSH, **layout):
    pictures = decode_readings(name, patterns, Layout(**layout))
    np.testing.assert_allclose(pictures, SCENES[:count], atol=0.02)


def refused(name, message, patterns=WALSH, **layout):
    with pytest.raises(spc_hw.SpcError, match=message):
        decode_readings(name, patterns, Layout(**layout))


def test_the_car(outside):
    car = outside / "data/rigs/car_32x32.mat"
    command("spc decode --out car.npy", car, "--patterns", car)
    expected = [0.251953, 0.228516, 0.285156, 0.257812]
    assert np.load("car.npy")[0, 0, :4] == pytest.approx(expected, abs=1e-6)


def test_the_photoresistor(outside):
    pairs = outside / "data/rigs/photoresistor_16x16_pairs.csv"
    for name in ("seen.npy", "seen.png"):
        command("spc decode --patterns hadamard --size 16 --out", name, pairs)
    assert np.load("seen.npy")[0, 0, :3] == pytest.approx([-0.078341, 0.210095, 0.320155], abs=1e-5)
    assert Image.open("seen.png").getextrema() == (0, 255)


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("form", ["flat", "rows", "columns"])
@pytest.mark.parametrize(
    "table", [SIGNED, PAIRS, np.hstack([ON, OFF])], ids=["signed", "pairs", "split"]
)
def test_arrangements_are_recognised_in_every_kind_of_file(table, form, frames):
    values = {"flat": table[:frames].ravel(), "rows": table[:frames], "columns": table[:frames].T}[
        form
    ]
    np.save("a.npy", values)
    np.savez("a.npz", y=values, exposure=3.0)
    savemat("a.mat", {"run": {"y": values, "note": "text"}})
    np.savetxt("a.csv", values, delimiter=",")
    np.savetxt("a.txt", values, "%16.7e", delimiter="")  # MATLAB's save -ascii
    with h5py.File("b.mat", "w", userblock_size=512) as file:
        file["y"] = np.atleast_2d(values).T
        file["y"].attrs["MATLAB_class"] = np.bytes_("double")
    with Path("b.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for name in ("a.npy", "a.npz", "a.mat", "b.mat", "a.csv", "a.txt"):
        check(name, frames)


def test_single_masks_need_saying_so():
    np.save("on.npy", ON[0] - 0.3)
    refused("on.npy", "--layout")
    check("on.npy", layout="single")
    mixed = spc_hw.PatternSet(WALSH.patterns * np.where(SHUFFLE % 3, 1, -1).reshape(4, 4))
    total = SCENES[0].sum()
    np.save("with a reference.npy", np.append((total + mixed.measure(SCENES[0])) / 2, total))
    check("with a reference.npy", patterns=mixed, layout="single")


ROWS = [
    [str(n + 1), f"{on:.4f}", f"{off:.4f}"]
    for n, on, off in zip(SHUFFLE, ON[0, SHUFFLE], OFF[0, SHUFFLE], strict=True)
]


@given(
    st.sampled_from(
        [(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), (" ", ","), (", ", ".")]
    ),
    st.lists(
        st.sampled_from(["Run 7, lamp at 12.5 V", "", "# Temperatur 21 °C", "Rate;500"]), max_size=3
    ),
    st.booleans(),
    st.sets(st.integers(0, 16), max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "End of data"]),
)
def test_text_as_people_save_it(marks, titles, named, blanks, encoding, ending, footer):
    separator, decimal = marks
    lines = [separator.join(row).replace(".", decimal) for row in ROWS]
    for place in blanks:
        lines.insert(place, separator * (place % 3))
    header = [separator.join(["row", "Positive", "Negative"])] * named
    Path("a.csv").write_bytes(ending.join([*titles, *header, *lines, footer]).encode(encoding))
    check("a.csv")


@given(st.text(' \t\n,;."#-e0123456789x\0', max_size=60))
def test_any_text_is_a_table_or_refused(text):
    Path("a.txt").write_text(text)
    try:
        values, names = read_table(Path("a.txt"))
    except spc_hw.SpcError:
        return
    assert values.shape[1] == len(names) > 0
    assert len(values)


def test_a_labview_measurement_file():
    head = "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\n"
    head += "Channels\t1\t\nSamples\t16\t\n"
    head += (
        "X0\t0,0E+0\t\nDelta_X\t1,000000\t\n***End_of_Header***\t\t\nX_Value\tVoltage\tComment\n"
    )
    Path("a.lvm").write_text(head + "".join(f"\t{y:.6f}\n".replace(".", ",") for y in SIGNED[0]))
    check("a.lvm", select=["voltage"])


def test_a_comma_that_may_be_either_is_asked_about():
    Path("a.csv").write_text("".join(f"{y:.4f}\n".replace(".", ",") for y in SIGNED[0]))
    refused("a.csv", "--decimal comma")
    check("a.csv", decimal="comma")


def test_columns_that_could_mean_two_things_are_asked_about():
    np.savetxt("two.csv", SIGNED[:2].T, delimiter=",")
    refused("two.csv", "--layout pairs or --frames-in columns")
    check("two.csv", 2, frames_in="columns")
    np.savetxt("three.csv", SIGNED.T, delimiter=",", header="volts,warmth,wind", comments="")
    refused("three.csv", "--select")
    check("three.csv", select=["Volts"])
    refused("three.csv", "no single 'amps'", select=["amps"])
    np.savez("swapped.npz", negative=OFF[0], positive=ON[0])
    check("swapped.npz")


def test_shuffled_pairs_that_share_a_number():
    rows = np.column_stack([SHUFFLE.repeat(2), PAIRS[0].reshape(16, 2)[SHUFFLE].ravel()])
    np.savetxt("a.csv", rows, delimiter=",")
    check("a.csv", index="1")
    np.savetxt("a.csv", rows[:-2], delimiter=",")
    refused("a.csv", "cut short", index="1")


def test_a_file_cut_at_any_line_is_refused():
    for lines in ([f"{y:.4f}" for y in PAIRS[0]], [",".join(row) for row in ROWS]):
        for count in range(len(lines)):
            Path("a.csv").write_text("\n".join(lines[:count]))
            refused("a.csv", "a.csv")
    Path("a.csv").write_text("\n".join([",".join(row) for row in ROWS])[:-9])
    refused("a.csv", "line 16")
    np.save("a.npy", PAIRS.ravel()[:-5])
    refused("a.npy", "--frames 2")
    check("a.npy", 2, frames=2)


@pytest.mark.parametrize("row", [0, 3, 12])
def test_a_spoilt_cell_is_named_by_its_line(row):
    lines = [",".join(cells) for cells in ROWS]
    lines[row] = lines[row].replace(".", "?", 1)
    Path("a.csv").write_text("\n".join(["row,on,off", *lines]))
    refused("a.csv", f"line {row + 2}: expected 3 numbers")


def waveform(lose=None):
    """Two frames, with a pause after each, a slow edge to every mask and 20 samples to it."""
    levels = np.pad(PAIRS[:2], [(0, 0), (0, 3)]).ravel()
    pulses = np.outer(levels > 0, np.arange(20) < 4).astype(float)
    if lose:
        pulses[lose] = 0
    signal = np.convolve(levels.repeat(20), np.ones(4) / 4)[: pulses.size]
    return signal, 3.3 * pulses.ravel()


def test_waveforms_from_an_oscilloscope_and_from_tdms():
    signal, trigger = waveform()
    table = np.column_stack([np.arange(len(signal)) * 2e-6, signal, 5 - trigger])
    np.savetxt(
        "scope.csv",
        table,
        delimiter=",",
        header="Model,X\nx-axis,1,2\nsecond,Volt,Volt",
        comments="",
    )
    check("scope.csv", 2, trigger="3")
    for name, (signal, trigger) in (("whole.tdms", waveform()), ("lost.tdms", waveform(lose=9))):
        with TdmsWriter(name) as file:
            file.write_segment(
                [ChannelObject("Run", "PD", signal), ChannelObject("Run", "Sync", trigger)]
            )
    check("whole.tdms", 2, trigger="sync")
    refused("lost.tdms", "lost or extra after mask 9", trigger="sync")
    Path("short.tdms").write_bytes(Path("whole.tdms").read_bytes()[:-800])
    refused("short.tdms", "not a whole", trigger="sync")


def test_patterns_as_any_matrix():
    rng = np.random.default_rng(0)
    patterns, scene = spc_hw.PatternSet(rng.choice([-1, 1], (10, 3, 5))), smooth_scenes(1, (3, 5))
    np.save("y.npy", patterns.measure(scene))
    expected = spc_hw.load_decoder(patterns)(patterns.measure(scene))
    by_column = patterns.patterns.transpose(0, 2, 1).reshape(10, -1)
    np.savetxt("rows.csv", patterns.matrix, "%d", ";")
    savemat("m.mat", {"A": by_column.T, "stack": np.moveaxis(patterns.patterns, 0, 2)})
    np.savez("plain.npz", patterns=patterns.patterns)
    for source, order in (
        ("rows.csv", "row"),
        ("m.mat:A", "column"),
        ("m.mat:stack", None),
        ("plain.npz", None),
    ):
        layout = Layout(size=(3, 5), order=order, layout="signed")
        np.testing.assert_allclose(decode_readings("y.npy", source, layout), expected, atol=1e-5)
    refused("y.npy", "--size", "rows.csv")
    refused("y.npy", "--order", "rows.csv", size=(3, 5))
    refused("y.npy", "Name one", "m.mat")
    np.save("square.npy", rng.random((16, 16)))
    refused("y.npy", "--patterns-in", "square.npy")


def test_patterns_as_a_folder_of_masks():
    export_masks(WALSH, "masks", (60, 101))
    np.save("y.npy", PAIRS)
    check("y.npy", 3, "masks")


def test_a_learned_decoder_takes_readings_on_any_scale():
    decoder, scene = spc_hw.load_decoder("natural64"), smooth_scenes(1, (64, 64))
    scene /= scene.max()
    np.save("y.npy", -0.002 * decoder.patterns.measure(scene))
    assert spc_hw.psnr_db(decode_readings("y.npy", "natural64"), scene) > 30


def test_the_command_names_what_is_missing():
    np.save("y.npy", SIGNED)
    assert "give --patterns" in command("spc decode y.npy --out a.npy", fails=True).stderr
    line = "spc decode y.npy --patterns hadamard --size 4 --overwrite --out"
    assert "readings itself" in command(line, "y.npy", fails=True).stderr
    assert "'split'" in command(line, "a.npy", "--layout", "both", fails=True).stderr
    assert "3 good" in command(line, "a.mp4").stdout
