"""Synchronisation, on waveforms that are built here and owe nothing to the simulator."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers import make_masks
from spc_hw import DeviceError, PatternSet, Status
from spc_hw.acquisition.edges import EdgeFinder
from spc_hw.acquisition.framing import Framer
from spc_hw.devices import Samples, Sampling, Timing
from spc_hw.measuring import Meter
from spc_hw.preview import Preview
from spc_hw.showing import Showing
from spc_hw.sim.devices import SimDetectorSettings

PATTERNS = PatternSet(np.random.default_rng(1).choice([-1, 1], (8, 4, 4)))
MASKS, FRAMES, SLOT = 16, 6, 18.5
SCENES = np.random.default_rng(2).uniform(0, 1, (FRAMES + 1, 4, 4))
TIMING = Timing(exposure_us=100, period_us=100, gap_us=250, pulse_us=20)
SAMPLING = Sampling(rate_hz=317_000, low_v=-10, high_v=10)
DETECTOR = SimDetectorSettings(driver="sim", white_v=2.1)


def waveform(lost=(), extra=(), ppm=0):
    """Times are in mask periods. `lost` holds (frame, mask), and `extra` holds (frame, time)."""
    per_sample = (1 + ppm * 1e-6) / 31.7
    times = np.arange(int((FRAMES + 1) * SLOT / per_sample)) * per_sample - 3.3
    frame, slot = np.divmod(times, SLOT)
    light = np.einsum("mij,fij->fm", make_masks(PATTERNS), SCENES) / 16
    lit = (times >= 0) & (slot < MASKS)
    signal = 0.1 + 2 * lit * light[frame.astype(int), np.minimum(slot.astype(int), MASKS - 1)]
    pulses = [(f, m) for f in range(FRAMES + 1) for m in range(MASKS) if (f, m) not in lost]
    trigger = np.zeros_like(times)
    for f, time in [*pulses, *extra]:
        trigger[slice(*np.searchsorted(times, f * SLOT + time + np.array([0, 0.2])))] = 3.3
    return signal, trigger


def measure(signal, trigger, block=1000, missing=range(0), detector=DETECTOR):
    framer = Framer(MASKS, TIMING, SAMPLING, detector)
    meter = Meter(
        Showing(PATTERNS), Preview(PATTERNS.operator), {"settings": {"detector": dict(detector)}}
    )
    frames = []
    for begin, end in ((0, missing.start), (missing.stop, len(signal))):
        for first in range(begin, end, block):
            part = slice(first, min(first + block, end))
            frames += framer.feed(Samples(first, signal[part], trigger[part]))
    assert [frame.index for frame in frames] == list(range(len(frames)))
    return [meter.measure(frame) for frame in frames]


def right_frames(frames):
    """Which scenes gave a good frame. Fails if any good frame is wrong."""
    numbers = []
    for frame in (frame for frame in frames if frame.good):
        numbers.append(round((frame.time_s * 1e4 - 3.3) / SLOT))
        expected = PATTERNS.measure(SCENES[numbers[-1]])
        np.testing.assert_allclose(frame.measurements, expected, atol=1e-4)
    return numbers


frame_numbers = st.integers(0, FRAMES - 1)
# The ends of a frame and the points of the trigger grid are where faults can mimic a whole frame.
masks = st.sampled_from([0, 1, MASKS - 2, MASKS - 1]) | st.integers(0, MASKS - 1)
times = st.sampled_from([16.0, 17.0, 16.5, 17.5]) | st.floats(0, SLOT)


@given(block=st.integers(1, 3000), ppm=st.floats(-2000, 2000))
def test_clean_frames_are_right_however_the_samples_arrive(block, ppm):
    assert right_frames(measure(*waveform(ppm=ppm), block)) == list(range(FRAMES))


@settings(max_examples=1500)
@given(
    lost=st.lists(st.tuples(frame_numbers, masks), max_size=8),
    extra=st.lists(st.tuples(frame_numbers, times), max_size=8),
    missing=st.tuples(st.integers(0, 4000), st.sampled_from([0, 0]) | st.integers(0, 1500)),
    block=st.integers(200, 3000),
)
@example(lost=[(2, 0), (3, 0)], extra=[(2, 16.0)], missing=(0, 0), block=500)
@example(
    lost=[(2, 0), (2, 1), (3, 0), (3, 1)], extra=[(2, 16.0), (2, 17.0)], missing=(0, 0), block=500
)
@example(lost=[(2, 15)], extra=[(1, 17.5)], missing=(0, 0), block=500)
@example(lost=[(2, 14), (2, 15)], extra=[(1, 16.5), (1, 17.5)], missing=(0, 0), block=500)
def test_no_mix_of_faults_passes_a_wrong_frame_as_good(lost, extra, missing, block):
    gone = range(missing[0], sum(missing))
    numbers = right_frames(measure(*waveform(lost, extra), block, gone))
    assert numbers == sorted(set(numbers))


@given(frame=st.integers(0, FRAMES - 2), mask=masks)
def test_a_lost_trigger_spoils_its_own_frame_only(frame, mask):
    frames = measure(*waveform(lost=[(frame, mask)]))
    assert frames[frame].status is Status.SYNC
    assert frames[frame].measurements is None
    assert right_frames(frames) == [n for n in range(FRAMES) if n != frame]


@given(frame=st.integers(0, FRAMES - 2), mask=masks, phase=st.floats(0.3, 0.7))
def test_an_extra_trigger_spoils_its_own_frame_only(frame, mask, phase):
    frames = measure(*waveform(extra=[(frame, mask + phase)]))
    assert frames[frame].status is Status.SYNC
    assert right_frames(frames) == [n for n in range(FRAMES) if n != frame]


@given(frame=st.integers(0, FRAMES - 2), time=st.floats(MASKS, SLOT - 0.3))
def test_a_pulse_in_the_gap_leaves_the_next_frame_right(frame, time):
    assert frame + 1 in right_frames(measure(*waveform(extra=[(frame, time)])))


def test_lost_samples_are_counted_as_the_frames_that_they_held():
    frames = measure(*waveform(), missing=range(900, 2000))
    assert [frame.status for frame in frames[1:4]] == [Status.OVERRUN] * 3
    assert right_frames(frames) == [0, 4, 5]


def test_an_inverted_trigger_line():
    signal, trigger = waveform()
    detector = DETECTOR.model_copy(update={"trigger_edge": "falling"})
    assert right_frames(measure(signal, 3.3 - trigger, detector=detector)) == list(range(FRAMES))


@given(cuts=st.lists(st.integers(0, 400), max_size=12))
def test_a_noisy_slow_edge_counts_once_wherever_the_runs_are_cut(cuts):
    line = 1.5 - 1.5 * np.cos(np.arange(400) * np.pi / 50) + 0.2 * (-1) ** np.arange(400)
    finder = EdgeFinder(1.2, rising=True)
    bounds = [0, *sorted(cuts), 400]
    parts = [Samples(a, line[a:b], line[a:b]) for a, b in pairwise(bounds)]
    edges = np.concatenate([finder.find(part) for part in parts])
    np.testing.assert_array_equal(edges, 19.5 + 100 * np.arange(4))


def test_a_silent_trigger_line_names_the_cable():
    silence = np.zeros(700_000)
    with pytest.raises(DeviceError, match=r"saw 0.*cable"):
        measure(silence, silence, block=50_000)


def test_a_rate_that_is_too_low_is_refused_with_one_that_works():
    with pytest.raises(DeviceError, match="at least 62500"):
        Framer(MASKS, TIMING, Sampling(20_000, -10, 10), DETECTOR)
    Framer(MASKS, TIMING, Sampling(62_500, -10, 10), DETECTOR)
