"""`torchspot highlights`."""

import math
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli import reading
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


class Mode(StrEnum):
    RALLIES = "rallies"
    MOMENTS = "moments"


@reading.read_options("fps", "label_fps", "tiers")
def highlights(
    video: Annotated[Path, typer.Argument(help="The video to cut.")],
    events: Annotated[Path, typer.Argument(help="Its events or labels.")],
    out: Annotated[Path, typer.Option(help="The MP4 file to write.")],
    share: Annotated[float, typer.Option(help="The most to keep of the video's length.")] = 0.2,
    mode: Annotated[
        Mode, typer.Option(help="Whole rallies, longest first, or the moments around events.")
    ] = Mode.RALLIES,
    pause: Annotated[float, typer.Option(help="Seconds with no event that end a rally.")] = 4.0,
    margin: Annotated[
        float | None,
        typer.Option(help="Seconds before and after. By default 1, or less for moments."),
    ] = None,
    cuts: Annotated[
        Path | None, typer.Option(help="The list of cuts. By default OUT.cuts.csv.")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Cut a video down to its rallies or to the moments around its events."""
    from torchspot.io.cutting import check_outputs, cut_video
    from torchspot.io.labels import label_files
    from torchspot.io.timeline import Timeline
    from torchspot.io.video import VideoRecording
    from torchspot.io.video_events import read_video_events
    from torchspot.report.highlights import choose_cuts

    if not 0 < share <= 1:
        raise InputError(f"--share is {share:g}. Give a share above 0 and up to 1, such as 0.2.")
    for name, seconds in (("--pause", pause), ("--margin", margin or 0)):
        if not 0 <= seconds < math.inf:
            raise InputError(f"{name} is {seconds:g}. Give seconds, from 0.")
    listing = cuts or out.parent / f"{out.stem}.cuts.csv"
    check_outputs(out, listing, [video, *label_files(events)])

    recording = VideoRecording(video)
    timeline = Timeline(recording.frame_count(), recording.times)
    found = read_video_events(events, video, timeline, options, partial(typer.echo, err=True))
    edges = timeline.edges
    chosen = choose_cuts(found, edges, share, mode.value, pause_s=pause, margin_s=margin)
    cut_video(recording, chosen, out, listing)

    kept = sum(edges[cut.end_frame + 1] - edges[cut.start_frame] for cut in chosen)
    typer.echo(
        f"{out}: {kept:.1f} of {edges[-1]:.1f} s ({kept / edges[-1]:.0%}), with "
        f"{sum(cut.events for cut in chosen)} of {sum(not e.is_marker for e in found)} events. "
        f"The cuts are in {listing}."
    )
