"""Running a model over many inputs, of which a bad one costs none of the others."""

from collections.abc import Callable, Iterable
from pathlib import Path

from torchspot.detection.base import Detector
from torchspot.detection.inspection import Inspection, inspect
from torchspot.distributed import spread
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels.reader import LabelledFile
from torchspot.io.live import open_source
from torchspot.io.options import ReadOptions
from torchspot.io.sources import Inputs, doubt_rate, with_tracks
from torchspot.progress import Progress
from torchspot.recording import Recording


def open_input(model: Detector, inputs: Inputs, name: str, options: ReadOptions) -> Recording:
    """Open one of the inputs, with its tracks if it has any."""
    recording = with_tracks(open_source(name, options=options), inputs.tracks_of(name), options)
    if model.kind == "hits":
        doubt_rate(recording, model.rate)
    return recording


def collect_events(
    inputs: Inputs, watch: Callable[[str], Iterable[Event]]
) -> tuple[list[LabelledFile], list[str]]:
    """Return the events that `watch` gives for each input's name, and the errors' messages.

    A damaged recording gives both. Under `torchrun` the processes share the inputs.
    """

    def collect(name: str) -> tuple[list[Event], str | None]:
        events: list[Event] = []
        try:
            events.extend(watch(name))
        except InputError as error:
            return events, str(error)
        return events, None

    files, failures = [], []
    for name, (events, failure) in zip(inputs.names, spread(collect, inputs.names), strict=True):
        if events or not failure:
            events.sort(key=lambda event: (event.start_frame, event.end_frame))
            files.append(LabelledFile(Path(name).absolute(), events, tracks=inputs.tracks_of(name)))
        if failure:
            failures.append(failure)
    return files, failures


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
