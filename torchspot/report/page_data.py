"""The report's figures at each threshold. They are computed here, and the page only draws them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from torchspot.evaluation.confusion import Pair, confusion_of, pairs
from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S, Counts, matching_rule, score
from torchspot.events import Event
from torchspot.layers import instant_labels
from torchspot.pipeline.inspection import Inspection

WORST = 8

Key = tuple[bool, str, str | None, int, int, float | None]


class Listing:
    """A recording's true events and its detections at any threshold, each once."""

    def __init__(
        self, inspection: Inspection, truth: Sequence[Event] | None, tolerance_s: float | None
    ) -> None:
        self.inspection, self.truth = inspection, truth
        true = [event for event in truth or () if not event.is_marker]
        found = (event for own in inspection.events.values() for event in own)
        events = {_key(event, True): event for event in true} | {_key(e, False): e for e in found}
        self.events = [*events.values()]
        self._places = {key: place for place, key in enumerate(events)}
        reach_s = INSTANT_TOLERANCE_S if tolerance_s is None else tolerance_s
        self.scores = [
            round(self._best_score(event, reach_s) if key[0] else event.confidence or 0, 3)
            for key, event in events.items()
        ]

    def place(self, event: Event, is_true: bool) -> int:
        return self._places[_key(event, is_true)]

    def judged(self, threshold: float, paired: Sequence[Pair]) -> dict[str, Any]:
        """Return a letter for each event, and for the wrong ones what took their place.

        True events are matched (t) or missed (m). Detections are right (r), false (f) or unjudged.
        """
        verdicts, others = ["."] * len(self.events), {}
        for detected in self.inspection.events[threshold]:
            verdicts[self.place(detected, False)] = "u"
        for true, found, right in paired:
            for event, other, letters in ((true, found, "mt"), (found, true, "fr")):
                if event:
                    verdicts[place := self.place(event, letters == "mt")] = letters[right]
                    if other and not right:
                        others[place] = other.label
        counts = None if self.truth is None else _counts(paired)
        return {"verdicts": "".join(verdicts), "others": others, "counts": counts}

    def _best_score(self, event: Event, reach_s: float) -> float:
        """Return the most that an event's label scored wherever a match of it could have ended."""
        inspection = self.inspection
        start, stop = inspection.span_s(event)
        reach_s = max(reach_s, (stop - start) / 2) + 1 / inspection.fps
        first = inspection.score_times.searchsorted(stop - reach_s - 1 / inspection.fps)
        near = slice(first, inspection.score_times.searchsorted(stop + reach_s, "right"))
        reached = (
            curve[near].max(initial=0)
            for (label, actor), curve in inspection.curves.items()
            if label == event.label and (not actor or event.actor in (None, actor))
        )
        return float(max(reached, default=0))


def labels_of(listings: Sequence[Listing]) -> list[dict[str, Any]]:
    """Return the model's labels and then those only in the truth, with their layers and kinds."""
    layers = {
        label: (layer.name, kind == "instant")
        for listing in listings
        for layer in listing.inspection.model.layers
        for label, kind in layer.kinds.items()
    }
    instants = instant_labels(listing.events for listing in listings)
    for event in (event for listing in listings for event in listing.events):
        layers.setdefault(event.label, (event.layer, event.label in instants))
    return [{"name": name, "layer": a, "isInstant": b} for name, (a, b) in layers.items()]


def level(
    listings: Sequence[Listing], threshold: float, iou: float, tolerance_s: float | None
) -> dict[str, Any]:
    """Return all that depends on the threshold."""
    parts = {
        number: listing.inspection.compared(listing.truth, threshold)
        for number, listing in enumerate(listings)
        if listing.truth is not None
    }
    rule = matching_rule([part.counted() for part in parts.values()], iou, tolerance_s)
    paired = [pairs(parts[n], rule) if n in parts else [] for n in range(len(listings))]
    everything = [pair for own in paired for pair in own]
    labels, counts = confusion_of(everything)
    judged = [one.judged(threshold, own) for one, own in zip(listings, paired, strict=True)]

    def worst(letter: str, sign: int) -> list[tuple[int, int]]:
        wrong = (
            (number, place)
            for number, own in enumerate(judged)
            for place, verdict in enumerate(own["verdicts"])
            if verdict == letter
        )
        return sorted(wrong, key=lambda at: sign * listings[at[0]].scores[at[1]])[:WORST]

    result = score(parts.values(), iou=iou, tolerance_s=tolerance_s)
    return {
        "threshold": threshold,
        "score": result.as_dict() if parts else None,
        "labels": labels,
        "confusion": counts.tolist(),
        "recordings": judged,
        "actors": _by_actor(everything),
        "misses": worst("m", 1),
        "false": worst("f", -1),
    }


def _key(event: Event, is_true: bool) -> Key:
    return is_true, event.label, event.actor, event.start_frame, event.end_frame, event.confidence


def _counts(paired: Iterable[Pair]) -> dict[str, float]:
    totals = Counter((bool(true), bool(found), right) for true, found, right in paired)
    sums = np.array([*totals], int).reshape(-1, 3).T @ np.array([*totals.values()], int)
    return Counts(*sums.tolist()).as_dict()


def _by_actor(paired: Sequence[Pair]) -> list[tuple[str, dict[str, float]]]:
    """Return each actor's counts, if the truth names actors. A wrong pair may have two."""
    if not any(true and true.actor for true, _, _ in paired):
        return []
    own = defaultdict(list)
    for true, found, right in paired:
        for side in [Pair(true, found, True)] if right else [Pair(true, None), Pair(None, found)]:
            if event := side.true or side.found:
                own[event.actor or "nobody"].append(side)
    return [(actor, _counts(own[actor])) for actor in sorted(own)]
