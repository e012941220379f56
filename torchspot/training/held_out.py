"""Segments scored by models that never saw them, and what a layer finds in those."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import Score, score
from torchspot.events import IGNORE, Event
from torchspot.pipeline.decoder import Detections
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.scorer import Scorer, Scores
from torchspot.pipeline.summary import Validation
from torchspot.training.examples import Examples
from torchspot.training.segments import Segment
from torchspot.training.splicing import LITTLE_BACKGROUND

KEPT_SCORES = 1 << 25
"""More scores than this are made again when they are needed, and a search takes a sample."""

EXAMPLES_A_PIECE = 8

LEAST_CHANCE = 0.01
"""Added to a chance before its logarithm, so that a few wrong labels decide nothing."""


class HeldOut:
    """Scored segments as one stream, in whose steps `truth` counts. No event crosses a join.

    Each segment is read with `margin` steps on either side, which do not count. Nor do the examples
    of the `unscored` labels.
    """

    def __init__(
        self,
        examples: Examples,
        parts: Sequence[tuple[Scorer, Segment]],
        validation: Validation = "recordings",
        unscored: frozenset[str] = frozenset(),
        margin: int = 0,
    ) -> None:
        self.examples, self.validation, self._parts = examples, validation, parts
        self._unscored, self._margin = unscored, margin
        stride = parts[0][0].stride
        self._join = 1 + margin // stride
        self.truth: list[Event] = []
        self.steps = 0
        for _, segment in parts:
            start, stop = self._read(segment)
            first = self.steps + segment.start - start
            end = self.steps + (math.ceil((stop - start) / stride) + self._join) * stride
            for label, a, b in segment.spans:
                self.truth.append(
                    Event(IGNORE if label in unscored else label, first + a, first + b - 1)
                )
            if margin:
                self.truth += [Event(IGNORE, self.steps, first - 1)] * (first > self.steps)
                self.truth.append(Event(IGNORE, first + len(segment), end - 1))
            self.steps = end
        self._excess = self.steps // stride * parts[0][0].width / KEPT_SCORES

    @classmethod
    def of_folds(
        cls,
        examples: Examples,
        scorers: Sequence[Scorer],
        margin: int = 0,
        parts_of_folds: Sequence[Sequence[Segment]] = (),
    ) -> "HeldOut":
        """Take, for each of the first folds or `parts_of_folds`, a scorer that never saw it."""
        folds = examples.folds
        parts = [
            (scorer, segment)
            for scorer, segments in zip(scorers, parts_of_folds or folds.segments, strict=False)
            for segment in _as_streams(examples, segments)
        ]
        validation = _validation(examples, "recordings" if folds.hindrance else "subjects")
        return cls(examples, parts, validation, frozenset(folds.rare), margin)

    def with_folds(self, folds: Sequence[Sequence[Segment]]) -> "HeldOut | None":
        """Return its scorers on other segments of their folds, if those hold any example."""
        scorers = [*dict.fromkeys(scorer for scorer, _ in self._parts)]
        if not any(segment.spans for segments in folds[: len(scorers)] for segment in segments):
            return None
        return HeldOut.of_folds(self.examples, scorers, self._margin, folds)

    @classmethod
    def of_all(cls, examples: Examples, scorer: Scorer) -> "HeldOut":
        """Take a scorer that never saw any of the examples."""
        parts = [(scorer, segment) for segment in _as_streams(examples, examples.segments)]
        return cls(examples, parts, _validation(examples, "recordings"))

    def sample(self) -> "HeldOut":
        """Return as much as can be kept in memory, from all over."""
        if self._excess <= 1:
            return self
        pieces = [
            (scorer, piece)
            for scorer, one in self._parts
            for piece in one.cut(
                [one.start + sum(p) // 2 for p in one.pauses()[1:-1:EXAMPLES_A_PIECE]]
            )
        ]
        how = self.validation, self._unscored, self._margin
        return HeldOut(self.examples, pieces[:: math.ceil(1.2 * self._excess)], *how)

    def blocks(self) -> Iterator[Scores]:
        """Yield the stream's scores."""
        return iter(self._kept) if self._excess <= 1 else self._scored()

    @cached_property
    def _kept(self) -> list[Scores]:
        return list(self._scored())

    def _read(self, segment: Segment) -> tuple[int, int]:
        steps = len(segment.source.frames)
        return max(0, segment.start - self._margin), min(steps, segment.stop + self._margin)

    @torch.no_grad()
    def _scored(self) -> Iterator[Scores]:
        for scorer, segment in self._parts:
            own = slice(segment.actor, segment.actor + 1)
            read, kept = (slice(None), own) if scorer.reads_others else (own, slice(None))
            measurements = segment.source.between(*self._read(segment), read)
            for values, visible, cues in scorer.whole(
                self.examples.frontend, measurements, len(measurements)
            ):
                cues = None if cues is None else cues[kept]
                yield Scores(values[kept], visible[kept], cues)
            join = values.new_full((1, self._join, *values.shape[2:]), -math.inf)
            cues = None if cues is None else pad(cues[:, :0], (0, 0, 0, self._join))
            yield Scores(join, visible.new_ones(1, self._join), cues)


