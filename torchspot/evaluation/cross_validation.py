"""How well a way of training does on frames that it never saw."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from torchspot.errors import InputError
from torchspot.evaluation.copies import Entry, without_copies
from torchspot.evaluation.excerpts import excerpt, excerpt_labels
from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import Score, score
from torchspot.evaluation.splits import balanced_folds, cuts_between
from torchspot.events import Event
from torchspot.layers import instant_labels
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, Source

FOLDS = 5


class Learner(Protocol):
    """As much of a `Detector` as cross-validation needs."""

    fps: float | None

    def fit(
        self,
        recordings: Sequence[Recording],
        labels: Sequence[Sequence[Event]],
        *,
        subjects: Sequence[str | None],
        progress: Progress,
    ) -> Any: ...

    def spot(self, recording: Recording) -> list[Event]: ...


class CrossValidation(NamedTuple):
    """The score of each held-out person or fold, and that of all their events together."""

    parts: dict[str, Score]
    pooled: Score


def cross_validate(
    new_model: Callable[[], Learner],
    recordings: Sequence[Source],
    labels: Sequence[Sequence[Event]],
    *,
    subjects: Sequence[str | None] | None = None,
    by: Literal["recording", "subject"] = "recording",
    folds: int | None = None,
    iou: float = 0.5,
    tolerance_s: float | None = None,
    progress: Progress = silent,
) -> CrossValidation:
    """Fit a new model without each fold, and score it on that fold.

    By recording there are five folds, and too few recordings are cut in their pauses. By subject
    each person is a fold, unless `folds` are fewer. `iou` and `tolerance_s` are those of `score`.
    """
    if by not in ("recording", "subject"):
        raise InputError(f"Cross-validation is by 'recording' or by 'subject', not by {by!r}.")
    if folds is not None and folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
    items = [*map(_as_spotted, without_copies(recordings, labels, subjects)[0])]
    if by == "subject":
        if unknown := [item.recording.name for item in items if item.subject is None]:
            raise InputError(f"{unknown[0]} has no subject. Name one for each file in the labels.")
        places = _folds(items, [item.subject for item in items], folds or len(items), "people")
    else:
        items, groups = map(list, zip(*_excerpts(items, folds or FOLDS), strict=True))
        places = _folds(items, groups, folds or FOLDS, "recordings or parts of one")

    parts: dict[str, list[Comparison]] = {}
    for fold in range(max(places) + 1):
        name = f"fold {fold + 1}"
        others = [item for item, place in zip(items, places, strict=True) if place != fold]
        model = _fitted(new_model(), others, f"{name} of {max(places) + 1}", progress)
        for item in (item for item, place in zip(items, places, strict=True) if place == fold):
            found, frames = model.spot(item.recording), item.recording.frame_count()
            comparison = Comparison(
                item.events, found, frames, _mean_fps(item.recording) or model.fps
            )
            parts.setdefault(str(item.subject) if by == "subject" else name, []).append(comparison)

    everything = [comparison for part in parts.values() for comparison in part]
    pooled = score(everything, iou=iou, tolerance_s=tolerance_s)
    instants = instant_labels(comparison.truth for comparison in everything)
    return CrossValidation(
        {
            name: score(parts[name], iou=iou, tolerance_s=tolerance_s, instants=instants)
            for name in (sorted(parts) if by == "subject" else parts)
        },
        pooled,
    )


def _as_spotted(item: Entry) -> Entry:
    """A model times an excerpt with no times from 0, unlike the labels' seconds."""
    if item.recording.times is not None:
        return item
    return item._replace(events=[replace(event, start_s=None, end_s=None) for event in item.events])


def _mean_fps(recording: Recording) -> float | None:
    if (times := recording.times) is None or len(times) < 2:
        return recording.fps
    return float((len(times) - 1) / (times[-1] - times[0]))


def _holdings(items: Sequence[Entry]) -> np.ndarray:
    """Count each class's events in each item, as `(items, classes)`."""
    counts = [Counter(e.label for e in Comparison(i.events, []).counted().truth) for i in items]
    classes = sorted(set().union(*counts))
    return np.array([[count[label] for label in classes] for count in counts])


def _excerpts(items: Sequence[Entry], folds: int) -> Iterator[tuple[Entry, object]]:
    """Where too few recordings have events, cut each in its pauses, and its copies alike.

    Each part comes with its group, which is held out as a whole.
    """
    spans: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for item in items:
        truth = Comparison(item.events, []).counted().truth
        spans[item.original] += [(event.start_frame, event.end_frame + 1) for event in truth]
    counts = [len(own) for own in spans.values() if own]
    for item in items:
        frames, own = item.recording.frame_count(), spans[item.original]
        if not frames or not own or len(counts) >= folds:
            yield item, item.original
            continue
        cuts = cuts_between(own, math.ceil(folds * len(own) / sum(counts))).tolist()
        for start, stop in pairwise([0, *cuts, frames]):
            part = excerpt(item.recording, start, stop)
            events = excerpt_labels(item.events, start, stop)
            yield item._replace(recording=part, events=events), (item.original, start)


def _folds(items: Sequence[Entry], groups: Sequence[object], most: int, what: str) -> list[int]:
    holdings = _holdings(items)
    labelled = {group for group, counts in zip(groups, holdings, strict=True) if counts.any()}
    if len(labelled) < 2:
        raise InputError(
            f"Cross-validation needs events in at least two {what}, not {len(labelled)}. "
            "Label more."
        )
    return balanced_folds(groups, holdings, min(most, len(labelled))).tolist()


def _fitted(model: Learner, items: Sequence[Entry], name: str, progress: Progress) -> Learner:
    recordings, labels, subjects, *_ = map(list, zip(*items, strict=True))
    try:
        model.fit(
            recordings,
            labels,
            subjects=subjects,
            progress=lambda task, done, total: progress(f"{task}, {name}", done, total),
        )
    except InputError as error:
        raise type(error)(f"Training without {name}: {error}") from None
    return model
