"""The `spc` and `spc-run` commands. Other packages add theirs under `spc_hw.commands`."""

import gc
import os
import signal
import sys
import time
from importlib import import_module
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from spc_hw.errors import SpcError
from spc_hw.progress import console

_OWN = ("run", "patterns", "decode", "evaluate", "compare", "serve", "export", "devices", "info")
_REPEAT_S = 1.0  # tools such as timeout send one signal twice, which is not a second request


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"spc-hw {version('spc-hw')}")
        raise typer.Exit


def _overview(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn coded apertures and run a single-pixel camera, simulated or real."""


def _new_app() -> typer.Typer:
    gc.disable()  # until the launch: imports make many objects, and no garbage
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _handle_signals() -> None:
    """The first Ctrl-C or SIGTERM winds the command down, and a second leaves at once."""
    first_at: list[float] = []

    def interrupt(number: int, _frame: object) -> None:
        if not first_at:
            first_at.append(time.monotonic())
            raise KeyboardInterrupt
        if time.monotonic() - first_at[0] > _REPEAT_S:
            os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


def _launch(app: typer.Typer) -> None:
    _handle_signals()
    gc.freeze()
    gc.enable()
    try:
        app()
    except (SpcError, OSError) as error:
        console.print(f"Error: {error}", style="red")
        sys.exit(1)
    except MemoryError as error:
        console.print(f"Error: There is not enough memory. {error}", style="red")
        sys.exit(1)
    finally:
        gc.freeze()  # or leaving would search it all for garbage


def _add(app: typer.Typer, name: str) -> None:
    app.command()(getattr(import_module(f"spc_hw.cli.{name}"), name))


def main() -> None:
    """Only the command that is named is loaded, unless they are all to be listed."""
    app, named = _new_app(), set(sys.argv[1:2])
    app.callback(no_args_is_help=True)(_overview)
    others = [] if named & set(_OWN) else entry_points(group="spc_hw.commands")
    wanted = named & {*_OWN, *(entry.name for entry in others)}
    for name in _OWN:
        if not wanted or name in wanted:
            _add(app, name)
    for entry in others:
        if not wanted or entry.name in wanted:
            if isinstance(command := entry.load(), typer.Typer):
                app.add_typer(command, name=entry.name)
            else:
                app.command(entry.name)(command)
    _launch(app)


def main_run() -> None:
    app = _new_app()
    _add(app, "run")
    _launch(app)
