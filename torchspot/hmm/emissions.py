"""Generative emissions: how likely each state makes a feature vector."""

from typing import NamedTuple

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

FRAMES_A_CODEBOOK = 0.1
"""Imagined frames, spread over the codebook, that keep every prototype possible in each state."""


class Assignment(NamedTuple):
    """Training clips, and how the states of each one's model share its frames."""

    clips: Tensor  # (clips, time, features), with finite padding
    models: Tensor  # (clips,)
    shares: Tensor  # (clips, time, states), zero in padding
    floor: Tensor  # (features,): the least variance

    def by_model(self, values: Tensor, models: int) -> Tensor:
        """Sum `(clips, ...)` into `(models, ...)`."""
        return values.new_zeros(models, *values.shape[1:]).index_add_(0, self.models, values)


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
        product = self._product(features, states.flatten(0, 1), shared, baseline)
        return product.unflatten(-1, states.shape[:2]).mT

    def weights(self) -> Weights:
        """Return all that follows from the parameters alone."""
        return Weights(self.state_weights().transpose(0, 1).contiguous(), self._shared())

    def of_models(self, features: Tensor, models: Tensor) -> Tensor:
        """Score each clip of `(batch, time, features)` by one model: `(batch, time, states)`."""
        return self._product(features, self.state_weights()[models], self._shared(), None)

    def _shared(self) -> Tensor | None:
        return None

    def state_weights(self) -> Tensor:
        """Return `(models, states, terms)`."""
        raise NotImplementedError

    def _product(
        self, features: Tensor, weights: Tensor, shared: Tensor | None, baseline: Tensor | None
    ) -> Tensor:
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

    def _product(
        self, features: Tensor, weights: Tensor, shared: Tensor | None, baseline: Tensor | None
    ) -> Tensor:
        if baseline is None:
            return exact_product(self.gaussians.powers(features), weights)
        # As one more term, it spares a pass over all the states' scores.
        terms = self.gaussians.powers(features, baseline[..., None])
        return exact_product(terms, pad(weights, (0, 1), value=-1))

    @torch.no_grad()
    def prepare(self, frames: Tensor, floor: Tensor, generator: torch.Generator) -> None:
        self.gaussians.centre.copy_(frames.mean(0))

    @torch.no_grad()
    def update(self, assignment: Assignment) -> None:
        clips, _, shares, floor = assignment
        models, _, features = self.gaussians.means.shape
        sums = exact_product(shares.mT, self.gaussians.powers(clips).mT)
        firsts, seconds, counts = assignment.by_model(sums, models).split(features, -1)
        means = firsts / counts.clamp_min(LEAST_COUNT)
        errors = (seconds - firsts * means).clamp_min(0)
        own, pooled = errors / counts.clamp_min(LEAST_COUNT), errors.sum((0, 1)) / counts.sum()
        # Frames of one clip are nearly alike, so evidence is counted in clips.
        examples = assignment.by_model(torch.ones_like(sums[:, :1, :1]), models)
        evidence = (counts.minimum(examples) - 1).clamp_min(0)
        variances = pooled.lerp(own, evidence / (evidence + POOLED_EXAMPLES))
        centre = self.gaussians.centre
        self.gaussians.assign(means + centre, variances.maximum(floor), centre)


class SemiContinuousEmissions(GenerativeEmissions):
    """Each state weighs the prototypes of one codebook that all models share."""

    def __init__(self, models: int, states: int, features: int, prototypes: int = 256) -> None:
        super().__init__()
        self.codebook = GaussianMixture(prototypes, features)
        # No score depends on these, and DistributedDataParallel would wait for their gradient.
        self.codebook.weight_logits.requires_grad_(False)
        self.weight_logits = nn.Parameter(torch.zeros(models, states, prototypes))

    def state_weights(self) -> Tensor:
        return self.weight_logits.softmax(-1)

    def _product(
        self, features: Tensor, weights: Tensor, shared: Tensor | None, baseline: Tensor | None
    ) -> Tensor:
        assert shared is not None
        densities, peak = relative_densities(self.codebook.powers(features), shared)
        offset = peak if baseline is None else peak - baseline[..., None]
        return log_in_place(exact_product(densities, weights)).add_(offset)

    def _shared(self) -> Tensor:
        return self.codebook.coefficients()

    @torch.no_grad()
    def prepare(self, frames: Tensor, floor: Tensor, generator: torch.Generator) -> None:
        self.codebook.fit(frames, floor, generator)
        self.weight_logits.zero_()

    @torch.no_grad()
    def update(self, assignment: Assignment) -> None:
        powers, weights = self.codebook.powers(assignment.clips), self.state_weights()
        densities, _ = relative_densities(powers, self._shared())
        # A state hands its share of a frame on to the prototypes, as each adds to its density.
        ratios = assignment.shares / exact_product(densities, weights[assignment.models])
        sums = assignment.by_model(exact_product(ratios.mT, densities.mT), len(weights))
        self.weight_logits.copy_((weights * sums + FRAMES_A_CODEBOOK / weights.shape[-1]).log())
