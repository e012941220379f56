"""Generative emissions: how likely each state makes a feature vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchspot.hmm.gaussians import (
    GaussianMixture,
    Gaussians,
    exact_product,
    log_in_place,
    relative_densities,
)

POOLED_EXAMPLES = 6.0
"""The variance pooled over all states counts as this many examples in each state's own."""


class Assignment(NamedTuple):
    """Training frames and the states that explain them."""

    frames: Tensor  # (frames, features)
    cells: Tensor  # (frames,): model * states + state
    examples: Tensor  # (models,): the clips of each model
    floor: Tensor  # (features,): the least variance


class Weights(NamedTuple):
    states: Tensor  # (states, models, terms)
    shared: Tensor | None


class GenerativeEmissions(nn.Module):
    """Emissions that Viterbi training re-estimates in closed form.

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
    def update(self, assignment: Assignment) -> None:
        frames, cells, examples, floor = assignment
        shape = self.gaussians.means.shape
        centre = frames.mean(0)
        counts = _sums(torch.ones_like(frames[:, :1]), cells, shape)
        means = _sums(frames - centre, cells, shape) / counts.clamp_min(1) + centre
        errors = (frames - means.flatten(0, 1)[cells]).square()
        own = _sums(errors, cells, shape) / counts.clamp_min(1)
        # Frames of one clip are nearly alike, so evidence is counted in clips.
        evidence = (counts.minimum(examples[:, None, None]) - 1).clamp_min(0)
        variances = errors.mean(0).lerp(own, evidence / (evidence + POOLED_EXAMPLES))
        self.gaussians.assign(means, variances.maximum(floor), centre)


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
        powers = self.codebook.powers(assignment.frames)
        densities, _ = relative_densities(powers, self._shared())
        shares = densities * self.state_weights().flatten(0, 1)[assignment.cells]
        shares /= shares.sum(-1, keepdim=True)
        counts = _sums(shares, assignment.cells, self.weight_logits.shape)
        # A tenth of a frame, spread over the codebook, keeps every prototype possible.
        self.weight_logits.copy_((counts + 0.1 / counts.shape[-1]).log())


def _sums(values: Tensor, cells: Tensor, shape: torch.Size) -> Tensor:
    sums = values.new_zeros(shape[0] * shape[1], values.shape[1]).index_add_(0, cells, values)
    return sums.unflatten(0, shape[:2])
