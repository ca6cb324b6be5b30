"""Progress of long work, on standard error: a bar on a terminal, occasional lines in a log."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import rich.console

Item = TypeVar("Item")
Report = Callable[[float, str], None]
"""Takes the share of the work that is done and a short remark."""

LOG_INTERVAL_S = 15.0


class Console:
    """Standard error. A log gets plain lines, and does not wait for rich to be imported."""

    @property
    def is_terminal(self) -> bool:
        return sys.stderr is not None and sys.stderr.isatty()

    @cached_property
    def screen(self) -> "rich.console.Console":
        import rich.console

        return rich.console.Console(stderr=True, highlight=False, markup=False, soft_wrap=True)

    def print(self, text: str, style: str | None = None) -> None:
        if self.is_terminal:
            self.screen.print(text, style=style)
        else:
            print(text, file=sys.stderr, flush=True)


console = Console()


class _Log:
    def __init__(self, title: str) -> None:
        self._title, self._due = title, time.monotonic() + LOG_INTERVAL_S
        self._share = self._first_share = self._started = math.inf

    def __call__(self, share: float, remark: str) -> None:
        now = time.monotonic()
        if share < self._share:  # the first report, which is not 0 on resuming, or a new phase
            self._started, self._first_share = now, share
        self._share = share
        if now >= self._due:
            self._due, left = now + LOG_INTERVAL_S, ""
            if (gained := share - self._first_share) >= 0.01:
                left_s = round((now - self._started) * (1 - share) / gained)
                left = f", {timedelta(seconds=left_s)} left"
            console.print(f"{self._title} {share:4.0%}{left}. {remark}".rstrip())


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """Show `title` with the progress that the block reports."""
    if not console.is_terminal:
        yield _Log(title)
        return

    from rich.progress import Progress, TextColumn

    remarks = TextColumn("{task.fields[remark]}", markup=False)
    with Progress(
        *Progress.get_default_columns(), remarks, console=console.screen, transient=True
    ) as bar:
        task = bar.add_task(title, total=1.0, remark="")
        yield lambda share, remark: bar.update(task, completed=share, remark=remark)


def track(items: Sequence[Item], title: str) -> Iterator[Item]:
    """Iterate over `items`, showing progress."""
    with progress(title) as report:
        for done, item in enumerate(items):
            report(done / len(items), "")
            yield item
