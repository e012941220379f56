"""Published ways to score, for comparison with published figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from torchspot.evaluation.matching import Comparison, frame_spans, intersecting, match
from torchspot.evaluation.metrics import total_hours
from torchspot.events import Event


@dataclass(frozen=True)
class MorguetLangScore:
    """The paper's r, f and mean delays in frames. None where no duration or no match is known."""

    gestures: int
    recognised: int
    false_accepts: int
    recognition_rate: float
    false_accepts_per_keyword_hour: float | None
    detection_delay_frames: float | None
    total_delay_frames: float | None
    causal_delay_frames: float | None


def morguet_lang(
    comparisons: Iterable[Comparison], *, tolerance: float = 35, tau_se: int = 1, tau_pe: int = 1
) -> MorguetLangScore:
    """Score as Morguet and Lang do: a detection must end within `tolerance` frames of the truth.

    `tau_se` and `tau_pe` are the frames that smoothing and peak search look ahead. The paper's
    total delay adds the larger of them; a causal system waits for both.

    >>> result = morguet_lang([Comparison([Event("grab", 0, 69)], [Event("grab", 9, 76)])])
    >>> result.detection_delay_frames, result.total_delay_frames, result.causal_delay_frames
    (7.0, 8.0, 9.0)
    """
    parts = [comparison.counted() for comparison in comparisons]
    end = attrgetter("end_frame")
    delays = []
    for part in parts:
        matches = match(part.truth, part.found, tolerance=tolerance, position=end)
        pairs = zip(part.found, matches, strict=True)
        delays += [end(event) - end(part.truth[i]) for event, i in pairs if i is not None]
    labels = Counter(event.label for part in parts for event in part.truth)
    false = sum(len(part.found) for part in parts) - len(delays)
    keyword_hours = len(labels) * (total_hours(parts) or 0)
    return MorguetLangScore(
        gestures=labels.total(),
        recognised=len(delays),
        false_accepts=false,
        recognition_rate=len(delays) / max(labels.total(), 1),
        false_accepts_per_keyword_hour=false / keyword_hours if keyword_hours else None,
        detection_delay_frames=fmean(delays) if delays else None,
        total_delay_frames=fmean(delays) + max(tau_se, tau_pe) if delays else None,
        causal_delay_frames=fmean(delays) + tau_se + tau_pe if delays else None,
    )


@dataclass(frozen=True)
class ShrecScore:
    """The SHREC 2021 figures. `left_out` counts the detections of each label not in the truth."""

    gestures: int
    detections: int
    detected: int
    misclassified: int
    false_positives: int
    detection_rate: float
    false_positive_score: float
    jaccard: float
    left_out: dict[str, int]


def shrec21(comparisons: Iterable[Comparison]) -> ShrecScore:
    """Score as the SHREC 2021 contest does: a detection must cover over half of a true gesture.

    >>> result = shrec21([Comparison([Event("tap", 10, 20)], [Event("tap", 0, 40)])])
    >>> result.detection_rate, result.jaccard
    (1.0, 0.25)
    """
    parts = [comparison.counted() for comparison in comparisons]
    gestures = Counter(event.label for part in parts for event in part.truth)
    labels = Counter(event.label for part in parts for event in part.found)
    left_out = {label: labels.pop(label) for label in sorted(labels.keys() - gestures.keys())}
    # Each class's Jaccard index is the mean of its pairs' IoUs and a zero for each error.
    ious: dict[str, list[float]] = defaultdict(list)
    detected = misclassified = false_positives = 0
    for part in parts:
        truth, found = part.truth, [event for event in part.found if event.label in gestures]
        undetected, idle = set(range(len(truth))), set(range(len(found)))
        for i, j, overlap, union in _overlaps(truth, found):
            label, right = truth[i].label, truth[i].label == found[j].label
            if right:
                ious[label].append(overlap / union)
            if 2 * overlap > truth[i].end_frame - truth[i].start_frame:
                idle.discard(j)
                if right:
                    undetected.discard(i)
                else:
                    misclassified += 1
                    ious[label].append(0)
        for i in undetected:
            ious[truth[i].label].append(0)
        # The contest's script books every false positive to the recording's last gesture.
        last = max(truth, key=attrgetter("start_frame"), default=None)
        for j in idle:
            ious[(last or found[j]).label].append(0)
        detected += len(truth) - len(undetected)
        false_positives += len(idle)
    return ShrecScore(
        gestures=gestures.total(),
        detections=labels.total(),
        detected=detected,
        misclassified=misclassified,
        false_positives=false_positives,
        detection_rate=detected / max(gestures.total(), 1),
        false_positive_score=(misclassified + false_positives) / max(gestures.total(), 1),
        jaccard=fmean([fmean(values) for values in ious.values()] or [0.0]),
        left_out=left_out,
    )


def _overlaps(
    truth: Sequence[Event], found: Sequence[Event]
) -> Iterator[tuple[int, int, int, int]]:
    """Yield the pairs that overlap, with lengths as the contest takes them: end minus start."""
    for i, j in zip(*intersecting(frame_spans(truth), frame_spans(found)), strict=True):
        a, b = truth[i], found[j]
        overlap = min(a.end_frame, b.end_frame) - max(a.start_frame, b.start_frame)
        union = max(a.end_frame, b.end_frame) - min(a.start_frame, b.start_frame)
        if overlap > 0 and a.actor in (None, b.actor):
            yield i, j, overlap, union
