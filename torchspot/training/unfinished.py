"""Noticing where labelling stopped before the recording did."""

import numpy as np
import torch

from torchspot.events import IGNORE, LABELLED
from torchspot.training.examples import Examples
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
    pairs = [*zip(examples.segments, suspects, strict=True)]
    trial = quick_trial(examples, [part for one, own in pairs for part in one.without(own)])
    kept, notes = [], []
    for segment, pauses in pairs:
        unfinished = []
        for pause, missing in pauses.items():
            part = segment.part(*pause)
            if (found := len(trial.found_in(part))) >= LEAST_FOUND * missing:
                unfinished.append(pause)
                notes.append(
                    f"{segment.source.name}: frames {part.frames[0]} to {part.frames[-1]} have "
                    f"no label but seem to hold {found} gestures, so they were left out. Label "
                    f"them, or mark the finished spans with rows labelled {LABELLED} (or these "
                    f"with {IGNORE})."
                )
        kept += segment.without(unfinished)
    return examples.of(kept) if notes else examples, notes


def _suspects(segment: Segment) -> dict[tuple[int, int], float]:
    """Return the long pauses, and the gestures that each would hold."""
    if len(segment.spans) < 3 or any(event.label == LABELLED for event in segment.source.events):
        return {}
    pace = float(np.median(np.diff([span.start for span in segment.spans])))
    missing = {(start, stop): (stop - start) / pace for start, stop in segment.pauses()}
    return {span: count for span, count in missing.items() if count >= LEAST_MISSING}
