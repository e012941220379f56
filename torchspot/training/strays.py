"""Events that a model finds in new recordings, and that have no label there.

Recordings that are brought for a new label often hold the old ones too, unlabelled. Learnt as
background, they would be forgotten.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from torchspot.events import LABELLED, counted_frames, events_of
from torchspot.hmm.neural import NeuralEmissions
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import InstantDecoder
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.measuring import Measurements
from torchspot.training.segments import Segment, Span

MOST_FALSE = 0.5
"""With more strays than this for each labelled event of an old class, they are no false events."""

MARGIN = 0.2
"""A stray may reach this share of its length beyond the bounds that were found."""

BRIEF = 0.25
"""An event of at most this share of an example's length is not that example, mistaken."""


class Within(NamedTuple):
    """What an old layer finds in a new label's examples."""

    share: float  # Of their time.
    brief: int  # The number of events that are far shorter than their example.

    @property
    def overlaps(self) -> bool:
        """Whether its events go on during the examples, as a wave does during a run."""
        return self.brief > 1 and self.share < 0.5


def found_within(examples: Examples, layer: Layer, detector: Detector) -> Within:
    """Spot with an old `layer` of intervals in the examples of a label that it does not know."""
    trial = Trial(examples, layer, detector.threshold, detector.max_delay)
    shared = total = brief = 0
    for segment in (one for one in examples.segments if one.spans):
        found = [(event.start_frame, event.end_frame + 1) for event in trial.found_in(segment)]
        starts, stops = np.array(found, int).reshape(-1, 2).T
        for span in segment.spans:
            inside = (stops.clip(max=span.stop) - starts.clip(min=span.start)).clip(min=0)
            shared, total = shared + inside.sum(), total + span.length
            brief += np.sum((inside == stops - starts) & (inside <= BRIEF * span.length))
    return Within(float(shared / total), int(brief))


def without_strays(
    examples: Examples, layer: Layer, detector: Detector
) -> tuple[Examples, list[str]]:
    """Return the examples, in whose background the old `layer` finds only false events, and notes.

    Stray intervals are cut out, and stray instants become examples. But a network for intervals
    keeps those of labels that have no example, since it is taught by its former self there.
    """
    named = {*layer.kinds} & {*examples.labels}
    is_taught = any(isinstance(part, NeuralEmissions) for part in layer.modules())
    unnamed = set() if is_taught else {*layer.kinds} - named
    if not named | unnamed:
        return examples, []
    recordings: dict[Measurements, list[Segment]] = defaultdict(list)
    for segment in examples.segments:
        recordings[segment.source].append(segment)
    trial = Trial(examples, layer, detector.threshold, detector.max_delay)
    segments, notes = [], []
    for source, own in recordings.items():
        strays = [_strays(trial, segment) for segment in own]
        labelled = sum(event.label in detector.labels for event in source.events)
        doubted = [
            [span for span in spans if span.label in named and not _is_checked(one, span, labelled)]
            for one, spans in zip(own, strays, strict=True)
        ]
        if (count := sum(map(len, doubted))) > MOST_FALSE * labelled:
            notes.append(
                f"{source.name}: the model finds {count} events that have no label, so they were "
                f"not learnt as background. If they are false, mark that time {LABELLED}."
            )
        else:
            doubted = [[] for _ in own]
        for segment, spans, real in zip(own, strays, doubted, strict=True):
            real = sorted(real + [x for x in spans if x.label in unnamed], key=lambda x: x.start)
            segments += (_with if examples.are_instants else _without)(segment, real)
    kinds = examples.kinds | (layer.kinds if examples.are_instants else {})
    pooling = None if examples.are_instants else examples.pooling
    how = examples.fps, examples.settings, pooling, examples.name
    return Examples(examples.frontend, segments, kinds, *how), notes


def _strays(trial: Trial, segment: Segment) -> list[Span]:
    """Return what the layer finds in a segment, mostly outside its examples."""
    scorer, decoder = trial.layer.scorer, trial.layer.decoder
    reach = decoder.rules.peak_before * scorer.stride if isinstance(decoder, InstantDecoder) else 0
    taken = np.zeros(len(segment), bool)
    for _, start, stop in segment.spans:
        taken[max(0, start - reach) : stop + reach] = True
    return [
        Span(label, start, min(end + 1, len(segment)))
        for label, start, end, _ in (event.claim for event in trial.found_in(segment))
        if start < len(segment) and taken[start : end + 1].mean() < 0.5
    ]


def _is_checked(segment: Segment, span: Span, labelled: int) -> bool:
    """Whether the user has said that nothing is there, by a span or by listing an empty file."""
    source = segment.source
    events = events_of(source.events, source.actors[segment.actor])
    is_empty = all(event.is_marker for event in source.events)
    if not any(event.label == LABELLED for event in events):
        return is_empty
    frame = segment.frames[(span.start + span.stop) // 2]
    return bool((labelled or is_empty) and counted_frames(events, frame + 1)[frame])


def _with(segment: Segment, strays: Sequence[Span]) -> list[Segment]:
    spans = sorted([*segment.spans, *strays], key=lambda span: span.start)
    return [replace(segment, spans=tuple(spans))]


def _without(segment: Segment, strays: Sequence[Span]) -> list[Segment]:
    """Cut each pause from its first stray to its last, since the model misses some between."""
    holes = []
    for start, stop in segment.pauses():
        if inside := [span for span in strays if span.start < stop and start < span.stop]:
            first, last = inside[0], inside[-1]
            low, high = first.start - MARGIN * first.length, last.stop + MARGIN * last.length
            holes.append((max(start, int(low)), min(stop, int(high))))
    return segment.without(holes)
