"""`torchspot report`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import Checkpoint, Device, Iou, Tolerance, TrackTable, chosen_device
from torchspot.cli.printing import note, progress_bars
from torchspot.cli.reading import read_options
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


@read_options()
def report(
    model: Checkpoint,
    inputs: Annotated[list[str], typer.Argument(help="Recordings, their folders or labels.")],
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    truth: Annotated[
        Path | None, typer.Option(help="The true labels.", show_default="a table among the inputs")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Where the slider starts.", show_default="the model's")
    ] = None,
    tracks: TrackTable = None,
    iou: Iou = 0.5,
    tolerance: Tolerance = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Show the recordings, scores, events and errors in one HTML file that works offline."""
    from torchspot.io.atomic import check_output
    from torchspot.io.checkpoint import load_detector
    from torchspot.io.labels.pairing import read_truths
    from torchspot.io.labels.reader import label_files
    from torchspot.io.live import is_live
    from torchspot.report.names import without_folders
    from torchspot.report.page import write_report
    from torchspot.spotting import inputs_for, inspect_inputs

    if any(map(is_live, inputs)):
        raise InputError("A report reads its inputs twice. Record the live source to a file first.")
    detector = load_detector(model, chosen_device(device))
    detector.stream(threshold=threshold)  # Refuses a bad value early.
    listed, truths = read_truths(inputs_for(detector, inputs, tracks, options), truth, options)
    check_output(out, [model, *listed.files, *(label_files(truth) if truth else [])])

    with progress_bars() as progress:
        inspections, failures = inspect_inputs(detector, listed, options, threshold, progress)
        if inspections:
            progress("Writing the report", 0, None)
            write_report(
                out,
                [*inspections.values()],
                [truths[name] for name in inspections],
                title=model.name,
                notes=[without_folders(failure, listed.files) for failure in failures],
                iou=iou,
                tolerance_s=tolerance,
            )
    if inspections:
        note(f"Wrote {out}")
    if failures:
        raise InputError("\n".join(failures))
