"""Recording that can be started and stopped while a rig runs."""

import threading
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Self

from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Frame
from spc_hw.recording import Recorder
from spc_hw.rig import Rig


class Tape:
    """Holds one recorder or none. Acquisition never waits for one to be opened or closed."""

    def __init__(self, rig: Rig, path: PathLike | None, overwrite: bool = False) -> None:
        """It records to `path` at once. Later recordings go beside it, or in the current folder."""
        self._rig, self._first = rig, Path(path or "run.spc")
        self._appending, self._switching = threading.Lock(), threading.Lock()
        self._open, self._ended = ExitStack(), False
        self.recorder: Recorder | None = None
        if path:
            self.recorder = self._open.enter_context(Recorder(path, rig, overwrite=overwrite))

    @property
    def name(self) -> str | None:
        return recorder.path.name if (recorder := self.recorder) else None

    def append(self, frames: list[Frame]) -> None:
        with self._appending:
            if self.recorder:
                self.recorder.append(frames)

    def start(self) -> None:
        """Begin a new file, named by the time, unless one is being written."""
        with self._switching:
            if self._ended:
                raise SpcError("The run has ended.")
            if self.recorder is None:
                stem = f"{self._first.stem}-{datetime.now():%Y%m%d-%H%M%S}"
                paths = (self._first.with_stem(f"{stem}-{n}" if n else stem) for n in count())
                path = next(path for path in paths if not path.exists())
                self.recorder = self._open.enter_context(Recorder(path, self._rig))

    def stop(self) -> None:
        with self._switching:
            with self._appending:
                recorder, self.recorder = self.recorder, None
            if recorder:
                recorder.outcome = "stopped"
                self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with self._switching:
            self._ended, self.recorder = True, None
            self._open.__exit__(type(error) if error else None, error, None)
