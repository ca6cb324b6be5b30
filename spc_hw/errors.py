"""Errors that a user can act on. Each message gives the cause and the cure."""

from importlib.util import find_spec

from pydantic import ValidationError


class SpcError(Exception):
    """A mistake in a file, a setting or a request."""


class DeviceError(SpcError):
    """A device refused a setting, stopped answering or did not behave as set."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with one line that names the extra, unless all of `modules` are installed."""
    if not all(find_spec(module) for module in modules):
        raise SpcError(
            f"{purpose} needs the '{extra}' extra: in the spc-hw folder, "
            f'run pip install ".[{extra}]", or install the wheel with [{extra}] after its name'
        )


def explain(error: ValidationError) -> str:
    """One clause per rejected setting, as `section.key: what is wrong`."""
    clauses = []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "no such setting"
        elif problem["type"] not in ("missing", "value_error", "json_invalid"):
            message += f", not {problem['input']!r:.60}"
        place = ".".join(str(part) for part in problem["loc"])
        clauses.append(f"{place}: {message}" if place else message)
    return "; ".join(clauses)