@dataclass(frozen=True)
class Trial:
    """A fitted layer, the limits that suit it, and what it can be tested on."""

    examples: Examples
    layer: Layer
    threshold: float
    max_delay: float
    held_out: HeldOut | None = None
    tried: dict[str, float] = field(default_factory=dict)  # The held-out F1 of each rival, by name.
    reasons: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The front end and the kind of scorer."""
        scorer = self.layer.scorer
        return f"{self.examples.frontend.kind} {scorer.describe().get('emissions', scorer.kind)}"

    @property
    def max_wait(self) -> int:
        """The rows that a decision may wait."""
        return max(1, self.layer.max_wait(self.examples.delay_steps(self.max_delay)))

    def found_in(self, segment: Segment) -> Sequence[Event]:
        """Return the layer's events in a segment, in its steps."""
        held_out = HeldOut(self.examples, [(self.layer.scorer, segment)])
        return replace(self, held_out=held_out).comparison.found

    @torch.no_grad()
    def detections(
        self, thresholds: Sequence[float], streams: int = 1, **batched: np.ndarray
    ) -> list[Detections]:
        """Decode the held-out stream at each threshold. `batched` settings have a stream each."""
        assert self.held_out is not None
        scorer, decoder = self.layer.scorer, self.layer.decoder
        decoding = decoder.start(scorer, streams, thresholds, self.max_wait, **batched)
        parts = [*map(decoding.push, self.held_out.blocks()), decoding.flush()]
        return [Detections.joined(own) for own in zip(*filter(None, parts), strict=True)]

    @cached_property
    def comparison(self) -> Comparison:
        """The held-out truth, and the events that are found."""
        assert self.held_out is not None
        found = as_events(self.detections([self.threshold])[0], self.layer.scorer.labels)
        return Comparison(self.held_out.truth, found, self.held_out.steps, self.examples.fps)

    @cached_property
    def merit(self) -> float:
        """The held-out F1, in which an event with loose bounds is half right."""
        return sum(scored([self], iou).total.f1 for iou in (0.5, 0.25)) / 2 if self.held_out else 0

    @cached_property
    def surprise(self) -> float:
        """A network's held-out log loss, with each label and the background counting alike.

        It rests on every row, so it tells apart networks whose F1 differs only by chance.
        """
        assert self.held_out is not None
        scorer, blocks = self.layer.scorer, self.held_out.blocks()
        chances = torch.cat([_chances(scores)[0] for scores in blocks]).cpu().numpy()
        chances = np.column_stack([chances, 1 - chances.sum(1)])
        true = np.full(len(chances), background := len(scorer.labels))
        for event in sorted(self.held_out.truth, key=lambda event: not event.is_marker):
            rows = slice(event.start_frame // scorer.stride, event.end_frame // scorer.stride + 1)
            true[rows] = -1 if event.is_marker else scorer.labels.index(event.label)
        return fmean(
            -np.log(chances[true == label, label] + LEAST_CHANCE).mean()
            for label in range(background + 1)
            if (true == label).any()
        )


def scored(trials: Sequence[Trial], iou: float = 0.5) -> Score:
    """Score what layers find in their held-out streams, together."""
    instants = {label for t in trials if t.examples.are_instants for label in t.examples.labels}
    return score([trial.comparison for trial in trials], iou=iou, instants=instants)


def as_events(found: Detections, labels: Sequence[str]) -> list[Event]:
    """Return detections as the events of a held-out stream, whose frames are steps."""
    columns = (found.labels, found.starts, found.ends, found.confidences)
    return [
        Event(labels[label], start, end, chance)
        for label, start, end, chance in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _chances(scores: Scores) -> Tensor:
    """Return a network's chance of each label, `(streams, rows, labels)`."""
    if scores.cues is not None:
        return scores.cues[..., :-1]
    return (scores.values[..., :1].sigmoid() * scores.values[..., 1:].softmax(2)).nan_to_num()


def _as_streams(examples: Examples, segments: Sequence[Segment]) -> Sequence[Segment]:
    """Cut clips would show no false event and no bound, so they are tested inside a stream."""
    if not (examples.is_cut and any(segment.spans for segment in segments)):
        return segments
    empty = (segment for segment in segments if not segment.spans)
    return [*examples.spliced(segments, examples.settings.seed + 1), *empty]


def _validation(examples: Examples, otherwise: Validation) -> Validation:
    lacks_background = examples.is_cut and examples.background_share < LITTLE_BACKGROUND
    return "spliced" if lacks_background else otherwise
