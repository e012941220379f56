"""Calibrating a model on takes that its bank never saw."""

from collections.abc import Iterator, Sequence

import torch

from torchspot.detection.summary import Validation
from torchspot.gestures.calibration import HeldOut, calibrated, overruled, uncalibrated
from torchspot.gestures.corpus import LITTLE_BACKGROUND, Corpus
from torchspot.gestures.generative import temperature
from torchspot.gestures.model import Model, Scorer
from torchspot.gestures.takes import Take
from torchspot.hmm.bank import HMMBank


@torch.no_grad()
def validated(corpus: Corpus, model: Model, banks: Sequence[HMMBank]) -> Model:
    """Calibrate a model, given for each of the first folds a bank that never saw it."""
    folds = corpus.folds
    scored = (
        pair
        for bank, takes in zip(banks, folds.takes, strict=False)
        for pair in _scored(corpus, bank, _as_streams(corpus, takes))
    )
    validation: Validation = "subjects" if folds.by_subject else "recordings"
    held_out = HeldOut.join(scored, corpus.stride, folds.rare)
    return calibrated(model, held_out, "spliced" if _lacks_background(corpus) else validation)


def _scored(corpus: Corpus, bank: HMMBank, takes: Sequence[Take]) -> Iterator[tuple[Take, tuple]]:
    for take in takes:
        yield take, Scorer(corpus.frontend, corpus.steps, bank).whole(take.measurements[None])


def _as_streams(corpus: Corpus, takes: Sequence[Take]) -> Sequence[Take]:
    """Cut clips would show no false event and no bound, so they are tested inside a stream."""
    if not corpus.is_cut:
        return takes
    return [*corpus.spliced(takes, corpus.settings.seed + 1), *(t for t in takes if not t.events)]


def _lacks_background(corpus: Corpus) -> bool:
    return corpus.is_cut and corpus.background_share < LITTLE_BACKGROUND


def can_hold_out(corpus: Corpus) -> bool:
    """Return whether most classes have examples in more than one fold."""
    return 2 * len(corpus.folds.rare) < len(corpus.labels)


@torch.no_grad()
def calibrate_on(corpus: Corpus, bank: HMMBank) -> Model:
    """Calibrate a trained bank on takes that it has not seen."""
    model = uncalibrated(corpus, bank, temperature(corpus, bank))
    scored = _scored(corpus, bank, _as_streams(corpus, corpus.takes))
    validation: Validation = "spliced" if _lacks_background(corpus) else "recordings"
    model = calibrated(model, HeldOut.join(scored, corpus.stride), validation)
    return overruled(model, corpus.settings)
