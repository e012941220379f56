"""Fitting Gaussian or semi-continuous models, and the background that they compete with."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from torchspot.hmm.bank import HMMBank
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.training import fitting_prototypes, fitting_states, train_bank
from torchspot.networks.training import seeded
from torchspot.ops.ragged import pad_clips
from torchspot.ops.statistics import usable_variance
from torchspot.pipeline.joint_pass import TYPICAL_GAIN
from torchspot.training.examples import Examples
from torchspot.training.segments import Segment
from torchspot.training.splicing import LITTLE_BACKGROUND

MOST_COMPONENTS = 30
ROWS_A_COMPONENT = 40


def class_states(examples: Examples) -> list[int]:
    """Return the states of each class: the user's, or as many as suit its examples."""
    return [examples.settings.states or fitting_states(own) for own in examples.piece_rows]


def fit_generative(
    examples: Examples,
    segments: Sequence[Segment],
    emissions: str,
    components: int = MOST_COMPONENTS,
) -> HMMBank:
    """Return a bank that scores against a background model, both fitted to `segments`."""
    settings = examples.settings
    prototypes = settings.prototypes or fitting_prototypes(sum(map(sum, examples.piece_rows)))
    with seeded(settings.seed):
        shape = examples.labels, class_states(examples), len(examples.pooling.mean)
        bank = HMMBank(*shape, emissions, prototypes=prototypes).to(examples.device)
    train_generative(examples, segments, bank, components)
    return bank


def train_generative(
    examples: Examples,
    segments: Sequence[Segment],
    bank: HMMBank,
    components: int = MOST_COMPONENTS,
) -> None:
    """Train a bank's models on `segments`, and its background with up to `components`."""
    features = [examples.features(segment) for segment in segments]
    clips, labels, names = examples.clips(segments, features)
    everything = torch.cat(features)
    is_standardised = len(examples.pooling.mean) > 0
    variance = torch.ones_like(everything[0]) if is_standardised else usable_variance(everything)
    # Few examples hide much variety, which a state must cover to beat the background.
    usual = 0.03 + 0.9 * len(examples.labels) / len(clips)
    floor = variance * (examples.settings.variance_floor or usual)
    bank.background = None
    train_bank(bank, clips, labels, variance_floor=floor, names=names, seed=examples.settings.seed)
    pauses = _pauses(examples, segments, features)
    if examples.background_share < LITTLE_BACKGROUND:
        made = examples.spliced(segments, examples.settings.seed)
        pauses = torch.cat([pauses, _pauses(examples, made, map(examples.features, made))])
    bank.background = _background(pauses, everything, floor, components, examples.settings.seed)


@torch.no_grad()
def temperature(examples: Examples, bank: HMMBank) -> float:
    """Return the divisor that brings a row of an example to the usual log-odds."""
    clips, labels, _ = examples.clips(examples.segments)
    spread = slice(None, None, 1 + len(clips) // 200)
    padded, lengths = pad_clips(clips[spread])
    models = torch.tensor([bank.labels.index(label) for label in labels[spread]])
    gains = bank.align(padded, models, lengths)[1] / lengths
    return max(1.0, float(gains.nan_to_num(neginf=0.0).median()) / TYPICAL_GAIN)


@torch.no_grad()
def _background(
    pauses: Tensor, everything: Tensor, floor: Tensor, most: int, seed: int
) -> GaussianMixture:
    """Model the frames between gestures, with two broad components for all that is unknown."""
    pauses = pauses if len(pauses) else everything
    components = min(1 + len(pauses) // ROWS_A_COMPONENT, most)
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


def _pauses(examples: Examples, segments: Sequence[Segment], features: Iterable[Tensor]) -> Tensor:
    pauses = []
    for segment, rows in zip(segments, features, strict=True):
        outside = torch.ones(len(rows), dtype=torch.bool)
        for span in segment.spans:
            outside[examples.rows(span)] = False
        pauses.append(rows[outside])
    return torch.cat(pauses)
