"""What the commands share: flags made from settings classes, progress bars and output."""

import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from clustknn.errors import UserError

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

# Ids and titles are users' text, so nothing that is printed is read as markup.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def flags(
    parameter: str, model: type[BaseModel], *names: str, skip: str = ""
) -> Callable[[Command], Command]:
    """Give a command one flag for each named field of `model` (all by default), and pass it the result."""
    fields = {name: model.model_fields[name] for name in names or model.model_fields if name != skip}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {name: value for name in fields if (value := arguments.pop(name)) is not None}
            command(**arguments, **{parameter: _validated(model, given)})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        every = own + [_flag(name, field) for name, field in fields.items()]
        every = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in every]
        wrapper.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in every}
        return wrapper

    return decorate


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    switch = field.annotation in (bool, bool | None)
    shown = False if switch or field.default is None or field.default_factory else str(field.default)
    option = typer.Option(help=field.description, show_default=shown, metavar=None if switch else "VALUE")
    annotation = Annotated[bool | None, option] if switch else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _validated(model: type[BaseModel], given: dict[str, Any]) -> BaseModel:
    try:
        return model(**given)
    except ValidationError as error:
        raise UserError.of(error, lambda name: _spelling(name, given)) from None


def _spelling(name: str, given: dict[str, Any]) -> str:
    """A setting as the user gave it."""
    return "--" + name.replace("_", "-") if name in given else f"CLUSTKNN_{name.upper()}"


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on standard error, and yield the `(done, total)` callback that moves it."""
    with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=err, transient=True) as bar:
        task = bar.add_task(description, total=None)
        tenths = 0

        def advance(done: int, total: int) -> None:
            nonlocal tenths
            bar.update(task, completed=done, total=total)
            if not err.is_terminal and total and bar.tasks[0].elapsed and bar.tasks[0].elapsed > 2:
                previous, tenths = tenths, 10 * done // total
                if tenths > previous:
                    err.print(f"{description}: {done:,} of {total:,}")

        yield advance


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer the terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    """Print a flat result, as one JSON object or as aligned lines."""
    if as_json:
        print_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        out.print(f"{name.replace('_', ' '):<{width}}  {_readable(value)}")


def _readable(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.4f}".rstrip("0").rstrip(".")
    if isinstance(value, list | tuple):
        return ", ".join(map(_readable, value)) or "-"
    return printable(str(value))
