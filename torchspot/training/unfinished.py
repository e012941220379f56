"""Noticing where labelling stopped before the recording did."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from torchspot.events import IGNORE, LABELLED
from torchspot.training.examples import Examples
from torchspot.training.held_out import HeldOut
from torchspot.training.segments import Segment
from torchspot.training.unchecked import quick_trial

LEAST_MISSING = 8
"""A stretch is suspect if, at the pace of the labels around it, it would hold this many."""

LEAST_FOUND = 0.3
"""It is unfinished if a quick model finds this share of them in it."""


@torch.no_grad()
def without_unfinished(examples: Examples) -> tuple[Examples, list[str]]:
    """Return the examples without the unlabelled stretches that are full of gestures, and notes.

    Left in, such a stretch would teach a model that gestures are background.
    """
    suspects = [_suspects(segment) for segment in examples.segments]
    if not any(suspects):
        return examples, []
    trial = quick_trial(examples, _cut_out(examples.segments, suspects))
    unfinished: list[dict[tuple[int, int], float]] = [{} for _ in suspects]
    notes = []
    for segment, spans, confirmed in zip(examples.segments, suspects, unfinished, strict=True):
        for (start, stop), missing in spans.items():
            part = segment.part(start, stop)
            held_out = HeldOut(examples, [(trial.layer.scorer, part)])
            found = len(replace(trial, held_out=held_out).comparison.found)
            if found >= LEAST_FOUND * missing:
                confirmed[start, stop] = missing
                notes.append(
                    f"{segment.source.name}: frames {part.frames[0]} to {part.frames[-1]} have "
                    f"no label but seem to hold {found} gestures, so they were left out. Label "
                    f"them, or mark the finished spans with rows labelled {LABELLED} (or these "
                    f"with {IGNORE})."
                )
    return examples.of(_cut_out(examples.segments, unfinished)) if notes else examples, notes


def _suspects(segment: Segment) -> dict[tuple[int, int], float]:
    """Return the long pauses, and the gestures that each would hold."""
    if len(segment.spans) < 3 or any(event.label == LABELLED for event in segment.source.events):
        return {}
    pace = float(np.median(np.diff([span.start for span in segment.spans])))
    missing = {(start, stop): (stop - start) / pace for start, stop in segment.pauses()}
    return {span: count for span, count in missing.items() if count >= LEAST_MISSING}


def _cut_out(
    segments: Sequence[Segment], spans: Sequence[dict[tuple[int, int], float]]
) -> list[Segment]:
    kept = []
    for segment, own in zip(segments, spans, strict=True):
        edges = [0, *(edge for span in own for edge in span), len(segment)]
        kept += [
            segment.part(start, stop) for start, stop in list(pairwise(edges))[::2] if stop > start
        ]
    return kept
