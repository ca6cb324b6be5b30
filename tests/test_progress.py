"""The lines that long work writes to a log."""

from types import SimpleNamespace

import pytest

from spc_hw import progress


@pytest.mark.parametrize(
    ("first", "line"),
    [
        ([0, 0], "Training  60%, 0:00:40 left. going well\n"),
        ([0.1, 0], "Training  60%, 0:00:40 left. going well\n"),
        ([0.5, 0.5], "Training  60%, 0:04:00 left. going well\n"),
        ([0.6, 0.6], "Training  60%. going well\n"),
    ],
)
def test_the_time_left_counts_only_the_work_of_this_run(first, line, monkeypatch, capsys):
    times = iter([0, 0, 0, 60, 61])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(times)))
    with progress.progress("Training") as report:
        for share in (*first, 0.6, 0.7):
            report(share, "going well")
    assert capsys.readouterr().err == line
