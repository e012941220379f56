"""The default training: try what suits the data, and keep what does best on held-out takes."""

from collections.abc import Iterator, Sequence

import torch

from torchspot.detection.sources import without_actor_axis
from torchspot.detection.summary import Validation
from torchspot.frontends.base import FrontEnd
from torchspot.gestures.calibration import HeldOut, calibrated, uncalibrated
from torchspot.gestures.corpus import LITTLE_BACKGROUND, Corpus
from torchspot.gestures.discriminative import fit_custom, fit_neural
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.fitting import Examples, sight_notes
from torchspot.gestures.generative import fit_generative, temperature, train_generative
from torchspot.gestures.model import Model, Scorer
from torchspot.gestures.preset import train_preset
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.takes import Take
from torchspot.gestures.unfinished import without_unfinished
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
    notes = []
    if settings.preset:
        model = train_preset(corpora[0])
    elif bank is not None:
        model = _train_given(corpora[0], bank, progress)
    else:
        corpora[0], notes = without_unfinished(corpora[0])
        if _can_hold_out(corpora[0]):
            others = (examples.corpus(f, fps, settings, device, progress) for f in frontends[1:])
            corpora += [without_unfinished(corpus)[0] for corpus in others]
        model = _train_best(corpora, progress)
    model.checked_wait(model.max_delay)
    chosen = next(corpus for corpus in corpora if corpus.frontend is model.frontend)
    model.summary.notes = notes + sight_notes(chosen)
    return model


def _train_best(corpora: Sequence[Corpus], progress: Progress) -> Model:
    """Return the best model of the same recordings seen through each front end, best guess first."""
    wanted = corpora[0].settings.emissions
    if not _can_hold_out(corpora[0]):
        corpus = corpora[0]
        if wanted in (None, "neural"):
            return uncalibrated(corpus, fit_neural(corpus, False, progress))
        return _generative(corpus, wanted, progress)

    tried: dict[str, Model] = {}
    corpus = corpora[0]
    if wanted != "neural" or len(corpora) > 1:
        kind = "semicontinuous" if wanted == "semicontinuous" else "gaussian"
        models = [_generative(corpus, kind, progress) for corpus in corpora]
        tried = {f"{model.frontend.kind} {kind}": model for model in models}
        merits = [_merit(model) - CLEAR_LEAD * (n > 0) for n, model in enumerate(models)]
        corpus, best = (each[merits.index(max(merits))] for each in (corpora, models))
    if wanted == "neural" or (wanted is None and not _is_flawless(corpus, best)):
        neural = tried[f"{corpus.frontend.kind} neural"] = _neural(corpus, progress)
        if wanted == "neural" or _merit(neural) + CLEAR_LEAD / 2 >= _merit(best):
            best = neural
    best.summary.tried = {name: model.summary.expected_f1 or 0 for name, model in tried.items()}
    return best


def _train_given(corpus: Corpus, bank: HMMBank, progress: Progress) -> Model:
    """Train a user's bank on all folds but one, and calibrate it on that one."""
    holds_out = _can_hold_out(corpus)
    takes = corpus.folds.without(0) if holds_out else corpus.takes
    if isinstance(bank.emissions, GenerativeEmissions):
        train_generative(corpus, takes, bank)
    else:
        fit_custom(corpus, bank, takes, progress)
    model = uncalibrated(corpus, bank, temperature(corpus, bank))
    return _validated(corpus, model, [bank]) if holds_out else model


@torch.no_grad()
def calibrate_on(corpus: Corpus, bank: HMMBank) -> Model:
    """Calibrate a trained bank on takes that it has not seen."""
    model = uncalibrated(corpus, bank, temperature(corpus, bank))
    scored = _scored(corpus, bank, _as_streams(corpus, corpus.takes))
    validation: Validation = "spliced" if _lacks_background(corpus) else "recordings"
    return calibrated(model, HeldOut.join(scored, corpus.stride), validation)


def _generative(corpus: Corpus, emissions: str, progress: Progress) -> Model:
    folds = len(corpus.folds.takes) if _can_hold_out(corpus) else 0
    banks = []
    for takes in [corpus.takes, *map(corpus.folds.without, range(folds))]:
        progress(f"Training {emissions} models", len(banks), folds + 1)
        banks.append(fit_generative(corpus, takes, emissions))
    model = uncalibrated(corpus, banks[0], temperature(corpus, banks[0]))
    return _validated(corpus, model, banks[1:]) if folds else model


def _neural(corpus: Corpus, progress: Progress) -> Model:
    bank = fit_neural(corpus, True, progress)
    assert isinstance(bank.emissions, NeuralEmissions)
    members = [
        HMMBank(bank.labels, bank.states, bank.features, bank.emissions.member(fold))
        for fold in range(len(corpus.folds.takes))
    ]
    return _validated(corpus, uncalibrated(corpus, bank), members)


@torch.no_grad()
def _validated(corpus: Corpus, model: Model, banks: Sequence[HMMBank]) -> Model:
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


def _can_hold_out(corpus: Corpus) -> bool:
    return 2 * len(corpus.folds.rare) < len(corpus.labels)


def _merit(model: Model) -> float:
    return ((model.summary.expected_f1 or 0) + (model.summary.expected_loose_f1 or 0)) / 2


def _is_flawless(corpus: Corpus, model: Model) -> bool:
    enough = sum(model.summary.examples.values()) >= FLAWLESS_EXAMPLES
    return enough and not corpus.is_cut and model.summary.expected_f1 == 1
