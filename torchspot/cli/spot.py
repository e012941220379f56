"""`torchspot spot`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchspot.cli.options import Checkpoint, Device, EventFormat, TrackTable, chosen_device
from torchspot.cli.printing import note, progress_bars
from torchspot.cli.reading import read_options
from torchspot.distributed import rank, world_size
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

if TYPE_CHECKING:
    from torchspot.events import Event


@read_options("fps", "columns", "time_column", "time_unit", "clock")
def spot(
    model: Checkpoint,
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
    tracks: TrackTable = None,
    overlay: Annotated[
        Path | None, typer.Option(help="An MP4 to write, with sight, scores and events drawn in.")
    ] = None,
    form: EventFormat = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Find events in recordings, or live as JSON lines."""
    from torchspot.detection.inspection import inspect
    from torchspot.io.checkpoint import load
    from torchspot.io.labels.writer import event_json, event_outputs, write_events
    from torchspot.io.live import CAMERA, is_live, open_source
    from torchspot.io.sources import MISPLACED_TRACKS, Inputs, listed_inputs
    from torchspot.spotting import collect_events, open_input

    live = any(map(is_live, inputs))
    if live and len(inputs) > 1:
        raise InputError("A camera or standard input must be the only input.")
    if live and world_size() > 1:
        raise InputError("A live source cannot be shared among processes. Run it without torchrun.")
    detector = load(model, chosen_device(device))
    detector.stream(threshold=threshold, max_delay=max_delay)  # Refuses bad values early.
    if tracks and (live or detector.kind != "hits"):
        raise InputError(MISPLACED_TRACKS)
    listed = Inputs(inputs, {}, []) if live else listed_inputs(inputs, tracks, options)
    names = listed.names
    protected = [model, *listed.files, Path(inputs[0].removeprefix(CAMERA))]
    targets = event_outputs([Path(name) for name in names], out, form, protected)
    if overlay:
        from torchspot.report.overlay import check_overlay, write_overlay

        if live or len(names) != 1:
            raise InputError("--overlay draws on one recorded video. Give only that as input.")
        others = [*protected, *targets]
        check_overlay(overlay, open_source(names[0], options=options), others)

    limits = {"threshold": threshold, "max_delay": max_delay}
    writes_table = out is not None or not live

    def watch(name: str) -> Iterator["Event"]:
        recording = open_input(detector, listed, name, options)
        return detector.watch(recording, progress=progress, **limits)

    def watch_and_print(name: str) -> Iterator["Event"]:
        with suppress(KeyboardInterrupt):
            for event in watch(name):
                if writes_table:  # Else nothing is kept, however long this runs.
                    yield event
                print(event_json(name, event), flush=True)

    with progress_bars(shown=not live) as progress:
        results, failures = collect_events(listed, watch_and_print if live else watch)
    if rank() > 0:
        return  # A failing status here would make torchrun end rank 0 before it has written.
    if results and writes_table:
        write_events(results, out, format=form, options=options, inputs=protected)
        _print_counts([event for result in results for event in result.events])
    if results and overlay:
        with progress_bars() as progress:
            recording = open_input(detector, listed, names[0], options)
            seen = inspect(detector, recording, thresholds=(), progress=progress, **limits)
            progress("Drawing the overlay", 0, None)
            write_overlay(overlay, detector, seen)
    if failures:
        raise InputError("\n".join(failures))


def _print_counts(events: Sequence["Event"]) -> None:
    counts = Counter((event.actor or "", event.label) for event in events)
    by_actor: dict[str, list[str]] = {}
    for (actor, label), count in sorted(counts.items()):
        by_actor.setdefault(actor, []).append(f"{label} ({count})")
    note(f"Found {len(events)} event{'s' * (len(events) != 1)}.")
    for actor, parts in by_actor.items():
        note(f"  {f'actor {actor}: ' * bool(actor)}{', '.join(parts)}")
