"""`torchspot spot`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchspot.cli import reading
from torchspot.cli.common import Device, chosen_device, messages, progress_bars
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

if TYPE_CHECKING:
    from torchspot.events import Event


@reading.read_options("fps", "columns", "time_column", "time_unit")
def spot(
    model: Annotated[Path, typer.Argument(help="A checkpoint.")],
    inputs: Annotated[
        list[str],
        typer.Argument(help="Recordings, a label table that lists them, camera:0, or - for rows."),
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
    from torchspot.io.paths import canonical
    from torchspot.io.sources import listed_sources, listed_tracks, with_tracks

    live = any(map(is_live, inputs))
    if live and len(inputs) > 1:
        raise InputError("A camera or standard input must be the only input.")
    detector = load(model, chosen_device(device))
    detector.stream(threshold=threshold, max_delay=max_delay)  # Refuses bad values early.
    names = inputs if live else listed_sources(inputs, options)
    if tracks and (live or len(names) != 1 or detector.kind != "hits"):
        raise InputError("--tracks go with a hit model and one recorded video. Give only that.")
    tables = {canonical(Path(names[0])): tracks} if tracks else listed_tracks(inputs, options)
    protected = [model, *tables.values(), *(Path(name.removeprefix("camera:")) for name in inputs)]
    targets = event_outputs([Path(name) for name in names], out, form, protected)
    if overlay:
        from torchspot.cli.outputs import check_overlay, write_overlay
        from torchspot.detection.inspection import inspect

        if live or len(names) != 1:
            raise InputError("--overlay draws on one recorded video. Give only that as input.")
        others = [*protected, *targets, Path(names[0])]
        check_overlay(overlay, open_source(names[0], options=options), others)

    results, failures = [], []
    with progress_bars(shown=not live) as progress:
        for name in names:
            events: list[Event] = []
            table = tables.get(canonical(Path(name)))
            try:
                source = with_tracks(open_source(name, options=options), table, options)
                limits = {"threshold": threshold, "max_delay": max_delay}
                for event in detector.watch(source, progress=progress, **limits):
                    events += [event] * (out is not None or not live)
                    if live:
                        print(event_json(name, event), flush=True)
            except KeyboardInterrupt:
                if not live:
                    raise
            except InputError as error:
                failures.append(error)
                if not events:
                    continue
            events.sort(key=_place)
            results.append(LabelledFile(Path(name).absolute(), events, tracks=table))

    if results and (out is not None or not live):
        write_events(results, out, format=form, options=options, inputs=protected)
        _print_counts([event for result in results for event in result.events])
    if results and overlay:
        with progress_bars() as progress:
            seen = inspect(detector, source, thresholds=(), progress=progress, **limits)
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
