"""`torchspot info`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import AsJson
from torchspot.cli.printing import print_description, print_json
from torchspot.cli.reading import read_options
from torchspot.io.options import ReadOptions
from torchspot.io.paths import RECORDINGS


@read_options("fps", "columns", "time_column", "time_unit")
def info(
    file: Annotated[Path, typer.Argument(help="A checkpoint or a recording.")],
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Describe a checkpoint, or say how a recording is read."""
    if file.suffix.lower() in RECORDINGS or file.is_dir():
        from torchspot.io import recordings

        description = recordings.describe(recordings.open_recording(file, options=options))
    else:
        from torchspot.io.checkpoint_file import describe

        description = describe(file)
    if as_json:
        print_json(description)
    else:
        print_description(description)
