"""`torchspot spot`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import torchspot
from torchspot.cli.options import (
    Checkpoint,
    Corrections,
    Device,
    EventFormat,
    TrackTable,
    chosen_device,
)
from torchspot.cli.printing import note, progress_bars
from torchspot.cli.reading import read_options
from torchspot.cli.stopping import on_stop
from torchspot.distributed import rank, world_size
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

if TYPE_CHECKING:
    from torchspot.events import Event, Ongoing
    from torchspot.io.partial import PartialTable
    from torchspot.recording import Recording


@read_options()
def spot(
    model: Checkpoint,
    inputs: Annotated[
        list[str],
        typer.Argument(help="Recordings, their folders or labels, camera:0, or - for rows."),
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
    ongoing: Annotated[
        bool, typer.Option("--ongoing", help="Print a line when an event begins, ends or is off.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the NAME.partial.csv beside --out.")
    ] = False,
    tracks: TrackTable = None,
    corrections: Corrections = None,
    overlay: Annotated[
        Path | None, typer.Option(help="An MP4 to write, with sight, scores and events drawn in.")
    ] = None,
    form: EventFormat = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Find events in recordings, or live as JSON lines."""
    from torchspot.io.atomic import check_output, is_device
    from torchspot.io.checkpoint import load_detector
    from torchspot.io.labels.writer import event_outputs, write_events
    from torchspot.io.live import CAMERA, is_live, open_source
    from torchspot.io.partial import PartialTable
    from torchspot.io.sources import MISPLACED_TRACKS, Inputs
    from torchspot.io.tables.track_table import read_corrections
    from torchspot.pipeline.phases import phases
    from torchspot.spotting import check_correctable, collect_events, inputs_for, open_input
    from torchspot.tracking.footage import Corrected

    live = any(map(is_live, inputs))
    streamed = live or ongoing
    if live and len(inputs) > 1:
        raise InputError("A camera or standard input must be the only input.")
    if streamed and world_size() > 1:
        raise InputError("A live source cannot be shared among processes. Run it without torchrun.")
    if live and tracks:
        raise InputError(MISPLACED_TRACKS)
    detector = load_detector(model, chosen_device(device))
    threshold = detector.threshold if threshold is None else threshold
    limits: dict[str, Any] = {"threshold": threshold, "max_delay": max_delay}
    detector.stream(**limits)  # Refuses bad values early.
    placed = read_corrections(corrections) if corrections else []
    partial = None
    if out and (out.is_dir() or not is_device(out)):
        job = torchspot.__version__, sha256(model.read_bytes()).hexdigest(), limits, options, placed
        partial = PartialTable(out, job)
        # A pattern such as *.csv takes it in too.
        inputs = [one for one in inputs if Path(one).resolve() != partial.path.resolve()] or inputs
    if resume and (streamed or not partial):
        raise InputError("--resume goes on with recorded files. Give them, and the same --out.")

    listed = Inputs(inputs, {}, []) if live else inputs_for(detector, inputs, tracks, options)
    names = listed.names
    if ongoing and (len(names) > 1 or overlay):
        raise InputError("--ongoing follows one source, with no --overlay. Give only that.")
    if corrections:
        check_correctable(detector, listed, live)
    protected = [model, corrections or model, *listed.files, Path(inputs[0].removeprefix(CAMERA))]
    targets = event_outputs([Path(name) for name in names], out, form, protected)
    if overlay:
        from torchspot.report.overlay import check_overlay, watch_with_overlay

        if live or len(names) != 1:
            raise InputError("--overlay draws on one recorded video. Give only that as input.")
        others = [*protected, *targets]
        check_overlay(overlay, open_source(names[0], options=options), others)
    if partial:
        check_output(partial.path, protected)
        _load(partial, resume)

    def opened(name: str) -> "Recording":
        recording = open_input(detector, listed, name, options)
        return Corrected(recording, placed) if placed else recording

    def watch(name: str) -> Iterator["Event"]:
        recording = opened(name)
        if overlay:
            return watch_with_overlay(overlay, detector, recording, progress=progress, **limits)
        return detector.watch(recording, progress=progress, **limits)

    def follow(name: str) -> Iterator[tuple[str | None, "Event | Ongoing"]]:
        if ongoing:
            return phases(detector, opened(name), **limits)
        return ((None, event) for event in watch(name))

    with progress_bars(shown=not streamed) as progress:
        if streamed:
            printed = _Printed(follow, partial, kept=out is not None)
            results, failures = collect_events(listed, printed.watch)
        else:
            try:
                results, failures = collect_events(listed, watch, partial, resume and not overlay)
            except KeyboardInterrupt:
                if partial and partial.path.exists() and rank() == 0:
                    note(f"{partial.path} has what was finished. Go on with --resume.")
                raise
    if rank() > 0:
        return  # A failing status here would make torchrun end rank 0 before it has written.
    if results and (out or not streamed):
        write_events(results, out, format=form, options=options, inputs=protected)
        if partial and (not failures or len(names) == 1):
            partial.remove()
        _print_counts([event for result in results for event in result.events])
    if streamed and printed.closed:
        raise typer.Exit(1)
    if failures:
        if partial and partial.path.exists():
            failures.append("With --resume, only these are read again.")
        raise InputError("\n".join(failures))


def _load(partial: "PartialTable", resume: bool) -> None:
    """Say what becomes of the events that an earlier run left."""
    own, others = partial.load()
    if resume and others:
        raise InputError(
            f"{partial.path} comes from another model or other options. "
            "Give the same as then, or start anew without --resume."
        )
    if rank() > 0:
        return
    if resume:
        note(f"Recordings that are finished in {partial.path}: {own}.")
    elif own:
        note(f"Starting anew. With --resume, the {own} recordings in {partial.path} would count.")
    elif others:
        note(f"Starting anew. {partial.path} is from another model or options, and is replaced.")


@dataclass
class _Printed:
    """Prints a live source's events, until a signal comes or nobody reads them any more."""

    source: Callable[[str], Iterator[tuple[str | None, "Event | Ongoing"]]]
    partial: "PartialTable | None"
    kept: bool  # Else nothing piles up, however long this runs.
    closed: bool = False

    def watch(self, name: str) -> Iterator["Event"]:
        from torchspot.events import Event
        from torchspot.io.labels.types import LabelledFile
        from torchspot.io.labels.writer import event_json

        with suppress(KeyboardInterrupt), on_stop(_interrupt):
            for phase, event in self.source(name):
                if self.kept and isinstance(event, Event):
                    yield event
                if self.partial and isinstance(event, Event):
                    self.partial.add(LabelledFile(Path(name).absolute(), [event]), None)
                try:
                    print(event_json(name, event, phase), flush=True)
                except OSError:
                    self.closed = True
                    # Python would try again at exit, and complain.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                    return


def _interrupt() -> None:
    raise KeyboardInterrupt


def _print_counts(events: Sequence["Event"]) -> None:
    from torchspot.events import ENDS

    counts = Counter((event.actor or "", event.label) for event in events)
    by_actor: dict[str, list[str]] = {}
    for (actor, label), count in sorted(counts.items()):
        by_actor.setdefault(actor, []).append(f"{label} ({count})")
    note(f"Found {len(events)} event{'s' * (len(events) != 1)}.")
    for actor, parts in by_actor.items():
        note(f"  {f'actor {actor}: ' * bool(actor)}{', '.join(parts)}")
    if by_actor and by_actor.keys() <= set(ENDS):
        note("near and far are ends of the court, and not people. --corrections names those.")
