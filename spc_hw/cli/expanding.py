"""The fields of a `Settings` as a command's flags."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from spc_hw.settings import Settings

Command = Callable[..., None]


def with_flags(
    *models: type[Settings], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Make each field of a command's leading arguments, which are of these `models`, a flag.

    A field that two of them have belongs to the first.
    """
    fields: dict[str, FieldInfo] = {}
    for model in models:
        fields |= {n: f for n, f in model.model_fields.items() if n not in (*fields, *without)}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def expanded(**flags: Any) -> None:
            given = [
                {n: flags.pop(n) for n in model.model_fields if n in flags} for model in models
            ]
            command(*(m.checked(**v) for m, v in zip(models, given, strict=True)), **flags)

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
            for name, field in fields.items()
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
