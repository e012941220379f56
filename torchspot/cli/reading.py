"""Options that commands share: those of `ReadOptions`, and `--format`. Each defaults to None."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Where the files do not say")


Fps = Annotated[float | None, _option("--fps", "The frame rate of recordings with no time.")]
Columns = Annotated[
    str | None, _option("--columns", "A table's channels, such as ax,ay,az or 2,3,4.")
]
TimeColumn = Annotated[
    str | None, _option("--time-column", "A table's time column, by name or position from 1.")
]
TimeUnit = Annotated[str | None, _option("--time-unit", "That column's unit: s, ms, us or ns.")]
LabelFps = Annotated[
    float | None, _option("--label-fps", "The frameRate of the Label Studio project.")
]
Tiers = Annotated[str | None, _option("--tiers", "The ELAN tiers to read, joined by commas.")]
RecordingPath = Annotated[
    Path | None,
    _option("--recording", "The recording that the labels are about, or the folder with them."),
]
EventFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        help="csv, tsv, elan, audacity, label-studio, e2e-spot or webvtt. "
        "By default the output's ending decides.",
    ),
]
