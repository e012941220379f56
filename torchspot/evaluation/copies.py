"""A user's recordings with their events, checked, and each only once."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.lazy import torch
from torchspot.recording import GLANCE_SIDE, Recording, Source, as_recording


class Entry(NamedTuple):
    """A recording, its events and its subject. Those with one `original` have the same frames."""

    recording: Recording
    events: Sequence[Event]
    subject: str | None
    original: int


def without_copies(
    recordings: Sequence[Source],
    labels: Sequence[Sequence[Event]],
    subjects: Sequence[str | None] | None,
) -> tuple[list[Entry], list[str]]:
    """Return all but the copies with the same labels, and a sentence about each of those.

    A copy would be learnt from while its original is held out. One with other labels stays, and
    has the subject of its original.
    """
    subjects = [None] * len(recordings) if subjects is None else subjects
    _check_lists(recordings, labels, subjects)
    every = [as_recording(source, f"recording {n}") for n, source in enumerate(recordings)]
    kept, notes = dict[tuple, Entry](), []
    for recording, events, first in zip(every, labels, _originals(every), strict=True):
        if (key := (first, frozenset(event.claim for event in events))) in kept:
            original = kept[key].recording
            notes.append(f"{recording.name} is a copy of {original.name}, and was left out.")
        kept.setdefault(key, Entry(recording, events, subjects[first], first))
    return [*kept.values()], notes


def _originals(recordings: Sequence[Recording]) -> list[int]:
    """Return for each recording the number of the first one with the same frames.

    Only those that agree in length, and then in their first chunk, are read whole.
    """
    keys: list[object] = [recording.frame_count() for recording in recordings]
    for chunks in (1, None):
        counts = Counter(keys)
        keys = [
            (key, _digest(recording, chunks)) if counts[key] > 1 else key
            for key, recording in zip(keys, recordings, strict=True)
        ]
    firsts: dict[object, int] = {}
    return [firsts.setdefault(key, number) for number, key in enumerate(keys)]


def _digest(recording: Recording, chunks: int | None) -> bytes:
    digest = hashlib.blake2b()
    for source in filter(None, (recording, recording.given_tracks)):
        for chunk in islice(source.chunks(GLANCE_SIDE), chunks):
            frames = chunk.frames.detach().cpu().contiguous()
            digest.update(frames.flatten().view(torch.uint8).numpy().data)
    return digest.digest()


def _check_lists(
    recordings: Sequence[Source], labels: Sequence[Sequence[Event]], subjects: Sequence[str | None]
) -> None:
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
        raise InputError("No gesture is labelled, and no other event. Label at least one of each.")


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
