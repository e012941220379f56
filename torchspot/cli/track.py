"""`torchspot track`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from torchspot.cli.options import Corrections, Device, chosen_device
from torchspot.cli.printing import note, progress_bars
from torchspot.errors import DamagedRecordingError, InputError

if TYPE_CHECKING:
    from torchspot.tracking import Tracks


def track(
    video: Annotated[Path, typer.Argument(help="A fixed camera's video, or a folder of frames.")],
    out: Annotated[Path, typer.Option(help="The track table to write.")],
    players: Annotated[
        int | None, typer.Option(min=1, help="How many there are. Without it, people come and go.")
    ] = None,
    background: Annotated[
        Path | None, typer.Option(help="An image of the empty court. Without it, one is estimated.")
    ] = None,
    court: Annotated[
        Literal["squash", "badminton"] | None,
        typer.Option(help="Give metres on it. Needs --marks."),
    ] = None,
    marks: Annotated[
        Path | None, typer.Option(help="A table mark,x,y of four or more court marks, in pixels.")
    ] = None,
    corrections: Corrections = None,
    ends: Annotated[
        bool, typer.Option("--ends", help="Name two players near and far, for their ends.")
    ] = False,
    overlay: Annotated[
        Path | None, typer.Option(help="An MP4 to write, with the tracks drawn on the video.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="The rate, where nothing else gives it.")
    ] = None,
    device: Device = None,
) -> None:
    """Follow the people in a video, and list the moments to check."""
    from torchspot.io.atomic import check_output, is_device
    from torchspot.io.recordings import open_recording
    from torchspot.io.tables.track_table import read_corrections, read_marks, write_tracks
    from torchspot.tracking.footage import Corrected
    from torchspot.tracking.tracker import Tracker, Tracks, first_image

    if (court is None) != (marks is None):
        raise InputError("--court and --marks work together. Give both or neither.")
    inputs = [path for path in (video, background, marks, corrections) if path]
    check_output(out, inputs)
    chosen = chosen_device(device)
    view = read_marks(marks, court) if marks and court else None
    placed = read_corrections(corrections, court) if corrections else []
    recording = Corrected(open_recording(video, fps), placed)
    image = first_image(recording)
    if overlay:
        from torchspot.report.overlay import check_overlay
        from torchspot.report.tracks import write_tracked_video

        check_overlay(overlay, recording, [*inputs, out])
    players = players or (2 if ends else None)
    tracker = Tracker(players, court=court, marks=view.marks if view else None, ends=ends)
    empty = first_image(open_recording(background)) if background else None
    state = tracker.start(image.shape, empty, placed, recording.name)

    if view and not is_device(out):
        from torchspot.report.court import court_figure
        from torchspot.report.style import save_figure

        picture = out.with_suffix(".court.png")
        check_output(picture, inputs)
        save_figure(court_figure(image, view), picture)
        note(f"Check the court's lines in {picture}.")

    parts, damage = [], None
    with progress_bars() as progress:
        try:
            for part in tracker.run(recording, state, chosen, progress):
                parts.append(part)
        except DamagedRecordingError as error:
            damage = error
    tracks = Tracks.joined(parts)
    write_tracks(tracks, out)
    if len(tracks.actors) < (players or 1):
        found = f"only {len(tracks.actors)} of {players} players" if tracks.actors else "nobody"
        note(f"Found {found}. Check --players, and give a --background of the same view and light.")
    _print_summary(tracks, err=is_device(out))
    if overlay:
        with progress_bars() as progress:
            progress("Drawing the tracks", 0, None)
            write_tracked_video(overlay, recording, tracks)
    if damage:
        note(f"{out} holds the {len(tracks.frames)} frames that could be read.")
        raise damage


def _print_summary(tracks: "Tracks", *, err: bool) -> None:
    counts, doubts = Counter(tracks.row_actors), tracks.doubts()
    for actor in tracks.actors:
        typer.echo(f"Actor {actor}: {counts[actor]} of {len(tracks.frames)} frames", err=err)
    typer.echo(f"Moments to check: {len(doubts) or 'none'}", err=err)
    for start, end, seconds, actors, reasons in doubts:
        when = f"frames {start}-{end} ({seconds // 60:.0f}:{int(seconds % 60):02})"
        typer.echo(f"  {when}: {', '.join(actors)} {'; '.join(reasons)}", err=err)
