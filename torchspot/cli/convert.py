"""`torchspot convert`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import EventFormat
from torchspot.cli.printing import note
from torchspot.cli.reading import read_options
from torchspot.io.options import ReadOptions


@read_options()
def convert(
    source: Annotated[Path, typer.Argument(help="Labels or events: a file or a folder.")],
    out: Annotated[Path, typer.Argument(help="The file or folder to write, or - to print.")],
    form: EventFormat = None,
    source_format: Annotated[
        str | None, typer.Option("--from", help="The source's format, if its content misleads.")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Convert labels or events between tables, ELAN, BORIS, Audacity, Label Studio and more."""
    from torchspot.io.labels.formats import output_format
    from torchspot.io.labels.reader import label_files, read_labels
    from torchspot.io.labels.writer import write_events

    target = None if str(out) == "-" else out
    written = output_format(target, form)
    files = read_labels(
        source, overlaps=True, check_recordings="readable", format=source_format, options=options
    )
    absent = [file.path for file in files if not file.path.exists()]
    inputs = label_files(source, source_format)
    write_events(files, target, format=form, options=options, inputs=inputs)

    events = sum(len(file.events) for file in files)
    note(f"Wrote {written.title}. Recordings: {len(files)}, events: {events}.")
    if lost := written.losses(files):
        note(f"{written.title} does not keep their {' or '.join(lost)}.")
    if absent:
        note(f"{absent[0]} is absent, so the labels were not checked against it.")
