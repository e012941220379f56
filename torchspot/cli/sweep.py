"""`torchspot sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import Device, Labels, chosen_device
from torchspot.cli.printing import note, print_score, progress_bars
from torchspot.cli.reading import read_options
from torchspot.distributed import rank
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


@read_options()
def sweep(
    labels: Labels,
    grid: Annotated[Path, typer.Option(help="A TOML file of settings, with lists or ranges.")],
    out: Annotated[Path, typer.Option(help="The folder for the table, the plots and the model.")],
    split: Annotated[
        bool, typer.Option("--split", help="For a preset: hold out one fold, not each in turn.")
    ] = False,
    test: Annotated[
        Path | None, typer.Option(help="Labels to score the best model on. They choose nothing.")
    ] = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Rate every combination of some settings on held-out data, and save the best model."""
    from torchspot import sweeping
    from torchspot.evaluation.matching import Comparison
    from torchspot.evaluation.metrics import score
    from torchspot.io.atomic import check_output
    from torchspot.io.labels.reader import label_files, read_labels
    from torchspot.io.paths import canonical
    from torchspot.preparation import open_all, paths_of, read_examples, read_settings
    from torchspot.report.sweeps import FILES, write_sweep

    values = read_settings(grid)
    files = read_examples(labels, options, values)
    events, unseen = (
        [f.events for f in files],
        read_labels(test, overlaps=True, options=options) if test else [],
    )
    recordings = open_all(files, options)
    try:
        sweeping.plan(values, recordings, events, split)
    except InputError as error:
        raise InputError(f"{grid}: {error}") from None
    if both := {canonical(f.path) for f in files} & {canonical(f.path) for f in unseen}:
        note(f"{min(both)} is in both tables. Unless their spans differ, it flatters.")
    inputs = [grid, *label_files(labels), *label_files(test or labels), *paths_of(files + unseen)]
    for name in FILES if rank() == 0 else ():
        check_output(out / name, inputs)
    tested = open_all(unseen, options)
    with progress_bars() as progress:
        result = sweeping.sweep(
            values,
            recordings,
            events,
            fps=options.fps,
            subjects=[file.subject for file in files],
            split=split,
            device=chosen_device(device),
            progress=progress,
        )
    if rank() > 0:
        return
    write_sweep(out, result)
    for cause in result.skipped:
        note(f"Skipped. {cause}")
    typer.echo(f"The best of {len(result.table):,} settings, on held-out data:")
    for row in result.best.round(4).to_dict("records"):
        typer.echo("\n".join(f"  {name}: {x}" for name, x in row.items() if x is not None))
    for name, value in result.edges.items():
        note(f"The best {name}, {value:g}, is at the edge of the grid. Widen it if you can.")
    note(f"The best of many is optimistic. {result.coverage}")
    note(f"Saved {', '.join(FILES)} in {out}")
    if test:
        model = result.model
        parts = [
            Comparison(file.events, model.spot(recording), fps=model.fps)
            for file, recording in zip(unseen, tested, strict=True)
        ]
        typer.echo(f"On {test}:")
        print_score(score(parts))
