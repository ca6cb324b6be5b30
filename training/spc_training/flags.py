"""The flags that `spc train` and `spc sweep` share. This file does not import torch."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import Field, ValidationError

from spc_hw.arrays import Shape
from spc_hw.cli.common import parse_size
from spc_hw.data import Dataset, load_dataset
from spc_hw.errors import SpcError, explain
from spc_hw.settings import Settings
from spc_training.settings import TrainingSettings

Command = Callable[..., None]
SIDES = range(4, 257)


class DataFlags(Settings):
    data: str = Field(description="fashion-mnist, mnist, natural, a picture folder or a stack.")
    size: str | None = Field(None, description="N, or WxH, from 4 to 256. [default: 32]")
    labels: Path | None = Field(None, description="A stack's classes: a .npy, .npz or IDX file.")
    augment: bool = Field(True, description="Fill a small set up with random views.")
    data_dir: Path | None = Field(None, description="The folder that holds a named set's files.")

    def shape(self, default: Shape = (32, 32)) -> Shape:
        shape = default if self.size is None else parse_size(self.size)
        if shape is None or not all(side in SIDES for side in shape):
            raise SpcError("--size must be like 32 or 64x48, with sides from 4 to 256.")
        return shape

    def load(self, shape: Shape, settings: TrainingSettings) -> Dataset:
        if self.labels and settings.task != "classify":
            raise SpcError("--labels is for --task classify.")
        return load_dataset(
            self.data,
            shape,
            labels=settings.task == "classify" and (self.labels or True),
            augment=self.augment,
            data_dir=self.data_dir,
            seed=settings.seed,
        )


def with_flags(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Make each field of a command's two leading arguments, its data and settings, a flag."""
    models = (DataFlags, TrainingSettings)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def expanded(**flags: Any) -> None:
            given = [
                {n: flags.pop(n) for n in model.model_fields if n in flags} for model in models
            ]
            try:
                checked = [model(**values) for model, values in zip(models, given, strict=True)]
            except ValidationError as error:
                raise SpcError(explain(error)) from error
            command(*checked, **flags)

        keyword = inspect.Parameter.KEYWORD_ONLY
        shared = [
            inspect.Parameter(
                name,
                keyword,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=Annotated[
                    _plain(field.annotation), typer.Option(help=field.description)
                ],
            )
            for model in models
            for name, field in model.model_fields.items()
            if name not in without
        ]
        own = [p.replace(kind=keyword) for p in inspect.signature(command).parameters.values()]
        parameters = [*shared, *own[len(models) :]]
        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {p.name: p.annotation for p in parameters}
        return expanded

    return decorate


def _plain(annotation: Any) -> Any:
    """Choices are read as text, and checked with the other settings."""
    kinds: list[object] = [get_origin(part) for part in (annotation, *get_args(annotation))]
    return str if Literal in kinds else annotation
