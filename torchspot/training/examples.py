"""One layer's training data, with all that follows from it before any model is fitted."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.events import Kind
from torchspot.frontends.base import FrontEnd
from torchspot.pipeline.frozen import frozen_runs
from torchspot.pipeline.pooling import Pooling
from torchspot.pipeline.settings import whole_steps
from torchspot.training.folds import Folds, make_folds
from torchspot.training.holds import holds
from torchspot.training.measuring import Measurements
from torchspot.training.segments import Segment, Span, counted_segments
from torchspot.training.splicing import LITTLE_BACKGROUND, Splicer

ROWS_A_GESTURE = 32
"""Steps are pooled until the usual gesture has about this many rows."""

LEAST_ROWS = 6
"""But the shortest label keeps this many."""

STATE_S = 5.0
"""This much of a state shows what it is, so a longer bout counts as several examples."""

FEW_EXAMPLES = 12
"""Fewer examples a label are scarce."""

ENCODED_EXAMPLES, ENCODED_EACH = 60, 8
"""With so many examples, and so many a label, a network learns its own encoder of windows."""

FROZEN_S, FROZEN_FACTOR = 0.25, 3
"""A sensor is stuck after so long with no change, and so many times as long as in any example."""


class Group(NamedTuple):
    """The labels of one layer."""

    name: str | None
    labels: list[str]
    are_instants: bool


class Examples:
    """Segments with the examples of one layer's labels, given with their `kinds`, and their folds.

    Without a `pooling`, one is fitted to suit them.
    """

    is_quick = False
    """Whether they are for a quick trial, which only compares."""

    are_hurried = False
    """Whether gestures are also learnt without their holds, being too few to vary in those."""

    def __init__(
        self,
        frontend: FrontEnd,
        segments: Sequence[Segment],
        kinds: Mapping[str, Kind],
        fps: float,
        settings: Any,
        pooling: Pooling | None = None,
        name: str | None = None,
    ) -> None:
        self.frontend, self.segments, self.kinds = frontend, list(segments), dict(kinds)
        self.fps, self.settings, self.name, self._pooling = fps, settings, name, pooling
        self.labels, self.device = list(kinds), segments[0].source.values.device
        self.lasting = [n for n, kind in enumerate(kinds.values()) if kind == "state"]
        self.are_instants = "instant" in kinds.values()
        lengths: dict[str, list[int]] = {label: [] for label in kinds}
        for span in (span for segment in segments for span in segment.spans):
            lengths[span.label].append(next(self.pieces(span)).length)
        self.lengths = {label: np.array(own) for label, own in lengths.items()}
        self.usual_length = float(np.median(np.concatenate([*self.lengths.values()])))
        inside = sum(span.length for segment in segments for span in segment.spans)
        self.background_share = 1 - inside / sum(map(len, segments))
        holders = [segment for segment in segments if segment.spans]
        # States may well follow each other without a pause.
        in_a_row = self.lasting and any(len(segment.spans) > 1 for segment in holders)
        self.is_cut = not in_a_row and inside > (1 - LITTLE_BACKGROUND) * sum(map(len, holders))
        """Whether the examples come without their surroundings."""

    @classmethod
    def gathered(
        cls,
        frontend: FrontEnd,
        sources: Sequence[Measurements],
        group: Group,
        kind_of: Callable[[str, Sequence[Segment]], Kind],
        fps: float,
        settings: Any,
        pooling: Pooling | None = None,
    ) -> "Examples | None":
        """Cut a layer's examples out of measured recordings, if any lie in frames that count."""
        name, labels, are_instants = group
        segments = [s for one in sources for s in counted_segments(one, labels, are_instants)]
        kinds: dict[str, Kind] = {
            label: "instant" if are_instants else kind_of(label, segments)
            for label in sorted({span.label for segment in segments for span in segment.spans})
        }
        return cls(frontend, segments, kinds, fps, settings, pooling, name) if kinds else None

    def of(self, segments: Sequence[Segment]) -> "Examples":
        """Return the examples in other segments of the same recordings."""
        parts = self.kinds, self.fps, self.settings, self._pooling, self.name
        return Examples(self.frontend, segments, *parts)

    def quick(self, steps: int) -> "Examples":
        """Return them for a network that trains for no more than `steps`, with no encoder."""
        own, steps = copy.copy(self), min(steps, self.settings.training_steps or steps)
        own.pooling, own.folds = self.pooling, self.folds
        own.settings = self.settings.model_copy(update={"training_steps": steps})
        own.is_quick = True
        return own

    def for_network(self) -> "Examples":
        """Return them for a new network, with a pooling that passes any `window` on."""
        own = copy.copy(self)
        own.pooling, own.folds, own.are_hurried = self.pooling, self.folds, self.are_scarce
        if self.window:
            own.pooling = copy.deepcopy(self.pooling)
            own.pooling.window = self.window
        return own

    @property
    def window(self) -> tuple[int, ...]:
        """The planes and the side of the front end's windows, if a network is to encode them."""
        least, frontend = max(ENCODED_EXAMPLES, ENCODED_EACH * len(self.labels)), self.frontend
        if self.is_quick or not frontend.is_sampled or sum(self.counts.values()) < least:
            return ()
        return frontend.window_planes, frontend.window_side

    @cached_property
    def pooling(self) -> Pooling:
        if self._pooling is not None:
            return self._pooling
        shortest = min(np.median(lengths) for lengths in self.lengths.values())
        stride = min(round(self.usual_length / ROWS_A_GESTURE), int(shortest / LEAST_ROWS))
        return self.pooled(self.settings.stride or max(1, stride))

    def pooled(self, stride: int, window: Sequence[int] = ()) -> Pooling:
        """Return a pooling that is fitted to the segments."""
        pooling = Pooling(stride, window=window)
        pooling.fit(self.frontend, (part for one in self.segments for part in one.blocks(stride)))
        return pooling

    @property
    def stride(self) -> int:
        return self.pooling.stride

    @cached_property
    def folds(self) -> Folds:
        return make_folds(self.segments, self.labels, self.settings.folds)

    @property
    def can_hold_out(self) -> bool:
        """Whether most labels have examples in more than one fold."""
        return 2 * len(self.folds.rare) < len(self.labels)

    @property
    def counts(self) -> dict[str, int]:
        """The number of each label's examples."""
        return {label: len(lengths) for label, lengths in self.lengths.items()}

    @property
    def scarcity(self) -> float:
        """One over the examples that a label has."""
        return len(self.labels) / sum(self.counts.values())

    @property
    def are_scarce(self) -> bool:
        """Windows count for more, since each example is seen at every place and size."""
        return self.scarcity > 1 / FEW_EXAMPLES and not self.frontend.is_sampled

    @property
    def moving_shares(self) -> dict[str, float]:
        """What each label usually keeps of its length without its holds, if they `are_hurried`."""
        shares = defaultdict(list)
        for segment in self.segments if self.are_hurried else ():
            for span, own in holds(segment).items():
                if self.kinds[span.label] == "gesture":
                    shares[span.label].append(len(own.movement) / span.length)
        return {label: float(np.median(shares.get(label, 1))) for label in self.labels}

    @property
    def memory(self) -> int:
        """The rows of the longest gesture that a model can report."""
        longest = max(lengths.max(initial=1) for lengths in self.lengths.values())
        return max(256, 10 * int(longest) // self.stride)

    def delay_steps(self, max_delay: float) -> int:
        """Return the steps of a delay that the front end leaves to a layer."""
        return whole_steps(max_delay, self.fps) - self.frontend.delay

    def features(self, segment: Segment) -> Tensor:
        """Return a segment's `(rows, features)`."""
        rows, before = [], None
        for block in segment.blocks(self.stride):
            rows.append(self.pooling(self.frontend, block[None], before)[0])
            before = block[None, -1:]
        return torch.cat(rows)

    def rows(self, span: Span) -> slice:
        """Return the rows that lie mostly within an example, or at least one."""
        start = min(round(span.start / self.stride), (span.stop - 1) // self.stride)
        return slice(start, max(start + 1, round(span.stop / self.stride)))

    def pieces(self, span: Span) -> Iterator[Span]:
        """Yield an example, or the equal parts of a state's long bout."""
        count = max(1, int(span.length / max(STATE_S * self.fps, ROWS_A_GESTURE)))
        count = count if self.kinds[span.label] == "state" else 1
        for part in range(count):
            start, stop = (span.start + n * span.length // count for n in (part, part + 1))
            yield Span(span.label, start, stop)

    @cached_property
    def piece_rows(self) -> list[list[int]]:
        """For each label, the number of rows in each of its `pieces`."""
        counts: dict[str, list[int]] = {label: [] for label in self.labels}
        for span in (span for segment in self.segments for span in segment.spans):
            counts[span.label] += [
                own.stop - own.start for own in map(self.rows, self.pieces(span))
            ]
        return [*counts.values()]

    def clips(
        self, segments: Sequence[Segment], features: Sequence[Tensor] | None = None
    ) -> tuple[list[Tensor], list[str], list[str]]:
        """Return each piece's features, label and name. `features` are the segments', if known."""
        clips, labels, names = [], [], []
        for segment, rows in zip(segments, features or map(self.features, segments), strict=True):
            for piece in (piece for span in segment.spans for piece in self.pieces(span)):
                clips.append(rows[self.rows(piece)])
                labels.append(piece.label)
                names.append(segment.describe(piece))
        return clips, labels, names

    def splicer(self, segments: Sequence[Segment], hurries: bool = False) -> Splicer:
        how = self.usual_length, self.frontend.speed_range, hurries
        return Splicer(segments, self.labels, self.lasting, *how)

    def spliced(self, segments: Sequence[Segment], seed: int) -> list[Segment]:
        """Join the examples by made-up movement, into streams that hold each about twice."""
        means = (lengths.mean() for lengths in self.lengths.values() if len(lengths))
        length = int(12 * max(self.usual_length, *means))
        steps = sum(span.length for segment in segments for span in segment.spans)
        streams, random = 1 + 4 * steps // length, np.random.default_rng(seed)
        drawn = self.splicer(segments).draw(streams, length, random)
        source = Measurements(segments[0].source.name, drawn.measurements, np.arange(length))
        made = []
        for number in range(streams):
            spans = tuple(Span(self.labels[n], *bounds) for n, *bounds in drawn.examples(number))
            whole = Segment(source, number, 0, length, spans)
            unfinished = spans and spans[-1].stop == length
            made.append(whole.part(0, spans[-1].start) if unfinished else whole)
        return [segment for segment in made if len(segment)]


def frozen_after(layers: Sequence[Examples]) -> int | None:
    """Return the repeats from which a sensor counts as stuck, unless an example looks like that.

    That is a state which is mostly so still, or an instant which follows such stillness.
    """
    least, longest = max(2, round(FROZEN_S * layers[0].fps)), 0
    for examples in layers:
        for segment in (segment for segment in examples.segments if segment.spans):
            runs = np.min([frozen_runs(table[None])[0].cpu() for table in segment.stored], 0)
            for label, start, stop in segment.spans:
                run = np.minimum(runs[start : stop - 1], np.arange(1, stop - start)).max(initial=0)
                usual = min(stop - start, examples.lengths[label].max())
                if examples.kinds[label] == "state" and 2 * run >= usual:
                    return None
                if examples.are_instants:
                    run = runs[max(0, start - 2 * least) : start + least].max(initial=0)
                    if run >= least:
                        return None
                longest = max(longest, int(run))
    return max(FROZEN_FACTOR * longest, least)
