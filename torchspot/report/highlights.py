"""Which parts of a video make its highlights."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from torchspot.errors import InputError
from torchspot.events import Event, runs
from torchspot.layers import instant_labels

MARGINS_S = np.linspace(1, 0.1, 46)
"""How much is shown before and after an event: the usual, down to the least for a moment."""

PAUSE_S = 4.0
"""So long a time with no event ends a rally."""

MARGIN_SHARE = 0.25
"""Of a part that is cut short, the most that may come after its last event."""


class Cut(NamedTuple):
    """Frames to keep, with the end included, and how many events lie wholly in them."""

    start_frame: int
    end_frame: int
    events: int


def choose_cuts(
    events: Sequence[Event],
    edges: np.ndarray,
    share: float = 0.2,
    mode: Literal["rallies", "moments"] | None = None,
    *,
    pause_s: float | None = None,
    margin_s: float | None = None,
) -> list[Cut]:
    """Return cuts in order of time that together last at most `share` of the video.

    `edges` are the times at which the frames begin, and then that at which the last one ends.
    Rallies are runs of events with no pause above `pause_s`, taken whole and longest first.
    Moments are taken most confident first, and their margin shrinks so that more of them fit.
    Instants or a `pause_s` make rallies by default. What is longer than the share keeps its end.

    >>> choose_cuts([Event("hit", 50, 50), Event("hit", 70, 70)], np.arange(301) / 10)
    [Cut(start_frame=40, end_frame=80, events=2)]
    """
    events = sorted((e for e in events if not e.is_marker), key=lambda event: event.start_frame)
    if not events:
        raise InputError(
            "There are no events to make highlights of. Spot with a lower --threshold."
        )
    spans = np.array([(event.start_frame, event.end_frame + 1) for event in events])
    lengths = np.diff(edges)
    budget = allowance = share * lengths.sum() + 1e-9
    if (mode or usual_mode(events, pause_s)) == "rallies":
        parts = rally_spans(spans, edges, PAUSE_S if pause_s is None else pause_s)
        margin_s = MARGINS_S[0] if margin_s is None else margin_s
    else:
        margin_s = _fitting_margin(spans, edges, budget) if margin_s is None else margin_s
        confidences = np.array([1 if e.confidence is None else e.confidence for e in events])
        # A state that is too long would leave no room for anything else.
        too_long = np.diff(edges[_widened(spans, edges, margin_s)])[:, 0] > allowance
        parts = spans[np.lexsort((-confidences, too_long))]

    kept = np.zeros(len(lengths), bool)
    for part, (first, stop) in zip(parts, _widened(parts, edges, margin_s), strict=True):
        if edges[stop] - edges[first] > allowance:
            first, stop = _ending(part, spans[:, 0], edges, margin_s, budget)
        cost = lengths[first:stop] @ ~kept[first:stop]
        if cost <= budget:
            kept[first:stop], budget = True, budget - cost
    if not kept.any():
        raise InputError(
            f"{share:g} of the video is too short for an event. Give a larger --share."
        )
    return [
        Cut(first, stop - 1, int(((spans[:, 0] >= first) & (spans[:, 1] <= stop)).sum()))
        for first, stop in runs(kept).tolist()
    ]


def usual_mode(events: Sequence[Event], pause_s: float | None) -> Literal["rallies", "moments"]:
    """Instants or a `pause_s` make rallies."""
    instants = instant_labels([events]) == {e.label for e in events if not e.is_marker}
    return "rallies" if instants or pause_s is not None else "moments"


def rally_spans(spans: np.ndarray, edges: np.ndarray, pause_s: float) -> np.ndarray:
    """Join spans `[first, stop)`, in order of their starts, across pauses. Longest come first."""
    stops = np.maximum.accumulate(spans[:, 1])
    apart = edges[spans[1:, 0]] - edges[stops[:-1]] > pause_s
    rallies = np.stack([spans[np.append(True, apart), 0], stops[np.append(apart, True)]], 1)
    return rallies[np.argsort(-np.diff(edges[rallies])[:, 0].round(6), kind="stable")]


def _fitting_margin(spans: np.ndarray, edges: np.ndarray, budget_s: float) -> float:
    """Return the widest margin with which all spans fit, or else the least."""

    def fits(margin_s: float) -> bool:
        joined = rally_spans(_widened(spans, edges, margin_s), edges, 0)
        return bool(np.diff(edges[joined]).sum() <= budget_s)

    return float(MARGINS_S[bisect_left(MARGINS_S[:-1], True, key=fits)])


def _ending(
    part: np.ndarray, starts: np.ndarray, edges: np.ndarray, margin_s: float, budget_s: float
) -> tuple[int, int]:
    """Return as much of a part's end as the budget allows, from just before one of its events."""
    if budget_s < 2 * MARGINS_S[-1]:  # It would only flash up.
        return 0, 0
    margin_s = min(margin_s, MARGIN_SHARE * budget_s)
    ((first, stop),) = _widened(part[None], edges, margin_s)
    first = max(first, edges.searchsorted(edges[stop] - budget_s))
    inside = starts[starts.searchsorted(first) : starts.searchsorted(part[1])]
    if len(inside):
        first = max(first, edges.searchsorted(edges[inside[0]] - margin_s - 1e-7))
    return (first, stop) if first < part[1] else (0, 0)


def _widened(spans: np.ndarray, edges: np.ndarray, margin_s: float) -> np.ndarray:
    """Add the whole frames within the margin to both sides of each span."""
    firsts = edges.searchsorted(edges[spans[:, 0]] - margin_s - 1e-7)
    stops = edges.searchsorted(edges[spans[:, 1]] + margin_s + 1e-7) - 1
    return np.stack([firsts, stops], 1)
