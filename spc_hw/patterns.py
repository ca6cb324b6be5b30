"""The pattern file, `learned.npz`: patterns, their decoder and what is known about them."""

import hashlib
import io
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from spc_hw.archives import check_format, read_archive
from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, whole_file

FORMAT = 1
SHIPPED = Path(__file__).parent / "models"


class Meta(BaseModel):
    """The `meta` entry. Keys that are not listed here are kept as they are."""

    model_config = ConfigDict(extra="allow", frozen=True)

    format: int = FORMAT
    task: str = "recover"
    pattern_hash: str | None = None
    class_names: list[str] | None = None
    data: str | None = None
    seed: int | None = None
    prior: dict[str, Any] | None = None
    training: dict[str, Any] | None = None
    scores: dict[str, float] = {}
    demo_scene: str = "landscape"
    tuned_with: str | None = None
    """For a fine-tuned decoder, the identity of the calibration that was in use, or `none`."""


@dataclass(frozen=True, eq=False)
class PatternSet:
    """`patterns` (M, H, W), stored as int8 if all are ±1 or all are 0/1, and else as float32."""

    patterns: Array
    decoder_onnx: bytes | None = field(default=None, repr=False)
    meta: Meta = field(default_factory=Meta)

    def __post_init__(self) -> None:
        patterns = np.asarray(self.patterns)
        if patterns.ndim != 3 or not patterns.size:
            raise SpcError(
                f"'patterns' must have the shape (count, rows, columns), not {patterns.shape}."
            )
        if patterns.dtype.kind not in "biuf" or not np.isfinite(patterns).all():
            raise SpcError("'patterns' must hold finite real numbers.")
        on = patterns == 1
        binary = (on | (patterns == -1)).all() or (on | (patterns == 0)).all()
        stored = np.ascontiguousarray(patterns, np.int8 if binary else np.float32)
        object.__setattr__(self, "patterns", stored)
        if self.meta.pattern_hash not in (None, self.hash):
            raise SpcError(
                "The patterns do not match the hash in 'meta': they were changed after the file "
                "was made. Use the original, or save them without 'meta' and 'decoder_onnx'."
            )

    @property
    def count(self) -> int:
        return len(self.patterns)

    @property
    def shape(self) -> Shape:
        return (self.patterns.shape[1], self.patterns.shape[2])

    @cached_property
    def kind(self) -> Literal["±1", "0/1", "grey"]:
        if self.patterns.dtype != np.int8:
            return "grey"
        return "±1" if self.patterns.all() else "0/1"

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the text `MxHxW:` and then the patterns as stored, row by row."""
        digest = hashlib.sha256("{}x{}x{}:".format(*self.patterns.shape).encode())
        digest.update(self.patterns.data)
        return digest.hexdigest()

    @cached_property
    def matrix(self) -> Floats:
        """The patterns as rows: (M, H × W)."""
        return self.patterns.reshape(self.count, -1).astype(np.float32)

    def measure(self, scenes: Array) -> Floats:
        """Ideal measurements (..., M) of scenes (..., H, W): Σ pattern × scene."""
        return np.asarray(scenes.reshape(*scenes.shape[:-2], -1) @ self.matrix.T, np.float32)

    def describe(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "rows": self.shape[0],
            "columns": self.shape[1],
            "kind": self.kind,
            "decoder": "linear" if self.decoder_onnx is None else "onnx",
            **self.meta.model_dump(),
            "pattern_hash": self.hash,
        }

    def to_bytes(self) -> bytes:
        """The content of the pattern file."""
        meta = self.meta.model_copy(update={"pattern_hash": self.hash})
        entries: dict[str, Any] = {"patterns": self.patterns, "meta": meta.model_dump_json()}
        if self.decoder_onnx is not None:
            entries["decoder_onnx"] = np.frombuffer(self.decoder_onnx, np.uint8)
        buffer = io.BytesIO()
        # Trained weights hardly compress, and packing them would slow every start.
        np.savez(buffer, **entries)
        return buffer.getvalue()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        check_writable(Path(path), overwrite)
        with whole_file(Path(path)) as partial:
            partial.write_bytes(self.to_bytes())


def load_patterns(source: PathLike | PatternSet) -> PatternSet:
    """Open a pattern file, or a shipped one by name, such as `natural64`."""
    if isinstance(source, PatternSet):
        return source
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.npz"))}
    path = Path(source) if Path(source).is_file() else shipped.get(str(source))
    if path is None:
        raise SpcError(f"{source} is neither a file nor a shipped set ({', '.join(shipped)}).")
    with path.open("rb") as file:
        return read_patterns(file, str(source))


def read_patterns(file: IO[bytes], name: str) -> PatternSet:
    """Read a pattern file's content. `name` is what errors call it."""
    cure = "Make one with spc train, or with numpy.savez(path, patterns=array)."
    with read_archive(file, name, "pattern file", "meta", cure) as archive:
        text = archive["meta"].item() if "meta" in archive else "{}"
        check_format(text, FORMAT)
        if "patterns" not in archive:
            raise SpcError(f"There is no 'patterns' array; it holds {archive.files}.")
        model = archive["decoder_onnx"].tobytes() if "decoder_onnx" in archive else None
        return PatternSet(archive["patterns"], model, Meta.model_validate_json(text))
