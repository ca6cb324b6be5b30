"""A whole run through Python: recording, outputs and replay."""

import csv
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

import spc_hw
from helpers import statuses
from spc_hw import Recording, SpcError
from spc_hw.decoding import ClassicalDecoder
from spc_hw.video import VideoReader

FAULTY = {"simulator.faults.lost_trigger": [2]}


@pytest.fixture
def run(walsh, scenes):
    def run(changes=None, **options):
        changes = {"simulator.realtime": False} | (changes or {})
        with spc_hw.open_rig("sim", walsh, scene=scenes, changes=changes) as rig:
            return spc_hw.run(rig, **options)

    return run


def read_csv(path):
    rows = list(csv.reader(Path(path).read_text().splitlines()))[1:]
    return np.array([row[3:] for row in rows], float).reshape(-1, 8, 8)


def read_hdf5(path):
    with h5py.File(path) as file:
        assert file["status"][2] == b"sync"
        return file["image"][:]


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.npy", np.load), ("a.TIF", tifffile.imread), ("a.h5", read_hdf5), ("a b.csv", read_csv)],
)
def test_a_bad_frame_keeps_its_place_as_nan(run, scenes, name, read):
    assert run(FAULTY, frames=70, out=name) == {"good": 69, "sync": 1}
    expected = scenes[np.arange(70) % 6]
    expected[2] = np.nan
    np.testing.assert_allclose(read(name), expected, atol=0.03)
    assert [path.name for path in Path().iterdir()] == [name]


def test_png_files_are_numbered_by_frame_and_never_mix_two_runs(run, scenes):
    run(FAULTY, frames=5, out="a.png")
    assert [path.stem[-1] for path in sorted(Path().glob("a-*.png"))] == list("0134")
    with pytest.raises(SpcError, match="already exists"):
        run(frames=2, out="a.png")
    run(frames=2, out="a.png", overwrite=True)
    assert len(list(Path().glob("*.png"))) == 2
    run(frames=1, out="one.png")
    np.testing.assert_allclose(np.asarray(Image.open("one.png")) / 255, scenes[0], atol=0.03)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv", "a.mov"])
def test_video(run, scenes, name):
    run(FAULTY, frames=5, out=name)
    video = VideoReader(Path(name))
    assert video.count == 5
    np.testing.assert_allclose(video.read(3, (8, 8)), scenes[3], atol=0.06)


@pytest.mark.parametrize("white_v", [4.005, "auto"])
def test_a_replay_is_the_live_run_again(run, white_v):
    run(FAULTY | {"detector.white_v": white_v}, frames=40, record="a.spc", out="live.npy")
    assert not list(Path().glob("a.spc-*"))
    with Recording("a.spc") as recording:
        assert recording.outcome == "finished"
        assert recording.facts["rig"]["detector"]["rate_hz"] == 500_000
        assert spc_hw.decode_recording(recording, "again.npy") == {"good": 39, "sync": 1}
    np.testing.assert_allclose(np.load("again.npy"), np.load("live.npy"), atol=1e-6)


def test_unplugging_keeps_every_complete_frame(run):
    with pytest.raises(spc_hw.DeviceError, match="unplugged"):
        run({"simulator.faults.unplug": [7]}, record="a.spc", out="a.npy")
    assert len(np.load("a.npy")) == 7
    with Recording("a.spc") as recording:
        assert statuses(recording.frames()) == ["good"] * 7
        assert "unplugged" in recording.facts["ending"]["error"]


@pytest.mark.parametrize("option", ["record", "out"])
def test_files_are_overwritten_only_when_asked(run, option):
    Path("a.npy").write_text("precious")
    with pytest.raises(SpcError, match="already exists"):
        run(frames=1, **{option: "a.npy"})
    assert Path("a.npy").read_text() == "precious"
    run(frames=1, overwrite=True, **{option: "a.npy"})
    assert Path("a.npy").stat().st_size > 100


def test_a_run_with_no_frame_leaves_an_old_output_alone(run):
    Path("a.npy").write_text("precious")
    with pytest.raises(spc_hw.DeviceError):
        run({"simulator.faults.unplug": [0]}, out="a.npy", overwrite=True)
    assert Path("a.npy").read_text() == "precious"


class SlowDecoder(ClassicalDecoder):
    def _decode(self, batch):
        time.sleep(0.05 * len(batch))
        return super()._decode(batch)


class Watcher:
    interval_s = 0.05

    def __init__(self):
        self.snapshots = []

    def show(self, snapshot):
        self.snapshots.append(snapshot)
        return True


def test_the_view_skips_frames_and_the_recorder_does_not(run, walsh):
    view = Watcher()
    run(
        {"simulator.realtime": True},
        frames=80,
        record="a.spc",
        view=view,
        decoder=SlowDecoder(walsh),
    )
    assert view.snapshots[-1].skipped > 20
    with Recording("a.spc") as recording:
        assert statuses(recording.frames()) == ["good"] * 80


def test_a_writer_that_falls_behind_stops_the_run(run, walsh, monkeypatch):
    monkeypatch.setattr("spc_hw.live.pipeline._QUEUED_BATCHES", 2)
    changes = {"simulator.realtime": True, "simulator.buffer_s": 0.1}
    with pytest.raises(SpcError, match="fell behind"):
        run(changes, frames=1000, out="a.npy", decoder=SlowDecoder(walsh))
    assert np.isfinite(np.load("a.npy")[0]).all()


def test_a_decoder_error_comes_back_to_the_caller(run, walsh):
    class Broken(ClassicalDecoder):
        def _decode(self, batch):
            raise RuntimeError("broken")

    with pytest.raises(RuntimeError, match="broken"):
        run(record="a.spc", decoder=Broken(walsh))
    with Recording("a.spc") as recording:
        assert recording.outcome == "failed"
        assert recording.counts()["good"]


def test_frames_from_before_a_decoder_failed_are_kept(run, walsh, scenes):
    class Failing(ClassicalDecoder):
        done = 0

        def _decode(self, batch):
            if self.done >= 20:
                raise SpcError("The server has gone.")
            self.done += len(batch)
            return super()._decode(batch)

    decoder = Failing(walsh)
    with pytest.raises(SpcError, match="has gone"):
        run(out="a.npy", decoder=decoder)
    assert len(np.load("a.npy")) == decoder.done
    np.testing.assert_allclose(np.load("a.npy")[:6], scenes, atol=0.05)


def test_another_sets_decoder_is_refused(run):
    with pytest.raises(SpcError, match="other patterns"):
        run(decoder=spc_hw.load_decoder("fashion32"))
    run(frames=1, record="a.spc")
    with Recording("a.spc") as recording, pytest.raises(SpcError, match="other patterns"):
        spc_hw.decode_recording(recording, "a.npy", patterns="fashion32")


def test_what_is_not_a_whole_recording_is_refused(run):
    run(frames=200, record="a.spc")
    content = Path("a.spc").read_bytes()
    for damaged in (b"", b"hello" * 99, content[: len(content) // 2]):
        Path("b.spc").write_bytes(damaged)
        with pytest.raises(SpcError, match=r"b\.spc"), Recording("b.spc") as recording:
            list(recording.frames())
    with closing(sqlite3.connect("a.spc")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(SpcError, match="Upgrade"):
        Recording("a.spc")
