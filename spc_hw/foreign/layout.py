"""What a user can say about a file of readings, where the file itself leaves it open."""

from typing import Any, Literal

from pydantic import Field, field_validator

from spc_hw.arrays import Shape
from spc_hw.classical import ORDERS
from spc_hw.settings import Settings, required_size

Arrangement = Literal["signed", "pairs", "split", "single"]


def _field(text: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=f"For other rigs' files: {text}", **limits)


class Layout(Settings):
    """Each is a flag of `spc decode` and `spc doctor`. docs/importing.md explains them."""

    select: list[str] = _field("a column or array of readings. May repeat.", [])
    index: str | None = _field("the column that numbers shuffled rows.")
    trigger: str | None = _field("a waveform's trigger channel.")
    layout: Arrangement | None = _field("signed, pairs, split or single.")
    frames_in: Literal["rows", "columns"] | None = _field("rows or columns.")
    frames: int | None = _field("take only so many.", gt=0)
    decimal: Literal["point", "comma"] | None = _field("point or comma.")
    size: Shape | None = Field(
        None, description="N or WxH, for block patterns or other rigs' files."
    )
    count: int | None = _field("how many of the patterns were shown, if not all.", gt=0)
    order: Literal["row", "column"] | None = _field("pixels go by row, or by column.")
    patterns_in: Literal["rows", "columns"] | None = _field("the matrix's rows or columns.")

    @field_validator("size", mode="before")
    @classmethod
    def _read_size(cls, size: object) -> object:
        return required_size(size) if isinstance(size, str) else size

    @field_validator("order", mode="before")
    @classmethod
    def _check_order(cls, order: object) -> object:
        if any(order in orders for orders in ORDERS.values()):
            raise ValueError(
                f"it is the pixels' here. For the patterns', pass --patterns hadamard:{order}"
            )
        return order

    def flags(self) -> dict[str, list[str]]:
        """Those that state this layout, each with its values."""
        stated = self.model_dump(exclude_defaults=True)
        if self.size:
            stated["size"] = f"{self.size[1]}x{self.size[0]}"
        return {
            f"--{name.replace('_', '-')}": value if isinstance(value, list) else [str(value)]
            for name, value in stated.items()
        }
