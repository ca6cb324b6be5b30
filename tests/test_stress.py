"""Long runs, kills and full disks. `pytest --stress -s` runs them at full length, with figures."""

import json
import os
import random
import subprocess
import sys
import time
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest

import spc_hw
from helpers import boxes, command, pictures, wait_until

resource = pytest.importorskip("resource", reason="needs POSIX limits and signals")


@pytest.fixture
def stress(request):
    return request.config.getoption("--stress")


def test_a_soak_with_random_faults_passes_no_wrong_frame(stress):
    count, patterns = 1_000_000 if stress else 3000, spc_hw.make_patterns("hadamard", (2, 4))
    scenes = np.random.default_rng(0).uniform(0.1, 1, (997, 2, 4))
    faults = dict.fromkeys(("lost_trigger", "extra_trigger", "overrun"), 0.01)
    changes = {"simulator.realtime": False, "simulator.faults": faults}
    with spc_hw.open_rig("sim", patterns, scene=scenes, changes=changes) as rig:
        counts = spc_hw.run(rig, frames=count, record="a.spc", out="a.npy")
    errors = np.abs(np.load("a.npy") - scenes[np.arange(count) % 997]).max((1, 2))
    with spc_hw.Recording("a.spc") as recording:
        assert recording.counts() == counts
    assert np.isfinite(errors).sum() == counts["good"] > 0.95 * count
    assert np.nanmax(errors) < 0.03
    megabytes = psutil.Process().memory_info().rss >> 20
    print(dict(counts), f"worst pixel {np.nanmax(errors):.4f}, {megabytes} MB")


RECORDING_SCRIPT = """
import spc_hw, spc_hw.recording
spc_hw.recording.COMMIT_INTERVAL_S = 0.003
changes = {"simulator.realtime": False, "simulator.preset": "ideal"}
with spc_hw.open_rig("sim", "walsh.npz", scene="stack.npy", changes=changes) as rig:
    print(0, flush=True)
    with spc_hw.Recorder("a.spc", rig, overwrite=True) as recorder:
        for frames in rig.batches():
            recorder.append(frames)
            print(recorder.committed, flush=True)
"""


def test_a_kill_at_any_moment_leaves_every_committed_frame(walsh, walsh_file, scenes, stress):
    np.save("stack.npy", scenes)
    moments, outcomes = random.Random(0), Counter()
    for delay_s in [0.3, *(moments.uniform(0, 0.7) ** 2 for _ in range(99 if stress else 9))]:
        with subprocess.Popen(
            [sys.executable, "-c", RECORDING_SCRIPT], stdout=subprocess.PIPE
        ) as child:
            child.stdout.readline()
            time.sleep(delay_s)
            child.kill()
            committed = max(map(int, child.stdout.read().split()), default=0)
        if not Path("a.spc").exists():
            assert not committed
            outcomes["before the file existed"] += 1
            continue
        with spc_hw.Recording("a.spc") as recording:
            frames = list(recording.frames())
            assert recording.outcome == "cut short"
        assert len(frames) >= committed
        assert [frame.index for frame in frames] == list(range(len(frames)))
        outcomes.update(whole=1, committed=committed, found=len(frames))
        if frames:
            expected = scenes[np.arange(len(frames)) % 6]
            np.testing.assert_allclose(pictures(walsh, frames), expected, atol=1e-5)
    print(dict(outcomes))


TRAINING_SCRIPT = """
import spc_hw.cli, spc_training.loop
spc_training.loop.CHECKPOINT_INTERVAL_S = 0.05
spc_hw.cli.main()
"""


