"""The fields of a `Settings` as a command's flags."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from spc_hw.settings import Settings

Command = Callable[..., None]
_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def with_flags(*, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Turn each argument of a command that is a `Settings` into a flag for each of its fields.

    A field that two of them have belongs to the first.
    """

    def decorate(command: Command) -> Command:
        parameters: dict[str, inspect.Parameter] = {}
        models: dict[str, type[Settings]] = {}
        for name, own in inspect.signature(command).parameters.items():
            if isinstance(own.annotation, type) and issubclass(own.annotation, Settings):
                models[name] = own.annotation
                for key, field in own.annotation.model_fields.items():
                    if key not in (*parameters, *without):
                        parameters[key] = _flag(key, field)
            else:
                parameters[name] = own.replace(kind=_KEYWORD)

        @wraps(command)
        def expanded(**flags: Any) -> None:
            settings = {}
            for name, model in models.items():
                values = {key: flags.pop(key, None) for key in model.model_fields}
                settings[name] = model.checked(**{k: v for k, v in values.items() if v is not None})
            command(**settings, **flags)

        expanded.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
        expanded.__annotations__ = {name: p.annotation for name, p in parameters.items()}
        return expanded

    return decorate


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    """Choices and sizes are read as text, and checked with the other settings."""
    kinds: set[object] = {
        get_origin(part) for part in (field.annotation, *get_args(field.annotation))
    }
    kind: Any = str if kinds & {Literal, tuple} else field.annotation
    default = None if field.default == [] else field.default
    return inspect.Parameter(
        name,
        _KEYWORD,
        default=inspect.Parameter.empty if field.is_required() else default,
        annotation=Annotated[kind, typer.Option(help=field.description)],
    )
