"""Telling when events begin, and then that they end or come to nothing."""

from collections.abc import Iterator
from typing import Literal

from torchspot.events import Event, Ongoing
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.feeding import feed
from torchspot.recording import Source, as_recording

LOOKS_A_SECOND = 25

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
    recording = as_recording(recording)
    streams = model.streams(1, threshold=threshold, max_delay=max_delay)
    most = max(1, round((recording.fps or model.rate) / LOOKS_A_SECOND))
    begun: list[Ongoing] = []
    for _, (events,) in feed(recording, streams, most=most):
        for event in events:
            if _take(begun, event) is None:
                start = event.start_frame, event.start_s or 0.0
                chance = event.confidence or 0.0
                yield "begin", Ongoing(event.label, event.actor, *start, 1.0, chance, event.layer)
            yield "end", event
        (ongoing,) = streams.ongoing
        new = [one for one in ongoing if _take(begun, one) is None]
        yield from (("cancel", one) for one in begun)
        yield from (("begin", one) for one in new)
        begun = ongoing


def _take(begun: list[Ongoing], like: Event | Ongoing) -> Ongoing | None:
    """Remove and return the earliest with the same label and actor."""
    same = (n for n, one in enumerate(begun) if (one.label, one.actor) == (like.label, like.actor))
    return None if (place := next(same, None)) is None else begun.pop(place)
