"""`torchspot summary`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.printing import note
from torchspot.cli.reading import read_options
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

PICTURES = (".png", ".svg", ".pdf")


@read_options()
def summary(
    events: Annotated[Path, typer.Argument(help="Events or labels, in any format.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV or TSV to write.", show_default="standard output")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="A PNG, SVG or PDF to draw.", show_default="beside --out")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Give counts, durations and rates by recording, label and actor."""
    from torchspot.io.atomic import check_output, write
    from torchspot.io.labels.export import relative
    from torchspot.io.labels.reader import label_files, read_labels
    from torchspot.io.tables.cells import DELIMITERS, table_text
    from torchspot.report import totals

    if out and out.suffix.lower() not in DELIMITERS:
        raise InputError(f"{out} is no name for a table. End it in .csv or .tsv.")
    picture = picture or (out and out.with_suffix(".png"))
    if picture and picture.suffix.lower() not in PICTURES:
        raise InputError(f"{picture} is no name for a picture. End it in .png, .svg or .pdf.")
    files = read_labels(events, overlaps=True, check_recordings="readable", options=options)
    if not files:
        raise InputError(f"{events} lists no recordings. Add a row for each.")
    read = [path for file in files for path in (file.path, file.tracks) if path]
    for path in filter(None, (out, picture)):
        check_output(path, [*label_files(events), *read])

    table, folder = totals.summary(files, options=options), (out or Path("-")).resolve().parent
    table["file"] = table["file"].map({str(f.path): relative(f.path, folder) for f in files})
    if out:
        write(out, table_text(table.round(6), DELIMITERS[out.suffix.lower()]))
        note(f"Saved {out}")
    else:
        typer.echo(table_text(table.round(6)), nl=False)
    if picture:
        from torchspot.report.style import save_figure
        from torchspot.report.totals_figure import summary_figure

        save_figure(summary_figure(table), picture, dpi=120)
        note(f"Saved {picture}")