def test_training_goes_on_after_kills_to_the_same_result(stress):
    np.save("scenes.npy", boxes(400, (10, 13), 0)[0])
    flags = f"train --data scenes.npy --no-augment --epochs {200 if stress else 12} --json".split()
    checkpoint, moments = Path("learned.checkpoint"), random.Random(0)
    for _ in range(10 if stress else 1):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        with subprocess.Popen([sys.executable, "-c", TRAINING_SCRIPT, *flags]) as child:
            wait_until(
                lambda old=before: checkpoint.exists() and checkpoint.stat().st_mtime_ns != old
            )
            time.sleep(moments.uniform(0, 0.3))
            child.kill()
    resumed = command("spc", *flags)
    assert "Going on from" in resumed.stderr
    assert not checkpoint.exists()
    if stress:
        unbroken = command("spc", *flags, "--out", "unbroken.npz")
        scores = [json.loads(run.stdout)["validation_psnr_db"] for run in (resumed, unbroken)]
        assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("out", "index"), [("masks", "masks/index.csv"), ("masks.bin", "masks.csv")]
)
def test_a_killed_export_leaves_the_old_one_or_no_index(out, index, walsh_file):
    command(f"spc export {walsh_file} --mirrors 64x64 --out {out}")
    old = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    line = f"spc export natural64 --mirrors 4096x4096 --out {out} --overwrite"
    with subprocess.Popen(line.split()) as child:
        wait_until(lambda: any(p.is_file() and p not in old for p in Path().rglob("*")))
        child.kill()
    assert not Path(index).exists() or all(path.read_bytes() == was for path, was in old.items())


def limited(kind, most, line):
    def limit():
        resource.setrlimit(kind, (most, most))

    quiet = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(line.split(), capture_output=True, text=True, preexec_fn=limit, env=quiet)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


@pytest.mark.parametrize("ending", ["npy", "h5", "tif", "csv", "mp4", "avi"])
def test_a_full_disk_keeps_the_old_output_and_the_live_frames(ending, walsh_file):
    Path(f"a.{ending}").write_text("precious")
    line = f"spc-run --patterns {walsh_file} --fast --frames 400 --overwrite --out a.{ending}"
    message = limited(resource.RLIMIT_FSIZE, 20_000, line)
    assert Path(f"a.{ending}").read_text() == "precious"
    (kept,) = Path().glob("*.partial-*")
    assert f"Cannot write a.{ending}" in message
    assert str(kept) in message
    if ending == "npy":
        assert np.load(kept).std() > 0.1


def test_a_full_disk_leaves_nothing_of_what_can_be_made_again(walsh_file):
    command(f"spc-run --patterns {walsh_file} --fast --frames 400 --record a.spc")
    assert "a.npy" in limited(resource.RLIMIT_FSIZE, 20_000, "spc decode a.spc --out a.npy")
    assert not list(Path().glob("a*.npy"))


def test_the_npy_of_a_killed_run_opens(walsh_file):
    with subprocess.Popen(f"spc-run --patterns {walsh_file} --out a.npy".split()) as child:
        wait_until(lambda: any(path.stat().st_size > 20_000 for path in Path().glob("a.*")))
        child.kill()
    assert np.load(*Path().glob("a.partial-*.npy")).std() > 0.1


def test_a_full_disk_stops_a_recording_and_keeps_it(walsh, walsh_file):
    line = f"spc-run --patterns {walsh_file} --no-view --record a.spc"
    assert "a.spc" in limited(resource.RLIMIT_FSIZE, 200_000, line)
    with spc_hw.Recording("a.spc") as recording:
        assert len(pictures(walsh, list(recording.frames()))) > 0


@pytest.mark.parametrize(
    "line",
    [
        "spc info huge.npz",
        "spc-run --calibration huge.npz",
        "spc decode huge.npz --patterns hadamard --size 8 --out a.npy",
        "spc evaluate fashion32 --data huge.npz",
        "spc-run --patterns wide.npz --no-view --frames 1",
    ],
)
def test_small_files_that_claim_much_are_refused_under_a_memory_cap(line):
    with zipfile.ZipFile("huge.npz", "w") as archive:
        for name in ("patterns", "calibration", "illumination"):
            with archive.open(f"{name}.npy", "w") as entry:
                header = {"descr": "|u1", "fortran_order": False, "shape": (10**4, 10**3, 10**3)}
                np.lib.format.write_array_header_1_0(entry, header)
    structure = '{"family": "blocks", "shape": [1024, 1024]}'
    np.savez(
        "wide.npz", patterns=np.ones((4000, 1, 1), "i1"), structure=structure, meta='{"format": 2}'
    )
    assert ".npz" in limited(resource.RLIMIT_DATA, 2**30, line)
