"""Running a model over many inputs, of which a bad one costs none of the others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from torchspot.distributed import spread
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels.types import LabelledFile
from torchspot.io.live import open_source
from torchspot.io.options import ReadOptions
from torchspot.io.partial import PartialTable, version_of
from torchspot.io.sources import MISPLACED_TRACKS, Inputs, check_timed, listed_inputs, with_tracks
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.inspection import Inspection, inspect
from torchspot.progress import Progress
from torchspot.recording import Recording


def inputs_for(
    model: Detector, given: Sequence[str], tracks: Path | None, options: ReadOptions
) -> Inputs:
    """Return the recordings that files, labels and folders stand for."""
    if tracks and model.frontend.kind != "players":
        raise InputError(MISPLACED_TRACKS)
    images = model.frontend.max_side is not None and not model.channels
    return listed_inputs(given, tracks, options, images=images)


def check_correctable(model: Detector, inputs: Inputs, live: bool) -> None:
    """Refuse corrections unless the model tracks the players of one recorded video."""
    if getattr(model.frontend, "view", None) is None:
        raise InputError("This model tracks no players in video. Leave --corrections out.")
    if live or len(inputs.names) != 1 or inputs.tracks_of(inputs.names[0]):
        raise InputError(
            "--corrections is about one recorded video, with no tracks. Give only that."
        )


def open_input(model: Detector, inputs: Inputs, name: str, options: ReadOptions) -> Recording:
    """Open one of the inputs, with its tracks if it has any."""
    recording = with_tracks(open_source(name, options=options), inputs.tracks_of(name), options)
    check_timed(recording, model.rate)
    return recording


def collect_events(
    inputs: Inputs,
    watch: Callable[[str], Iterable[Event]],
    partial: PartialTable | None = None,
    resume: bool = False,
) -> tuple[list[LabelledFile], list[str]]:
    """Return the events that `watch` gives for each input's name, and the errors' messages.

    A damaged recording gives both. Under `torchrun` the processes share the inputs. Each adds
    those that it finishes to `partial`, and with `resume` passes over those that are there.
    """

    def collect(name: str) -> tuple[LabelledFile, str | None]:
        file = LabelledFile(Path(name).absolute(), [], tracks=inputs.tracks_of(name))
        if partial and resume and (events := partial.events(file)) is not None:
            return replace(file, events=events), None
        version, failure = version_of(file), None  # Of the file as it is before it is read.
        try:
            file.events.extend(watch(name))
        except InputError as error:
            failure = str(error)
        file.events.sort(key=lambda event: event.span)
        if partial and not failure:
            partial.add(file, version)
        return file, failure

    results = spread(collect, inputs.names)
    files = [file for file, failure in results if file.events or not failure]
    return files, [failure for _, failure in results if failure]


def inspect_inputs(
    model: Detector,
    inputs: Inputs,
    options: ReadOptions,
    threshold: float | None,
    progress: Progress,
) -> tuple[dict[str, Inspection], list[str]]:
    """Return the inspection of each input that can be read, by name, and the errors' messages."""
    inspections, failures = {}, []
    for name in inputs.names:
        try:
            recording = open_input(model, inputs, name, options)
            inspections[name] = inspect(model, recording, threshold=threshold, progress=progress)
        except InputError as error:
            failures.append(str(error))
        else:
            if damage := inspections[name].damage:
                failures.append(str(damage))
    return inspections, failures
