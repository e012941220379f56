"""`torchspot report`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli import reading
from torchspot.cli.common import Device, chosen_device, messages, progress_bars
from torchspot.cli.matching import Iou, Tolerance, check_rule
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


@reading.read_options()
def report(
    model: Annotated[Path, typer.Argument(help="A checkpoint.")],
    inputs: Annotated[list[str], typer.Argument(help="Recordings, or labels that list them.")],
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    truth: Annotated[
        Path | None, typer.Option(help="The true labels.", show_default="a table among the inputs")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Where the slider starts.", show_default="the model's")
    ] = None,
    tracks: Annotated[
        Path | None, typer.Option(help="For hits: the video's tracks.", show_default="tracked")
    ] = None,
    iou: Iou = 0.5,
    tolerance: Tolerance = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Show the recordings, scores, events and errors in one HTML file that works offline."""
    from torchspot.detection.inspection import inspect
    from torchspot.io.atomic import check_output
    from torchspot.io.checkpoint import load
    from torchspot.io.labels import label_files
    from torchspot.io.recordings import open_recording
    from torchspot.io.sources import doubt_rate, listed_inputs, with_tracks
    from torchspot.io.truth import read_truths, with_true_tracks
    from torchspot.report.page import write_report

    check_rule(iou, tolerance)
    detector = load(model, chosen_device(device))
    detector.stream(threshold=threshold)  # Refuses a bad value early.
    if tracks and detector.kind != "hits":
        raise InputError("--tracks go with a hit model and one recorded video. Give only that.")
    listed = listed_inputs(inputs, tracks, options)
    listed = with_true_tracks(listed, truth, options) if truth else listed
    truths = read_truths(listed, truth, options)
    check_output(out, [model, *listed.files, *(label_files(truth) if truth else [])])

    inspections, known, failures = [], [], []
    with progress_bars() as progress:
        for name, events in zip(listed.names, truths, strict=True):
            try:
                table = listed.tracks_of(name)
                recording = with_tracks(open_recording(name, options=options), table, options)
                if detector.kind == "hits":
                    doubt_rate(recording, detector.rate)
                inspection = inspect(detector, recording, threshold=threshold, progress=progress)
            except InputError as error:
                failures.append(str(error))
                continue
            inspections.append(inspection)
            known.append(events)
            failures += [str(inspection.damage)] if inspection.damage else []
        if inspections:
            progress("Writing the report", 0, None)
            write_report(
                out,
                inspections,
                known,
                title=model.name,
                notes=failures,
                iou=iou,
                tolerance_s=tolerance,
            )
    if inspections:
        messages().print(f"Wrote {out}")
    if failures:
        raise InputError("\n".join(failures))
