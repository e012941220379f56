"""Noticing where labelling stopped before the recording did."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from torchspot.events import IGNORE, LABELLED
from torchspot.gestures.calibration import HeldOut, decode, uncalibrated
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.generative import fit_generative, temperature
from torchspot.gestures.model import Scorer
from torchspot.gestures.takes import Take

LEAST_MISSING = 8
"""A stretch is suspect if, at the pace of the labels around it, it would hold this many."""

LEAST_FOUND = 0.3
"""It is unfinished if a quick model finds this share of them in it."""


@torch.no_grad()
def without_unfinished(corpus: Corpus) -> tuple[Corpus, list[str]]:
    """Return the corpus without the unlabelled stretches that are full of gestures, and notes.

    Left in, such a stretch would teach a model that gestures are background.
    """
    suspects = [_suspects(take) for take in corpus.takes]
    if not any(suspects):
        return corpus, []
    bank = fit_generative(corpus, _cut_out(corpus.takes, suspects), "gaussian")
    model = uncalibrated(corpus, bank, temperature(corpus, bank))
    unfinished: list[dict[tuple[int, int], float]] = [{} for _ in suspects]
    notes = []
    for take, spans, confirmed in zip(corpus.takes, suspects, unfinished, strict=True):
        for (start, stop), missing in spans.items():
            part = take.part(start, stop)
            scored = Scorer(corpus.frontend, corpus.steps, bank).whole(part.measurements[None])
            found = len(decode(model, HeldOut.join([(part, scored)], corpus.stride)))
            if found >= LEAST_FOUND * missing:
                confirmed[start, stop] = missing
                notes.append(
                    f"{take.name}: frames {part.frames[0]} to {part.frames[-1]} have no label but "
                    f"seem to hold {found} gestures, so they were left out. Label them, or mark "
                    f"the finished spans with rows labelled {LABELLED} (or these with {IGNORE})."
                )
    takes = _cut_out(corpus.takes, unfinished)
    return Corpus(corpus.frontend, takes, corpus.fps, corpus.settings) if notes else corpus, notes


def _suspects(take: Take) -> dict[tuple[int, int], float]:
    """Return the long pauses, and the gestures that each would hold."""
    if len(take.events) < 3 or take.declared:
        return {}
    pace = float(np.median(np.diff([event.start_frame for event in take.events])))
    missing = {(start, stop): (stop - start) / pace for start, stop in take.pauses()}
    return {span: count for span, count in missing.items() if count >= LEAST_MISSING}


def _cut_out(takes: Sequence[Take], spans: Sequence[dict[tuple[int, int], float]]) -> list[Take]:
    kept = []
    for take, own in zip(takes, spans, strict=True):
        edges = [0, *(edge for span in own for edge in span), len(take)]
        kept += [
            take.part(start, stop) for start, stop in list(pairwise(edges))[::2] if stop > start
        ]
    return kept
