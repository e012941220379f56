"""Which parts of a video make its highlights."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from torchspot.errors import InputError
from torchspot.events import Event

MARGINS_S = np.linspace(1, 0.1, 46)
"""How much is shown before and after an event: the usual, down to the least for a moment."""


class Cut(NamedTuple):
    """Frames to keep, with the end included, and how many events lie wholly in them."""

    start_frame: int
    end_frame: int
    events: int


def choose_cuts(
    events: Sequence[Event],
    edges: np.ndarray,
    share: float = 0.2,
    mode: Literal["rallies", "moments"] = "rallies",
    *,
    pause_s: float = 4.0,
    margin_s: float | None = None,
) -> list[Cut]:
    """Return cuts in order of time that together last at most `share` of the video.

    `edges` are the times at which the frames begin, and then that at which the last one ends.
    Rallies are runs of events with no pause above `pause_s`, taken whole and longest first.
    Moments are taken most confident first, and their margin shrinks so that more of them fit.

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
    budget = share * lengths.sum() + 1e-9
    if mode == "rallies":
        parts = _rallies(spans, edges, pause_s)
        margin_s = MARGINS_S[0] if margin_s is None else margin_s
    else:
        confidences = np.array([1 if e.confidence is None else e.confidence for e in events])
        parts = spans[np.argsort(-confidences, kind="stable")]
        if margin_s is None:
            fitting = bisect_left(
                MARGINS_S[:-1],
                True,
                key=lambda margin: _covered(_widened(spans, edges, margin), edges) <= budget,
            )
            margin_s = MARGINS_S[fitting]

    parts = _widened(parts, edges, margin_s)
    kept = np.zeros(len(lengths), bool)
    for first, stop in parts:
        cost = lengths[first:stop] @ ~kept[first:stop]
        if cost <= budget:
            kept[first:stop], budget = True, budget - cost
    if not kept.any():
        least = np.ceil(100 * np.diff(edges[parts]).min() / lengths.sum()) / 100
        other = ", a shorter --pause or --mode moments" if mode == "rallies" else ""
        raise InputError(
            f"None of the {mode} fits in {share:g} of the video. Give --share {least:g}{other}."
        )
    runs = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    return [
        Cut(first, stop - 1, int(((spans[:, 0] >= first) & (spans[:, 1] <= stop)).sum()))
        for first, stop in runs.tolist()
    ]


def _rallies(spans: np.ndarray, edges: np.ndarray, pause_s: float) -> np.ndarray:
    """Join spans `[first, stop)`, in order of their starts, across pauses. Longest come first."""
    stops = np.maximum.accumulate(spans[:, 1])
    apart = edges[spans[1:, 0]] - edges[stops[:-1]] > pause_s
    rallies = np.stack([spans[np.append(True, apart), 0], stops[np.append(apart, True)]], 1)
    return rallies[np.argsort(-np.diff(edges[rallies])[:, 0].round(6), kind="stable")]


def _widened(spans: np.ndarray, edges: np.ndarray, margin_s: float) -> np.ndarray:
    """Add the whole frames within the margin to both sides of each span."""
    firsts = edges.searchsorted(edges[spans[:, 0]] - margin_s - 1e-7)
    stops = edges.searchsorted(edges[spans[:, 1]] + margin_s + 1e-7) - 1
    return np.stack([firsts, stops], 1)


def _covered(spans: np.ndarray, edges: np.ndarray) -> float:
    """Return the seconds that lie in any span."""
    return float(np.diff(edges[_rallies(spans, edges, 0)]).sum())
