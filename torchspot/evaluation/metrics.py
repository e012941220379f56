"""Precision, recall, F1, false events per hour and delay."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, median
from typing import Any, NamedTuple, TypedDict

from torchspot.evaluation.matching import Comparison
from torchspot.layers import instant_labels

INSTANT_TOLERANCE_S = 0.2


@dataclass(frozen=True)
class Counts:
    """How many events were true, found and both. A ratio over nothing is zero."""

    true: int
    found: int
    matched: int

    @property
    def missed(self) -> int:
        return self.true - self.matched

    @property
    def false(self) -> int:
        return self.found - self.matched

    @property
    def precision(self) -> float:
        return self.matched / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.matched / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.true + self.found, 1)

    def as_dict(self) -> dict[str, float]:
        """Return the counts and all that follows from them."""
        derived = ("missed", "false", "precision", "recall", "f1")
        return asdict(self) | {name: getattr(self, name) for name in derived}


class Rates(NamedTuple):
    """Precision, recall and F1, each averaged over classes."""

    precision: float
    recall: float
    f1: float


class Delay(NamedTuple):
    """Seconds after the true end, over the matched events. Negative is early."""

    mean_s: float
    median_s: float
    max_s: float


@dataclass(frozen=True)
class Score:
    """The result of `score`. A figure is None where a length, a rate or a match is lacking.

    `iou` and `tolerance_s` are set as far as they were used.
    """

    classes: dict[str, Counts]
    total: Counts
    iou: float | None
    tolerance_s: float | None
    hours: float | None
    end_delay: Delay | None
    emission_delay: Delay | None

    @property
    def mean(self) -> Rates:
        """The mean over the classes in the truth, whether or not they were ever detected."""
        rates = [(c.precision, c.recall, c.f1) for c in self.classes.values() if c.true]
        return Rates(*map(fmean, zip(*rates, strict=True))) if rates else Rates(0.0, 0.0, 0.0)

    @property
    def false_per_hour(self) -> float | None:
        """False events per counted hour."""
        return self.total.false / self.hours if self.hours else None

    def as_dict(self) -> dict[str, Any]:
        """Return every figure, ready for JSON."""
        return asdict(self) | {
            "classes": {label: counts.as_dict() for label, counts in self.classes.items()},
            "total": self.total.as_dict(),
            "mean": self.mean._asdict(),
            "false_per_hour": self.false_per_hour,
            "end_delay": self.end_delay and self.end_delay._asdict(),
            "emission_delay": self.emission_delay and self.emission_delay._asdict(),
        }


def score(
    comparisons: Iterable[Comparison],
    *,
    iou: float = 0.5,
    tolerance_s: float | None = None,
    instants: Collection[str] | None = None,
) -> Score:
    """Score found events against the truth, pooled over recordings.

    Each label is matched by its kind: intervals by `iou`, and instants within `tolerance_s`, by
    default 0.2 s. The truth shows which labels are `instants`. Where there are none, a
    `tolerance_s` matches the midpoints of intervals.

    >>> from torchspot.events import Event
    >>> truth = [Event("wave", 10, 29), Event("clap", 50, 59)]
    >>> result = score([Comparison(truth, [Event("wave", 12, 34)], frames=100, fps=50)])
    >>> result.total.recall, result.mean.f1, result.end_delay.mean_s
    (0.5, 0.5, 0.1)
    """
    parts = [comparison.counted() for comparison in comparisons]
    rule = matching_rule(parts, iou, tolerance_s, instants)
    pairs = [
        (part.truth[index], event, part.fps)
        for part in parts
        for event, index in zip(part.found, part.match(**rule), strict=True)
        if index is not None
    ]
    true = Counter(event.label for part in parts for event in part.truth)
    found = Counter(event.label for part in parts for event in part.found)
    matched = Counter(event.label for event, _, _ in pairs)
    return Score(
        classes={
            name: Counts(true[name], found[name], matched[name]) for name in sorted(true | found)
        },
        total=Counts(true.total(), found.total(), matched.total()),
        iou=iou if rule["tolerance_s"] is None or rule["instants"] else None,
        tolerance_s=rule["tolerance_s"],
        hours=total_hours(parts),
        end_delay=_summary(
            _elapsed(t.end_frame, t.end_s, f.end_frame, f.end_s, fps) for t, f, fps in pairs
        ),
        emission_delay=_summary(
            _elapsed(t.end_frame, t.end_s, f.emitted_frame, f.emitted_s, fps) for t, f, fps in pairs
        ),
    )


class Rule(TypedDict):
    """The arguments of `Comparison.match`."""

    iou: float
    tolerance_s: float | None
    instants: Collection[str] | None


def matching_rule(
    comparisons: Sequence[Comparison],
    iou: float = 0.5,
    tolerance_s: float | None = None,
    instants: Collection[str] | None = None,
) -> Rule:
    """Return how `score` matches events. Its `instants` are named only among other labels."""
    if instants is None:
        instants = instant_labels(part.truth for part in comparisons)
    if instants and tolerance_s is None:
        tolerance_s = INSTANT_TOLERANCE_S
    events = (event for part in comparisons for event in part.truth if not event.is_marker)
    mixed = instants and any(event.label not in instants for event in events)
    return Rule(iou=iou, tolerance_s=tolerance_s, instants=instants if mixed else None)


def total_hours(comparisons: Sequence[Comparison]) -> float | None:
    """Return the recordings' summed duration, or None if one's is unknown."""
    hours = [part.hours for part in comparisons if part.hours is not None]
    return sum(hours) if len(hours) == len(comparisons) else None


def _elapsed(
    from_frame: int, from_s: float | None, frame: int | None, s: float | None, fps: float | None
) -> float | None:
    if from_s is not None and s is not None:
        return s - from_s
    return (frame - from_frame) / fps if frame is not None and fps else None


def _summary(delays: Iterable[float | None]) -> Delay | None:
    known = [delay for delay in delays if delay is not None]
    return Delay(fmean(known), median(known), max(known)) if known else None
