"""What a model requires of the recordings that it reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from torch import Tensor

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.recording import Chunk, Recording, RecordingView, as_recording


class Conformed(RecordingView):
    """A recording with its named channels in a model's order.

    Where a frame has more than `frame_axes` axes, the first one lists actors, named from "0".
    """

    def __init__(
        self, recording: Recording, channels: Sequence[str] | None, frame_axes: int | None
    ) -> None:
        super().__init__(recording if channels is None else recording.with_channels(channels))
        if frame_axes is not None and self.actors is None and recording.channels is None:
            shape = recording.frame_shape() or ()
            if len(shape) > frame_axes:
                self.actors = tuple(map(str, range(shape[0])))

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        return (chunk for chunk in self.recording.chunks(max_side) if len(chunk.frames))


def checked_examples(
    recordings: Sequence[Recording | Tensor | np.ndarray],
    labels: Sequence[Sequence[Event]],
    subjects: Sequence[str | None] | None,
) -> tuple[list[Recording], Sequence[str | None]]:
    """Return the recordings and their subjects, if the lists agree and something is labelled."""
    subjects = [None] * len(recordings) if subjects is None else subjects
    nested = all(isinstance(events, Sequence) and not isinstance(events, str) for events in labels)
    if not (nested and 0 < len(recordings) == len(labels) == len(subjects)):
        raise InputError(
            "Give a list of recordings, and a list that holds a list of events for each. "
            f"There are {len(recordings)} recordings and {len(labels)} entries of labels."
        )
    for number, events in enumerate(labels):
        for event in events:
            _check_form(event, number)
    if all(event.is_marker for events in labels for event in events):
        raise InputError("No gesture is labelled, and no hit. Label at least one example of each.")
    return [as_recording(source, f"recording {n}") for n, source in enumerate(recordings)], subjects


def _check_form(event: Event, number: int) -> None:
    if not isinstance(event, Event):
        remedy = "Give each as torchspot.Event(label, start_frame, end_frame)"
    elif not isinstance(event.label, str):
        remedy = "Give its label as text"
    elif event.start_frame % 1 or event.end_frame % 1:
        remedy = "Give whole frame numbers, not seconds"
    else:
        return
    raise InputError(f"The labels of recording {number} hold {event!r}. {remedy}.")


class _OneActorAtATime(Recording):
    def __init__(self, recording: Recording) -> None:
        self.recording, self.name = recording, recording.name
        self.channels, self.points = recording.channels, recording.points

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for chunk in self.recording.chunks(max_side):
            for frames in chunk.frames.unbind(1):
                yield chunk._replace(frames=frames)

    def frame_count(self) -> int:
        return (self.recording.frame_count() or 0) * len(self.recording.actors or ())


def without_actor_axis(recording: Recording) -> Recording:
    """Return single actors' frames, in no particular order, for a front end to learn from."""
    return recording if recording.actors is None else _OneActorAtATime(recording)


def actor_axis_first(frames: Tensor, recording: Recording) -> Tensor:
    """Return a recording's frames as `(streams, time, ...)`, with a stream for each actor."""
    return frames[None] if recording.actors is None else frames.transpose(0, 1)


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Put a recording's name before any input error that lacks it."""
    try:
        yield
    except InputError as error:
        if name in str(error):
            raise
        raise type(error)(f"{name}: {error}") from None
