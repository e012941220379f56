"""The options that say how to read files, which reach a command as one `ReadOptions`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from torchspot.io.options import ReadOptions

Command = Callable[..., None]

OPTIONS: dict[str, tuple[type, str]] = {
    "fps": (float, "The frame rate of recordings with no time."),
    "columns": (str, "A table's channels, such as ax,ay,az or 2,3,4."),
    "time_column": (str, "A table's time column, by name or position from 1."),
    "time_unit": (str, "That column's unit: s, ms, us or ns."),
    "label_fps": (float, "The frameRate of the Label Studio project."),
    "recording": (Path, "The recording that the labels are about, or the folder with them."),
    "tiers": (str, "The ELAN tiers to read, joined by commas."),
    "clock": (str, "Labels' seconds count from the first frame (start) or on its clock (file)."),
}


def read_options(*names: str) -> Callable[[Command], Command]:
    """Fill a command's `options` from a command-line option for each named field, or for all."""
    fields = [_parameter(name) for name in names or OPTIONS]

    def extend(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            options = ReadOptions(**{field.name: given.pop(field.name) for field in fields})
            command(**given, options=options)

        own = signature(command)
        kept = [parameter for name, parameter in own.parameters.items() if name != "options"]
        run.__signature__ = own.replace(parameters=kept + fields)  # type: ignore[attr-defined]
        return run

    return extend


def _parameter(name: str) -> Parameter:
    kind, text = OPTIONS[name]
    option = typer.Option(help=text, rich_help_panel="Where the files do not say")
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
