"""Telling when events begin, and then that they end or come to nothing."""

from collections.abc import Iterator
from typing import Literal

from torchspot.events import Event, Kind, Ongoing
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.feeding import feed
from torchspot.pipeline.stream import Streams
from torchspot.recording import Recording, Source, as_recording

Phase = tuple[Literal["begin", "cancel"], Ongoing] | tuple[Literal["end"], Event]


def phases(
    model: Detector,
    recording: Source,
    *,
    threshold: float | None = None,
    max_delay: float | None = None,
) -> Iterator[Phase]:
    """Yield a `begin` for whatever comes under way, and later its `end` or its `cancel`.

    The ends are the events of `spot`. One that nothing announced, such as an instant, begins as it
    ends.
    """
    streams = model.streams(1, threshold=threshold, max_delay=max_delay)
    begun: list[Ongoing] = []
    for events, ongoing in _moments(as_recording(recording), streams, {*model.kinds.values()}):
        for event in events:
            if _take(begun, event) is None:
                start = event.start_frame, event.start_s or 0.0
                chance = event.confidence or 0.0
                yield "begin", Ongoing(event.label, event.actor, *start, 1.0, chance, event.layer)
            yield "end", event
        new = [one for one in ongoing if _take(begun, one) is None]
        yield from (("cancel", one) for one in begun)
        yield from (("begin", one) for one in new)
        begun = ongoing


def _moments(
    recording: Recording, streams: Streams, kinds: set[Kind]
) -> Iterator[tuple[list[Event], list[Ongoing]]]:
    """Yield for each moment the events that became final, and what is still under way."""
    looks: list[tuple[int, list[Ongoing]]] = []
    streams.looks = None if kinds == {"instant"} else looks
    for chunk, (events,) in feed(recording, streams):
        told = 0
        for final, ongoing in looks:
            yield events[told:final], ongoing
            told = final
        if chunk is None or streams.looks is None:
            yield events[told:], []
        looks.clear()


def _take(begun: list[Ongoing], like: Event | Ongoing) -> Ongoing | None:
    """Remove and return the earliest with the same label and actor."""
    same = (n for n, one in enumerate(begun) if (one.label, one.actor) == (like.label, like.actor))
    return None if (place := next(same, None)) is None else begun.pop(place)
