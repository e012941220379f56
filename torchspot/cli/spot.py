"""`torchspot spot`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchspot.cli import reading
from torchspot.cli.common import Device, chosen_device, messages, progress_bars
from torchspot.distributed import rank, spread, world_size
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

if TYPE_CHECKING:
    from torchspot.events import Event
    from torchspot.recording import Recording


@reading.read_options("fps", "columns", "time_column", "time_unit")
def spot(
    model: Annotated[Path, typer.Argument(help="A checkpoint.")],
    inputs: Annotated[
        list[str],
        typer.Argument(help="Recordings, labels that list them, camera:0, or - for rows."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The event table to write.", show_default="standard output")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The least confidence.", show_default="the model's")
    ] = None,
    max_delay: Annotated[
        float | None,
        typer.Option(help="The most seconds from an end to its event.", show_default="the model's"),
    ] = None,
    tracks: Annotated[
        Path | None, typer.Option(help="For hits: the video's tracks.", show_default="tracked")
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(help="An MP4 to write, with sight, scores and events drawn in.")
    ] = None,
    form: reading.EventFormat = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Find events in recordings, or live as JSON lines."""
    from torchspot.io.checkpoint import load
    from torchspot.io.event_table import event_json, event_outputs, write_events
    from torchspot.io.labels import LabelledFile
    from torchspot.io.live import is_live, open_source
    from torchspot.io.sources import Inputs, doubt_rate, listed_inputs, with_tracks

    live = any(map(is_live, inputs))
    if live and len(inputs) > 1:
        raise InputError("A camera or standard input must be the only input.")
    if live and world_size() > 1:
        raise InputError("A live source cannot be shared among processes. Run it without torchrun.")
    detector = load(model, chosen_device(device))
    detector.stream(threshold=threshold, max_delay=max_delay)  # Refuses bad values early.
    if tracks and (live or detector.kind != "hits"):
        raise InputError("--tracks go with a hit model and one recorded video. Give only that.")
    listed = Inputs(inputs, {}, []) if live else listed_inputs(inputs, tracks, options)
    names = listed.names
    protected = [model, *listed.files, Path(inputs[0].removeprefix("camera:"))]
    targets = event_outputs([Path(name) for name in names], out, form, protected)
    if overlay:
        from torchspot.detection.inspection import inspect
        from torchspot.report.overlay import check_overlay, write_overlay

        if live or len(names) != 1:
            raise InputError("--overlay draws on one recorded video. Give only that as input.")
        others = [*protected, *targets]
        check_overlay(overlay, open_source(names[0], options=options), others)

    limits = {"threshold": threshold, "max_delay": max_delay}
    writes_table = out is not None or not live

    def opened(name: str) -> "Recording":
        recording = with_tracks(open_source(name, options=options), listed.tracks_of(name), options)
        if detector.kind == "hits":
            doubt_rate(recording, detector.rate)
        return recording

    def read(name: str) -> tuple[list["Event"], InputError | None]:
        """A damaged recording gives both the events of what could be read, and its error."""
        events: list[Event] = []
        try:
            for event in detector.watch(opened(name), progress=progress, **limits):
                if writes_table:
                    events.append(event)
                if live:
                    print(event_json(name, event), flush=True)
        except KeyboardInterrupt:
            if not live:
                raise
        except InputError as error:
            return events, error
        return events, None

    with progress_bars(shown=not live) as progress:
        outcomes = spread(read, names)
    if rank() > 0:
        return  # A failing status here would make torchrun end rank 0 before it has written.
    failures = [error for _, error in outcomes if error]
    results = []
    for name, (events, error) in zip(names, outcomes, strict=True):
        if events or not error:
            table = listed.tracks_of(name)
            events.sort(key=_place)
            results.append(LabelledFile(Path(name).absolute(), events, tracks=table))

    if results and writes_table:
        write_events(results, out, format=form, options=options, inputs=protected)
        _print_counts([event for result in results for event in result.events])
    if results and overlay:
        with progress_bars() as progress:
            seen = inspect(detector, opened(names[0]), thresholds=(), progress=progress, **limits)
            progress("Drawing the overlay", 0, None)
            write_overlay(overlay, detector, seen)
    if failures:
        raise InputError("\n".join(map(str, failures)))


def _place(event: "Event") -> tuple[int, int]:
    return event.start_frame, event.end_frame


def _print_counts(events: Sequence["Event"]) -> None:
    counts = Counter((event.actor or "", event.label) for event in events)
    by_actor: dict[str, list[str]] = {}
    for (actor, label), count in sorted(counts.items()):
        by_actor.setdefault(actor, []).append(f"{label} {count}")
    messages().print(f"Found {len(events)} events.")
    for actor, parts in by_actor.items():
        messages().print(f"  {f'actor {actor}: ' * bool(actor)}{', '.join(parts)}")
