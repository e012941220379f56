"""The default training: try what suits the data, and keep what does best on held-out takes."""

from collections.abc import Sequence

import torch

from torchspot.detection.sources import without_actor_axis
from torchspot.frontends.base import FrontEnd
from torchspot.gestures.calibration import overruled, uncalibrated
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.discriminative import fit_custom, fit_neural
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.fitting import Examples
from torchspot.gestures.generative import fit_generative, temperature, train_generative
from torchspot.gestures.model import Model
from torchspot.gestures.notes import training_notes
from torchspot.gestures.preset import train_preset
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.unfinished import without_unfinished
from torchspot.gestures.validation import can_hold_out, validated
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.emissions import GenerativeEmissions
from torchspot.hmm.neural import NeuralEmissions
from torchspot.progress import Progress

CLEAR_LEAD = 0.05
"""The F1 by which a Gaussian model must beat the first guess at a front end, or the network."""

FLAWLESS_EXAMPLES = 60
"""Gaussian models that make no mistake on this many examples amid real background are enough."""


def train(
    examples: Examples,
    fps: float | None,
    settings: GestureSettings,
    frontend: FrontEnd | None,
    bank: HMMBank | None,
    device: torch.device,
    progress: Progress,
) -> Model:
    """Train what the settings ask for, around the user's own front end and bank if given."""
    if frontend is not None:
        frontend.fit([without_actor_axis(r) for r in examples.conformed(frontend)])
    frontends = examples.fitted_frontends(settings, device) if frontend is None else [frontend]
    # The paper's features, and those for a user's bank, are neither pooled nor scaled.
    steps = StepFeatures() if settings.preset or bank is not None else None
    labels = None if bank is None else bank.labels
    corpora = [examples.corpus(frontends[0], fps, settings, device, progress, steps, labels)]
    notes: list[str] = []
    if settings.preset:
        model = train_preset(corpora[0], progress)
    elif bank is not None:
        model = _train_given(corpora[0], bank, progress)
    else:
        corpora[0], notes = without_unfinished(corpora[0])
        if can_hold_out(corpora[0]):
            others = (examples.corpus(f, fps, settings, device, progress) for f in frontends[1:])
            corpora += [without_unfinished(corpus)[0] for corpus in others]
        model = _train_best(corpora, progress)
    model = overruled(model, settings)
    model.checked_wait(model.max_delay)
    chosen = next(corpus for corpus in corpora if corpus.frontend is model.frontend)
    summary = model.summary
    summary.notes = notes + training_notes(chosen, examples.channels, summary.expected_f1)
    return model


def _train_best(corpora: Sequence[Corpus], progress: Progress) -> Model:
    """Return the best model of the same recordings as each front end sees them."""
    corpus = corpora[0]
    wanted = corpus.settings.emissions
    if wanted in (None, "neural") and not can_hold_out(corpus):
        return uncalibrated(corpus, fit_neural(corpus, False, progress))
    if wanted == "neural" and len(corpora) == 1:
        return _neural(corpus, progress)

    # Generative models are quick, so they choose the front end.
    kind = "semicontinuous" if wanted == "semicontinuous" else "gaussian"
    models = [_generative(corpus, kind, progress) for corpus in corpora]
    tried = {f"{model.frontend.kind} {kind}": model for model in models}
    leader = max(range(len(models)), key=lambda n: _merit(models[n]) - CLEAR_LEAD * (n > 0))
    corpus, best = corpora[leader], models[leader]
    if wanted == "neural" or (wanted is None and not _is_flawless(corpus, best)):
        neural = tried[f"{corpus.frontend.kind} neural"] = _neural(corpus, progress)
        if wanted == "neural" or _merit(neural) + CLEAR_LEAD >= _merit(best):
            best = neural
    best.summary.tried = {name: model.summary.expected_f1 or 0 for name, model in tried.items()}
    return best


def _train_given(corpus: Corpus, bank: HMMBank, progress: Progress) -> Model:
    """Train a user's bank on all folds but one, and calibrate it on that one."""
    holds_out = can_hold_out(corpus)
    takes = corpus.folds.without(0) if holds_out else corpus.takes
    if isinstance(bank.emissions, GenerativeEmissions):
        train_generative(corpus, takes, bank)
    else:
        fit_custom(corpus, bank, takes, progress)
    model = uncalibrated(corpus, bank, temperature(corpus, bank))
    return validated(corpus, model, [bank]) if holds_out else model


def _generative(corpus: Corpus, emissions: str, progress: Progress) -> Model:
    folds = len(corpus.folds.takes) if can_hold_out(corpus) else 0
    banks: list[HMMBank] = []
    for takes in [corpus.takes, *map(corpus.folds.without, range(folds))]:
        progress(f"Training {emissions} models", len(banks), folds + 1)
        banks.append(fit_generative(corpus, takes, emissions))
    model = uncalibrated(corpus, banks[0], temperature(corpus, banks[0]))
    return validated(corpus, model, banks[1:]) if folds else model


def _neural(corpus: Corpus, progress: Progress) -> Model:
    bank = fit_neural(corpus, True, progress)
    assert isinstance(bank.emissions, NeuralEmissions)
    members = [
        HMMBank(bank.labels, bank.states, bank.features, bank.emissions.member(fold))
        for fold in range(len(corpus.folds.takes))
    ]
    return validated(corpus, uncalibrated(corpus, bank), members)


def _merit(model: Model) -> float:
    return ((model.summary.expected_f1 or 0) + (model.summary.expected_loose_f1 or 0)) / 2


def _is_flawless(corpus: Corpus, model: Model) -> bool:
    enough = sum(model.summary.examples.values()) >= FLAWLESS_EXAMPLES
    return enough and not corpus.is_cut and model.summary.expected_f1 == 1
