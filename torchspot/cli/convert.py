"""`torchspot convert`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli import reading
from torchspot.io.options import ReadOptions


@reading.read_options()
def convert(
    source: Annotated[Path, typer.Argument(help="Labels or events: a file or a folder.")],
    out: Annotated[Path, typer.Argument(help="The file or folder to write, or - to print.")],
    format: reading.EventFormat = None,
    source_format: Annotated[
        str | None, typer.Option("--from", help="The source's format, if its content misleads.")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Convert labels or events between tables, ELAN, BORIS, Audacity, Label Studio and more."""
    from torchspot.io.event_table import write_events
    from torchspot.io.formats import output_format
    from torchspot.io.labels import label_files, read_labels

    target = None if str(out) == "-" else out
    form = output_format(target, format)
    files = read_labels(
        source, overlaps=True, check_recordings=False, format=source_format, options=options
    )
    absent = [file.path for file in files if not file.path.exists()]
    if not absent:
        files = read_labels(source, overlaps=True, format=source_format, options=options)
    inputs = label_files(source, source_format)
    write_events(files, target, format=format, options=options, inputs=inputs)

    events = sum(len(file.events) for file in files)
    typer.echo(f"Wrote {form.title}. Recordings: {len(files)}, events: {events}.", err=True)
    if lost := form.losses(files):
        typer.echo(f"{form.title} does not keep their {' or '.join(lost)}.", err=True)
    if absent:
        typer.echo(f"{absent[0]} is absent, so the labels were not checked against it.", err=True)
