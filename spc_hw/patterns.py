"""The pattern file, `learned.npz`: patterns, their decoder and what is known about them."""

import hashlib
import io
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from spc_hw.archives import check_format, read_archive
from spc_hw.arrays import Array, Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, save_bytes
from spc_hw.operators import Blocks, Fourier, Hadamard, Matrix, Operator, Raster, Structure

FORMAT = 2
"""Format 2 adds `structure`. A set with none is still written as format 1."""
SHIPPED = Path(__file__).parent / "models"
_MOST_BUILT_ENTRIES = 2**28
_MOST_COPIED_ENTRIES = 2**24
_CHANGED = (
    "The patterns do not match the hash in 'meta': they were changed after the file was made. "
    "Use the original, or save them without 'meta' and 'decoder_onnx'."
)


class Meta(BaseModel):
    """The `meta` entry. Keys that are not listed here are kept as they are."""

    model_config = ConfigDict(extra="allow", frozen=True)

    format: int = 1
    task: str = "recover"
    pattern_hash: str | None = None
    class_names: list[str] | None = None
    data: str | None = None
    seed: int | None = None
    design: Any = None
    """How patterns that were not learned came about."""
    prior: dict[str, Any] | None = None
    training: dict[str, Any] | None = None
    scores: dict[str, float] = {}
    demo_scene: str = "landscape"
    tuned_with: str | None = None
    """For a fine-tuned decoder, the identity of the calibration that was in use, or `none`."""


class PatternSet:
    """Patterns, as an array (M, H, W) or as an operator, with their decoder if they have one."""

    def __init__(
        self,
        patterns: Array | Operator,
        decoder_onnx: bytes | None = None,
        meta: Meta | None = None,
    ) -> None:
        self.operator = patterns if isinstance(patterns, Operator) else Matrix(patterns)
        self.count, self.shape = self.operator.count, self.operator.shape
        self.pixels, self.kind = self.operator.pixels, self.operator.kind
        self.decoder_onnx, self.meta = decoder_onnx, meta or Meta()
        if self.meta.pattern_hash is not None and self.meta.pattern_hash != self.hash:
            raise SpcError(_CHANGED)

    @cached_property
    def patterns(self) -> Array:
        """(M, H, W): int8 if all are ±1 or all are 0/1, and else float32."""
        if isinstance(self.operator, Matrix):
            return self.operator.patterns
        if self.count * self.pixels > _MOST_BUILT_ENTRIES:
            raise SpcError(
                f"{self.count} patterns of {self.shape[1]}x{self.shape[0]} are too many to hold "
                "as one array. Export their masks, which are made one by one."
            )
        return self.operator.rows(np.arange(self.count))

    @cached_property
    def matrix(self) -> Floats:
        """The patterns as rows: (M, H × W)."""
        return (self.operator if isinstance(self.operator, Matrix) else Matrix(self.patterns)).flat

    @property
    def block(self) -> Matrix | None:
        """For a set that suits pictures of any size, the patterns of one block."""
        return self.operator.block if type(self.operator) is Blocks else None

    @property
    def input_shape(self) -> tuple[int, ...]:
        """How a model takes one frame: (M,), or (rows of blocks, columns of blocks, M)."""
        if type(self.operator) is Blocks:
            return (*self.operator.grid, self.operator.block.count)
        return (self.count,)

    @property
    def white(self) -> int:
        """What `noise` is a share of: the pixels of the picture, or those of one block."""
        return (self.block or self).pixels

    @cached_property
    def hash(self) -> str:
        """A SHA-256 of the patterns, as docs/formats.md defines it."""
        digest = hashlib.sha256()
        for part in self.operator.identity():
            digest.update(part)
        return digest.hexdigest()

    def covering(self, shape: Shape) -> "PatternSet":
        """Block patterns, with their decoder, on a picture of another size."""
        if shape == self.shape:
            return self
        if self.block is None:
            raise SpcError(
                f"These patterns are {self.shape[1]}x{self.shape[0]}, not {shape[1]}x{shape[0]}. "
                "Only block patterns suit any size."
            )
        return PatternSet(Blocks(self.block, shape), self.decoder_onnx, self.meta)

    def measure(self, scenes: Array) -> Floats:
        """Ideal measurements (..., M) of scenes (..., H, W): Σ pattern × scene."""
        return self.operator.forward(scenes)

    def describe(self) -> dict[str, Any]:
        block = self.block
        return {
            "count": self.count,
            "rows": self.shape[0],
            "columns": self.shape[1],
            "block": block and f"{block.count} patterns of {block.shape[1]}x{block.shape[0]}",
            "kind": self.kind,
            "decoder": "linear" if self.decoder_onnx is None else "onnx",
            **self._stored_meta().model_dump(),
        }

    def _stored_meta(self) -> Meta:
        number = FORMAT if self.operator.structure else 1
        return self.meta.model_copy(update={"format": number, "pattern_hash": self.hash})

    def to_bytes(self) -> bytes:
        """The content of the pattern file."""
        entries: dict[str, Any] = self.operator.stored()
        if "patterns" not in entries and self.count * self.pixels <= _MOST_COPIED_ENTRIES:
            entries["patterns"] = self.patterns  # for other programs
        entries["meta"] = self._stored_meta().model_dump_json()
        if structure := self.operator.structure:
            entries["structure"] = structure.model_dump_json(exclude_none=True)
        if self.decoder_onnx is not None:
            entries["decoder_onnx"] = np.frombuffer(self.decoder_onnx, np.uint8)
        buffer = io.BytesIO()
        # Trained weights hardly compress, and packing them would slow every start.
        np.savez(buffer, **entries)
        return buffer.getvalue()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        save_bytes(path, self.to_bytes(), overwrite)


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
    cure = "Make one with spc train or spc patterns, or with numpy.savez(path, patterns=array)."
    with read_archive(file, name, "pattern file", "meta", cure) as archive:
        text = archive["meta"].item() if "meta" in archive else "{}"
        check_format(text, FORMAT)
        meta = Meta.model_validate_json(text)
        model = archive["decoder_onnx"].tobytes() if "decoder_onnx" in archive else None
        return PatternSet(_operator(archive, meta.format), model, meta)


def _operator(archive: np.lib.npyio.NpzFile, number: int) -> Operator:
    def array(name: str) -> Array:
        if name not in archive:
            raise SpcError(f"There is no '{name}' array; it holds {archive.files}.")
        return np.asarray(archive[name])

    if number < 2:
        return Matrix(array("patterns"))
    structure = Structure.model_validate_json(array("structure").item())
    operator: Operator
    match structure.family:
        case "blocks":
            return Blocks(Matrix(array("patterns")), structure.shape)
        case "hadamard":
            operator = Hadamard(structure.shape, array("indices"))
        case "fourier":
            operator = Fourier(structure.shape, structure.steps or 4, array("indices"))
        case "raster":
            operator = Raster(structure.shape)
    if "patterns" in archive:
        copy = Matrix(array("patterns"))
        probe = np.random.default_rng(0).standard_normal(copy.shape, np.float32)
        alike = (copy.count, copy.shape) == (operator.count, operator.shape)
        if not (alike and np.allclose(copy.forward(probe), operator.forward(probe), atol=0.01)):
            raise SpcError(_CHANGED)
    return operator
