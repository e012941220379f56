"""Fitting a layer of gestures and states: Gaussians or a network, whichever holds up better."""

import math
from collections.abc import Sequence
from functools import cache

from torchspot.hmm.bank import HMMBank
from torchspot.pipeline.scorers import BankScorer
from torchspot.progress import Progress
from torchspot.training.calibration import calibrated_joint, usual_joint
from torchspot.training.discriminative import fit_neural
from torchspot.training.examples import Examples
from torchspot.training.generative import fit_generative, temperature
from torchspot.training.held_out import HeldOut, Trial, scored

CLEAR_LEAD = 0.05
"""The merit by which a trial must beat the one that usually does better on new recordings."""

ENOUGH_EXAMPLES = 60
"""So many held-out examples show whether Gaussians are flawless, or no match for a network."""


def fit_intervals(examples: Examples, progress: Progress, quick: Trial | None = None) -> Trial:
    """Return the layer that the settings ask for, or the best. `quick` is its Gaussian trial."""
    wanted = examples.settings.emissions
    if wanted == "neural" or (wanted is None and not examples.can_hold_out):
        return neural_trial(examples, progress)
    complete = cache(lambda: quick or generative_trial(examples, progress))
    if wanted is not None:
        return complete()
    count, folds = sum(examples.counts.values()), len(examples.folds.segments)
    needed = math.ceil(ENOUGH_EXAMPLES * folds / count)
    rival = complete() if quick or needed >= folds else _sampled_trial(examples, needed)
    amid_background = count >= ENOUGH_EXAMPLES and not examples.is_cut
    if amid_background and _is_flawless(rival) and _is_flawless(complete()):
        complete().reasons.append(f"Chose {rival.name}, which made no mistake.")
        return complete()
    network = neural_trial(examples, progress)
    return _chosen([network, complete() if rival.merit > network.merit else rival])


def _chosen(trials: Sequence[Trial]) -> Trial:
    """Return the first trial, a network's, unless another clearly leads, and say why."""
    best = max(trials, key=lambda trial: trial.merit - CLEAR_LEAD * (trial is not trials[0]))
    tried = {trial.name: scored([trial]).total.f1 for trial in trials}
    leader = max(tried, key=tried.__getitem__)
    if tried[leader] == tried[best.name]:
        reason = f"Chose {best.name}, since nothing did better."
    elif best is trials[0]:
        reason = (
            f"Chose {best.name} although {leader} scored more: a network usually does better on "
            f"new recordings, so a rival must lead by {CLEAR_LEAD}, counting loose bounds as half "
            "right."
        )
    else:
        reason = f"Chose {best.name}, which leads when loose bounds count as half right."
    best.tried.update(tried)
    best.reasons.append(reason)
    return best


def generative_trial(examples: Examples, progress: Progress) -> Trial:
    """Fit Gaussian or semi-continuous models, which are quick, to all and without each fold."""
    emissions = "semicontinuous" if examples.settings.emissions == "semicontinuous" else "gaussian"
    folds = len(examples.folds.segments) if examples.can_hold_out else 0
    banks: list[HMMBank] = []
    for segments in [examples.segments, *map(examples.folds.without, range(folds))]:
        progress(f"Training {emissions} models", len(banks), folds + 1)
        banks.append(fit_generative(examples, segments, emissions))
    return validated(usual_joint(examples, banks[0], temperature(examples, banks[0])), banks[1:])


def validated(trial: Trial, banks: Sequence[HMMBank]) -> Trial:
    """Calibrate a layer, given for each of the first folds a bank that never saw it."""
    scorers = [BankScorer(trial.examples.pooling, bank) for bank in banks]
    return calibrated_joint(trial, HeldOut.of_folds(trial.examples, scorers)) if banks else trial


def _sampled_trial(examples: Examples, folds: int) -> Trial:
    """Test Gaussian models on the first folds only. The layer has not seen all of the data."""
    banks = [fit_generative(examples, examples.folds.without(n), "gaussian") for n in range(folds)]
    return validated(usual_joint(examples, banks[0], temperature(examples, banks[0])), banks)


def neural_trial(examples: Examples, progress: Progress) -> Trial:
    """Train a network, and calibrate it by those that never saw a fold."""
    bank, unseen = fit_neural(examples := examples.for_network(), progress)
    return validated(usual_joint(examples, bank), unseen)


def _is_flawless(trial: Trial) -> bool:
    return scored([trial]).total.f1 == 1
