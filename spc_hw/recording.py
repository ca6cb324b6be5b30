"""Recordings: one SQLite file for each run, which decodes with no other file."""

import io
import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spc_hw.calibration import Calibration, read_calibration
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, whole_file
from spc_hw.frames import Frame, Status
from spc_hw.measuring import Meter
from spc_hw.patterns import PatternSet, read_patterns
from spc_hw.preview import Preview
from spc_hw.showing import Showing

if TYPE_CHECKING:  # reading a recording need not load the devices and the simulator
    from spc_hw.rig import Rig

FORMAT = 2
"""Format 2 adds the calibration. A run with none is still written as format 1."""
COMMIT_INTERVAL_S = 0.2
_APPLICATION_ID = int.from_bytes(b"SPCr")
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE run (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE files (name TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE frames (
    frame INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    status TEXT NOT NULL,
    readings_v BLOB,
    dark_v REAL NOT NULL,
    noise_v REAL NOT NULL
);
"""


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError, TypeError) as error:  # the last two from damaged rows
        raise SpcError(f"Cannot {action}: {error}.") from error


class Recorder:
    """Appends frames as a run goes. Whatever it has committed survives a crash or a kill."""

    def __init__(self, path: PathLike, rig: "Rig", *, overwrite: bool = False) -> None:
        self.path = Path(path)
        self.committed = 0
        """How many frames are safely on disk."""
        self.outcome = "finished"
        """What to store as the run's ending, if it closes with no error."""
        self._appended = 0
        self._due = 0.0
        self._writing = f"write the recording {self.path}"
        check_writable(self.path, overwrite)
        with _explained(self._writing):
            self._create(rig)
            self._database = sqlite3.connect(self.path, check_same_thread=False)
            # A checkpoint after each commit keeps the frames in the main file, even after a kill.
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA wal_autocheckpoint = 1;"
            )

    def _create(self, rig: "Rig") -> None:
        """The file appears under its name only once it is a valid recording."""
        facts = {
            "software": f"spc-hw {version('spc-hw')}",
            "started": _now(),
            "rig": rig.describe(),
        }
        files = {"patterns.npz": rig.patterns.to_bytes()}
        if rig.calibration:
            files["calibration.npz"] = rig.calibration.to_bytes()
        with whole_file(self.path) as partial:
            with closing(sqlite3.connect(partial)) as database, database:
                database.executescript(_SCHEMA)
                database.execute(f"PRAGMA user_version = {FORMAT if rig.calibration else 1}")
                rows = [(key, json.dumps(value)) for key, value in facts.items()]
                database.executemany("INSERT INTO run VALUES (?, ?)", rows)
                database.executemany("INSERT INTO files VALUES (?, ?)", files.items())
            # SQLite would replay a killed run's journal into the new file of the same name.
            for ending in ("-wal", "-shm", "-journal"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def append(self, frames: Iterable[Frame]) -> None:
        """Add frames, good and bad, and commit if `COMMIT_INTERVAL_S` has passed."""
        rows = [
            (
                frame.index,
                frame.time_s,
                frame.status.value,
                None if frame.readings_v is None else frame.readings_v.astype("<f4").tobytes(),
                frame.dark_v,
                frame.noise_v,
            )
            for frame in frames
        ]
        with _explained(self._writing):
            self._database.executemany("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._appended += len(rows)
            if time.monotonic() >= self._due:
                self._commit()

    def _commit(self) -> None:
        self._database.commit()
        self.committed = self._appended
        self._due = time.monotonic() + COMMIT_INTERVAL_S

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        ending = {"outcome": self.outcome, "time": _now()}
        if isinstance(error, KeyboardInterrupt):
            ending["outcome"] = "stopped"
        elif error is not None:
            ending |= {"outcome": "failed", "error": str(error)}
        with _explained(self._writing), closing(self._database):
            self._database.execute("INSERT INTO run VALUES ('ending', ?)", [json.dumps(ending)])
            self._commit()
            # Leaving WAL mode makes one self-contained file. A reader may prevent that, harmlessly.
            try:
                self._database.executescript(
                    "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE"
                )
            except sqlite3.OperationalError as refusal:
                if refusal.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def is_recording(path: Path) -> bool:
    """Whether `path` is an SQLite file, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class Recording:
    """A recording, open for reading. Use it in a `with` block."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise SpcError(f"There is no recording {self.path}.")
        self._reading = f"read {self.path} as a recording"
        with _explained(self._reading):
            # Opened for writing where possible, so that SQLite folds in a killed run's journal.
            self._database = sqlite3.connect(self.path)
            try:
                self._read_header()
            except BaseException:
                self.close()
                raise

    def _read_header(self) -> None:
        query = self._database.execute
        self._database.executescript("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF")
        if query("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise SpcError(f"{self.path} is not a recording. Make one with spc-run --record.")
        if (number := query("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise SpcError(
                f"{self.path} has format {number}, and this spc-hw reads {FORMAT}. Upgrade it."
            )
        self.facts: dict[str, Any] = {
            key: json.loads(text) for key, text in query("SELECT key, json FROM run")
        }
        """`software`, `started`, `rig` and, unless the run was cut short, `ending`."""
        content = query("SELECT content FROM files WHERE name = 'patterns.npz'").fetchone()[0]
        self.patterns = read_patterns(io.BytesIO(content), f"The patterns in {self.path}")
        row = query("SELECT content FROM files WHERE name = 'calibration.npz'").fetchone()
        self.calibration: Calibration | None = row and read_calibration(
            io.BytesIO(row[0]), f"The calibration in {self.path}"
        )

    @property
    def outcome(self) -> str:
        """`finished`, `stopped`, `failed`, or `cut short` if the run never stored its ending."""
        return str(self.facts.get("ending", {}).get("outcome", "cut short"))

    @property
    def frame_s(self) -> float:
        return float(self.facts["rig"]["frame_s"])

    def check_patterns(self, patterns: PatternSet) -> None:
        """Refuse the decoder of any other patterns than those that were shown."""
        if patterns.hash != self.patterns.hash:
            raise SpcError(
                f"{self.path} was measured with other patterns, so this decoder would give a "
                "wrong picture. Leave out --patterns to use the decoder in the recording."
            )

    def counts(self) -> Counter[Status]:
        """How many frames had each status when they were recorded."""
        with _explained(self._reading):
            rows = self._database.execute("SELECT status, count(*) FROM frames GROUP BY status")
            return Counter({Status(status): count for status, count in rows})

    def describe(self) -> dict[str, Any]:
        counts = self.counts()
        return {
            "frames": counts.total(),
            "statuses": counts,
            "outcome": self.outcome,
            **self.facts,
            "patterns": self.patterns.describe(),
            "calibration": self.calibration and self.calibration.identity,
        }

    def frames(
        self, max_error: float | None = None, calibration: Calibration | None = None
    ) -> Iterator[Frame]:
        """Every frame in order, measured anew. Either argument replaces what the run had."""
        return self.measured(self.meter(max_error, calibration))

    def meter(self, max_error: float | None, calibration: Calibration | None) -> Meter:
        rig = self.facts["rig"]
        showing = Showing(self.patterns, rig["settings"]["dmd"]["masks"])
        preview = Preview(self.patterns.operator)
        return Meter(showing, preview, rig, calibration or self.calibration, max_error)

    def measured(self, meter: Meter) -> Iterator[Frame]:
        with _explained(self._reading):
            for index, time_s, status, blob, dark_v, noise_v in self._database.execute(
                "SELECT frame, time_s, status, readings_v, dark_v, noise_v FROM frames ORDER BY 1"
            ):
                if blob is not None and len(blob) != 4 * meter.masks:
                    raise SpcError(f"{self.path} is damaged: frame {index} is not whole.")
                readings = None if blob is None else np.frombuffer(blob, "<f4")
                yield meter.measure(Frame(index, time_s, Status(status), readings, dark_v, noise_v))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
