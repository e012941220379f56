"""`torchspot highlights`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from torchspot.cli.options import checked_seconds, checked_share
from torchspot.cli.printing import note
from torchspot.cli.reading import read_options
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


@read_options("fps", "label_fps", "tiers", "clock")
def highlights(
    video: Annotated[Path, typer.Argument(help="The video to cut.")],
    events: Annotated[Path, typer.Argument(help="Its events or labels.")],
    out: Annotated[Path, typer.Option(help="The MP4 file to write.")],
    share: Annotated[
        float, typer.Option(help="The most to keep of the video's length.", callback=checked_share)
    ] = 0.2,
    mode: Annotated[
        Literal["rallies", "moments"] | None,
        typer.Option(
            help="Rallies, longest first, or the moments around events.",
            show_default="rallies for instants, else moments",
        ),
    ] = None,
    pause: Annotated[
        float | None,
        typer.Option(
            help="Seconds with no event that end a rally.",
            show_default="4",
            callback=checked_seconds,
        ),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="Seconds before and after. By default 1, or less for moments.",
            callback=checked_seconds,
        ),
    ] = None,
    cuts: Annotated[
        Path | None, typer.Option(help="The list of cuts. By default OUT.cuts.csv.")
    ] = None,
    rallies: Annotated[
        Path | None,
        typer.Option(help="The table of all rallies.", show_default="OUT.rallies.csv for rallies"),
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Cut a video down to its rallies or to the moments around its events."""
    from torchspot.io.atomic import check_output, write
    from torchspot.io.labels.pairing import read_video_events
    from torchspot.io.labels.reader import label_files
    from torchspot.io.tables.cells import table_text
    from torchspot.io.video.cutting import check_outputs, cut_video, video_timeline
    from torchspot.io.video.reader import VideoRecording
    from torchspot.report.highlights import PAUSE_S, choose_cuts, usual_mode
    from torchspot.report.rallies import rally_table

    listing = cuts or out.parent / f"{out.stem}.cuts.csv"
    inputs = [video, *label_files(events)]
    check_outputs(out, listing, inputs)

    recording = VideoRecording(video, options.fps)
    timeline = video_timeline(recording)
    found = read_video_events(events, video, timeline, options, note)
    edges = timeline.edges
    chosen = choose_cuts(found, edges, share, mode, pause_s=pause, margin_s=margin)
    if rallies or ((mode or usual_mode(found, pause)) == "rallies"):
        rallies = rallies or out.parent / f"{out.stem}.rallies.csv"
        if rallies.resolve() in (out.resolve(), listing.resolve()):
            raise InputError(f"{rallies} is given twice. Choose another --rallies.")
        check_output(rallies, inputs)
        table = rally_table(found, edges, PAUSE_S if pause is None else pause)
        write(rallies, table_text(table.round(3)))
    cut_video(recording, chosen, out, listing)

    kept = sum(edges[cut.end_frame + 1] - edges[cut.start_frame] for cut in chosen)
    typer.echo(
        f"{out}: {kept:.1f} of {edges[-1]:.1f} s ({kept / edges[-1]:.0%}), with "
        f"{sum(cut.events for cut in chosen)} of {sum(not e.is_marker for e in found)} events. "
        f"The cuts are in {listing}{f', and all rallies in {rallies}' if rallies else ''}."
    )
