"""Which found event is which true event, and which events count."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from torchspot.errors import InputError
from torchspot.events import LABELLED, Event, counted_frames, events_of

Spans = NDArray[np.float64]
"""First and last positions, `(events, 2)`."""

Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]

ROUNDING = 1e-6
"""Added to a tolerance, so that a distance of exactly the tolerance passes."""


def midpoint(event: Event) -> float:
    """Return the middle of an event, which may lie between two frames."""
    return (event.start_frame + event.end_frame) / 2


def match(
    truth: Sequence[Event],
    found: Sequence[Event],
    *,
    iou: float = 0.5,
    tolerance: float | None = None,
    position: Callable[[Event], float] = midpoint,
) -> list[int | None]:
    """Return for each found event the index of its true event, one to one.

    A pair shares its label, and its actor if the truth names one. It has an IoU of at least `iou`
    or, given a `tolerance`, positions no farther apart than that (by default midpoints, in frames).
    Confident events choose first, so dropping the least confident never changes the other matches.

    >>> match([Event("wave", 10, 19)], [Event("wave", 0, 11), Event("wave", 12, 21)])
    [None, 0]
    """
    if tolerance is None:
        true_spans, found_spans = frame_spans(truth), frame_spans(found)
        i, j = _candidates(truth, found, true_spans, found_spans)
        closeness = overlaps(true_spans[i], found_spans[j])
        close = closeness >= iou
        i, j, closeness = i[close], j[close], closeness[close]
    else:
        true_at, found_at = (np.array([*map(position, side)], float) for side in (truth, found))
        reach = np.array([-1, 1]) * (tolerance + ROUNDING)
        i, j = _candidates(truth, found, true_at[:, None] + reach, found_at[:, None] + [0, 0])
        closeness = -abs(true_at[i] - found_at[j])

    order = np.lexsort((j, i, -closeness, -confidences(found)[j]))
    matches: list[int | None] = [None] * len(found)
    taken = set()
    for true, detected in zip(i[order].tolist(), j[order].tolist(), strict=True):
        if matches[detected] is None and true not in taken:
            matches[detected] = true
            taken.add(true)
    return matches


@dataclass(frozen=True)
class Comparison:
    """One recording's true and found events, with its length and frame rate where known."""

    truth: Sequence[Event]
    found: Sequence[Event]
    frames: int | None = None
    fps: float | None = None

    @property
    def hours(self) -> float | None:
        """The duration of `frames`."""
        return None if self.frames is None or not self.fps else self.frames / self.fps / 3600

    def counted(self) -> "Comparison":
        """Apply the truth's markers: keep the events mostly in counted frames, and count those.

        >>> part = Comparison([Event("_ignore", 0, 59)], [Event("wave", 50, 64)], 100).counted()
        >>> part.found, part.frames
        ([], 40)
        """
        markers = [event for event in self.truth if event.is_marker]
        truth, found = ([e for e in side if not e.is_marker] for side in (self.truth, self.found))
        if not markers:
            return Comparison(truth, found, self.frames, self.fps)

        events = markers + truth + found
        extent = max(self.frames or 0, *(event.end_frame + 1 for event in events))
        bounded = any(marker.label == LABELLED for marker in markers)
        masks = {
            actor: counted_frames(events_of(markers, actor), extent)
            for actor in {event.actor for event in events} - {None} or {None}
        }
        masks[None] = np.any(list(masks.values()), axis=0)

        def counts(event: Event) -> bool:
            inside = masks[event.actor][event.start_frame : event.end_frame + 1]
            return bool(2 * np.count_nonzero(inside) >= event.length)

        known = bounded or self.frames is not None
        frames = int(masks[None][: self.frames].sum()) if known else None
        return Comparison([*filter(counts, truth)], [*filter(counts, found)], frames, self.fps)

    def match(
        self,
        *,
        iou: float = 0.5,
        tolerance_s: float | None = None,
        instants: Collection[str] | None = None,
    ) -> list[int | None]:
        """Run `match` with a tolerance in seconds, on the events' own times if all have them.

        Given `instants`, only those labels are matched by the tolerance, and the others by IoU.
        """
        if instants is not None and tolerance_s is not None:
            timed = [event.label in instants for event in self.truth]
            matches: list[int | None] = [None] * len(self.found)
            for seconds, own in ((None, np.logical_not(timed)), (tolerance_s, timed)):
                places = np.flatnonzero(own).tolist()
                part = replace(self, truth=[self.truth[place] for place in places])
                for event, true in enumerate(part.match(iou=iou, tolerance_s=seconds)):
                    matches[event] = matches[event] if true is None else places[true]
            return matches
        if tolerance_s is None or not (self.truth and self.found):
            return match(self.truth, self.found, iou=iou)
        if all(None not in (e.start_s, e.end_s) for e in (*self.truth, *self.found)):
            return match(self.truth, self.found, tolerance=tolerance_s, position=_middle_s)
        if not self.fps:
            raise InputError("Matching within a tolerance in seconds needs a rate. Pass --fps.")
        return match(self.truth, self.found, tolerance=tolerance_s * self.fps)


def confidences(events: Sequence[Event]) -> NDArray[np.float64]:
    """Return each event's confidence. An event without one is certain."""
    return np.array([1.0 if e.confidence is None else e.confidence for e in events], float)


def frame_spans(events: Sequence[Event]) -> Spans:
    """Return each event's first and last frame."""
    return np.array([event.span for event in events], float).reshape(-1, 2)


def overlaps(a: Spans, b: Spans) -> NDArray[np.float64]:
    """Return the IoU of each pair of spans that meet."""
    later, earlier = np.maximum(a, b), np.minimum(a, b)
    return (earlier[:, 1] - later[:, 0] + 1) / (later[:, 1] - earlier[:, 0] + 1)


def intersecting(a: Spans, b: Spans) -> Pairs:
    """Return the indices of all pairs of closed spans that meet, without trying the others."""
    # Two spans meet when one starts inside the other. Equal starts belong to the first case.
    a_outer, b_inner = _starting_inside(a, b[:, 0], equal=True)
    b_outer, a_inner = _starting_inside(b, a[:, 0], equal=False)
    return np.concatenate([a_outer, a_inner]), np.concatenate([b_inner, b_outer])


def _starting_inside(spans: Spans, starts: NDArray[np.float64], *, equal: bool) -> Pairs:
    order = starts.argsort()
    first = starts[order].searchsorted(spans[:, 0], "left" if equal else "right")
    counts = starts[order].searchsorted(spans[:, 1], "right") - first
    ranks = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
    return np.arange(len(spans)).repeat(counts), order[ranks]


def _candidates(
    truth: Sequence[Event], found: Sequence[Event], true_spans: Spans, found_spans: Spans
) -> Pairs:
    """Return the pairs whose spans meet and whose labels and actors agree."""
    true_groups, found_groups = defaultdict(list), defaultdict(list)
    for index, event in enumerate(truth):
        true_groups[event.label, event.actor].append(index)
    for index, event in enumerate(found):
        for actor in {event.actor, None}:
            found_groups[event.label, actor].append(index)

    pairs = [np.empty((2, 0), np.intp)]
    for key in true_groups.keys() & found_groups.keys():
        rows, columns = np.array(true_groups[key]), np.array(found_groups[key])
        i, j = intersecting(true_spans[rows], found_spans[columns])
        pairs.append(np.stack([rows[i], columns[j]]))
    i, j = np.concatenate(pairs, axis=1)
    return i, j


def _middle_s(event: Event) -> float:
    assert event.start_s is not None and event.end_s is not None
    return (event.start_s + event.end_s) / 2
