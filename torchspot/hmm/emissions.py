"""Generative emissions: how likely each state makes a feature vector."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchspot.hmm.gaussians import (
    LEAST_COUNT,
    GaussianMixture,
    Gaussians,
    exact_product,
    relative_densities,
)
from torchspot.ops.shortcuts import log_in_place

POOLED_EXAMPLES = 6.0
"""The variance pooled over all states counts as this many examples in each state's own."""

PROTOTYPES = 256
"""The usual size of a codebook."""

FRAMES_A_CODEBOOK = 0.1
"""Imagined frames, spread over the codebook, that keep every prototype possible in each state."""


class Terms(NamedTuple):
    """All that states need to know of frames, which stays the same while they are trained."""

    values: Tensor  # (..., terms)
    offset: Tensor | None = None  # (..., 1): added to every state's score


class Assignment(NamedTuple):
    """Each model's training frames, and how its states share them."""

    terms: Sequence[Tensor]  # (frames, terms)
    shares: Sequence[Tensor]  # (frames, states)
    clips: Tensor  # (models,): how many clips the frames came from
    floor: Tensor  # (features,): the least variance

    def sums(self) -> Tensor:
        """Return `(models, states, terms)`: the terms of each state's shares of the frames."""
        pairs = zip(self.shares, self.terms, strict=True)
        return torch.stack([exact_product(terms.T, shares.T) for shares, terms in pairs]).mT


class Weights(NamedTuple):
    states: Tensor  # (states, models, terms)
    shared: Tensor | None


class GenerativeEmissions(nn.Module):
    """Emissions that training re-estimates in closed form.

    Both kinds are a matrix product of per-frame terms with per-state weights. The result is
    state-major in memory, which is the layout that the trellis reads without a copy.
    """

    def forward(
        self, features: Tensor, weights: Weights | None = None, baseline: Tensor | None = None
    ) -> Tensor:
        """Map `(..., features)` to log-likelihoods `(..., models, states)`, less `baseline`.

        A stream keeps the result of `weights` for all its chunks.
        """
        states, shared = self.weights() if weights is None else weights
        product = self.scores(self.terms(features, shared, baseline), states.flatten(0, 1))
        return product.unflatten(-1, states.shape[:2]).mT

    def weights(self) -> Weights:
        """Return all that follows from the parameters alone."""
        return Weights(self.state_weights().transpose(0, 1).contiguous(), self.shared_weights())

    def shared_weights(self) -> Tensor | None:
        """Return those that make the terms."""
        return None

    def state_weights(self) -> Tensor:
        """Return `(models, states, terms)`."""
        raise NotImplementedError

    def terms(self, features: Tensor, shared: Any, baseline: Tensor | None = None) -> Terms:
        """Describe `(..., features)`, given `shared_weights`."""
        raise NotImplementedError

    def scores(self, terms: Terms, weights: Tensor) -> Tensor:
        """Return the log-likelihoods `(..., states)` under `([batch,] states, terms)`."""
        raise NotImplementedError

    def prepare(self, frames: Tensor, floor: Tensor, generator: torch.Generator) -> None:
        """Learn what all states share, before the first alignment."""
        raise NotImplementedError

    def update(self, assignment: Assignment) -> None:
        """Re-estimate every state from its frames."""
        raise NotImplementedError


class GaussianEmissions(GenerativeEmissions):
    """One diagonal Gaussian a state. With few examples, states share their variance."""

    def __init__(self, models: int, states: int, features: int) -> None:
        super().__init__()
        self.gaussians = Gaussians(models, states, features=features)

    def state_weights(self) -> Tensor:
        return self.gaussians.coefficients()

    def terms(self, features: Tensor, shared: None, baseline: Tensor | None = None) -> Terms:
        # As one more term, a baseline spares a pass over all the states' scores.
        more = () if baseline is None else (baseline[..., None],)
        return Terms(self.gaussians.powers(features, *more))

    def scores(self, terms: Terms, weights: Tensor) -> Tensor:
        more = terms.values.shape[-1] - weights.shape[-1]
        return exact_product(terms.values, pad(weights, (0, more), value=-1))

    @torch.no_grad()
    def prepare(self, frames: Tensor, floor: Tensor, generator: torch.Generator) -> None:
        self.gaussians.centre.copy_(frames.mean(0))

    @torch.no_grad()
    def update(self, assignment: Assignment) -> None:
        firsts, seconds, counts = assignment.sums().split(len(assignment.floor), -1)
        means = firsts / counts.clamp_min(LEAST_COUNT)
        errors = (seconds - firsts * means).clamp_min(0)
        own, pooled = errors / counts.clamp_min(LEAST_COUNT), errors.sum((0, 1)) / counts.sum()
        # Frames of one clip are nearly alike, so evidence is counted in clips.
        evidence = (counts.minimum(assignment.clips[:, None, None]) - 1).clamp_min(0)
        variances = pooled.lerp(own, evidence / (evidence + POOLED_EXAMPLES))
        centre = self.gaussians.centre
        self.gaussians.assign(means + centre, variances.maximum(assignment.floor), centre)


class SemiContinuousEmissions(GenerativeEmissions):
    """Each state weighs the prototypes of one codebook that all models share."""

    def __init__(self, models: int, states: int, features: int, prototypes: int) -> None:
        super().__init__()
        self.codebook = GaussianMixture(prototypes, features)
        # No score depends on these, and DistributedDataParallel would wait for their gradient.
        self.codebook.weight_logits.requires_grad_(False)
        self.weight_logits = nn.Parameter(torch.zeros(models, states, prototypes))

    def state_weights(self) -> Tensor:
        return self.weight_logits.softmax(-1)

    def shared_weights(self) -> Tensor:
        return self.codebook.coefficients()

    def terms(self, features: Tensor, shared: Tensor, baseline: Tensor | None = None) -> Terms:
        densities, peak = relative_densities(self.codebook.powers(features), shared)
        return Terms(densities, peak if baseline is None else peak - baseline[..., None])

    def scores(self, terms: Terms, weights: Tensor) -> Tensor:
        scores = log_in_place(exact_product(terms.values, weights))
        return scores if terms.offset is None else scores.add_(terms.offset)

    @torch.no_grad()
    def prepare(self, frames: Tensor, floor: Tensor, generator: torch.Generator) -> None:
        self.codebook.fit(frames, floor, generator)
        self.weight_logits.zero_()

    @torch.no_grad()
    def update(self, assignment: Assignment) -> None:
        weights = self.state_weights()
        # A state hands its share of a frame on to the prototypes, as each adds to its density.
        densities = map(exact_product, assignment.terms, weights)
        sums = assignment._replace(shares=[*map(torch.div, assignment.shares, densities)]).sums()
        self.weight_logits.copy_((weights * sums + FRAMES_A_CODEBOOK / weights.shape[-1]).log())
