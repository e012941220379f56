"""Fitting Gaussian or semi-continuous models, and the background that they compete with."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from torchspot.gestures.corpus import LITTLE_BACKGROUND, Corpus
from torchspot.gestures.joint import TYPICAL_GAIN
from torchspot.gestures.takes import Take
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.training import fitting_states, train_bank
from torchspot.networks.training import seeded
from torchspot.ops.ragged import pad_clips
from torchspot.ops.statistics import usable_variance

MOST_COMPONENTS = 30
STEPS_A_COMPONENT = 40


def class_states(corpus: Corpus) -> list[int]:
    """Return the states of each class: the user's, or as many as suit its examples."""
    spans: dict[str, list[int]] = {label: [] for label in corpus.labels}
    for take in corpus.takes:
        for event in take.events:
            span = corpus.span(event)
            spans[event.label].append(span.stop - span.start)
    return [corpus.settings.states or fitting_states(steps) for steps in spans.values()]


def fit_generative(corpus: Corpus, takes: Sequence[Take], emissions: str) -> HMMBank:
    """Return a bank that scores against a background model, both fitted to `takes`."""
    settings = corpus.settings
    with seeded(settings.seed):
        shape = corpus.labels, class_states(corpus), len(corpus.steps.mean)
        bank = HMMBank(*shape, emissions, prototypes=settings.prototypes).to(corpus.device)
    train_generative(corpus, takes, bank)
    return bank


def train_generative(corpus: Corpus, takes: Sequence[Take], bank: HMMBank) -> None:
    """Train a bank's models on the examples in `takes`, and give it a background model."""
    features = [corpus.features(take) for take in takes]
    clips, labels, names = corpus.clips(takes, features)
    everything = torch.cat(features)
    variance = usable_variance(everything)
    if len(corpus.steps.mean):
        variance = torch.ones_like(variance)
    # Few examples hide much variety, which a state must cover to beat the background.
    usual = 0.03 + 0.9 * len(corpus.labels) / len(clips)
    floor = variance * (corpus.settings.variance_floor or usual)
    bank.background = None
    train_bank(bank, clips, labels, variance_floor=floor, names=names, seed=corpus.settings.seed)
    pauses = _pauses(corpus, takes, features)
    if corpus.background_share < LITTLE_BACKGROUND:
        made = corpus.spliced(takes, corpus.settings.seed)
        pauses = torch.cat([pauses, _pauses(corpus, made, map(corpus.features, made))])
    bank.background = _background(pauses, everything, floor, corpus.settings.seed)


@torch.no_grad()
def temperature(corpus: Corpus, bank: HMMBank) -> float:
    """Return the divisor that brings a step of an example to the usual log-odds."""
    clips, labels, _ = corpus.clips(corpus.takes)
    spread = slice(None, None, 1 + len(clips) // 200)
    padded, lengths = pad_clips(clips[spread])
    models = torch.tensor([bank.labels.index(label) for label in labels[spread]])
    gains = bank.align(padded, models, lengths)[1] / lengths
    return max(1.0, float(gains.nan_to_num(neginf=0.0).median()) / TYPICAL_GAIN)


@torch.no_grad()
def _background(pauses: Tensor, everything: Tensor, floor: Tensor, seed: int) -> GaussianMixture:
    """Model the frames between gestures, with two broad components for all that is unknown."""
    pauses = pauses if len(pauses) else everything
    components = min(1 + len(pauses) // STEPS_A_COMPONENT, MOST_COMPONENTS)
    with seeded(seed):
        known, whole = (
            GaussianMixture(n, len(floor)).to(floor) for n in (components, components + 2)
        )
    known.fit(pauses, floor, torch.Generator().manual_seed(seed))

    variance, mean = torch.var_mean(everything, 0, correction=0, keepdim=True)
    broad = torch.cat([variance, 9 * variance]).maximum(floor)
    means = torch.cat([known.means, mean, mean])
    whole.assign(means, torch.cat([known.log_variances.exp(), broad]), mean[0])
    whole.weight_logits.copy_(
        torch.cat([known.weight_logits.log_softmax(0), mean.new_full((2,), -3)])
    )
    return whole


def _pauses(corpus: Corpus, takes: Sequence[Take], features: Iterable[Tensor]) -> Tensor:
    pauses = []
    for take, steps in zip(takes, features, strict=True):
        outside = torch.ones(len(steps), dtype=torch.bool)
        for event in take.events:
            outside[corpus.span(event)] = False
        pauses.append(steps[outside])
    return torch.cat(pauses)
