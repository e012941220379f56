"""Diagonal Gaussians and their mixtures, evaluated as one matrix product."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchspot.ops.shortcuts import product

LEAST_EXPONENT = -60.0
"""Exponents are clamped here, since denormal numbers slow all that follows."""

FIRST_MEANS = 0.2
"""Untrained means lie this near zero, and differ so that gradients can part them."""

LEAST_COUNT = 1e-6
"""A Gaussian that explains less of a frame than this moves towards the centre."""

SAMPLED_FRAMES, FRAMES_A_COMPONENT = 20_000, 50
"""A mixture is fitted to the larger of these samples."""


class Gaussians(nn.Module):
    """An array of diagonal Gaussians with `means` and `log_variances` of `(*shape, features)`."""

    centre: Tensor

    def __init__(self, *shape: int, features: int) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.empty(*shape, features).uniform_(-FIRST_MEANS, FIRST_MEANS))
        self.log_variances = nn.Parameter(torch.zeros(*shape, features))
        # Expanding the square loses all digits far from the origin, so the origin is moved here.
        self.register_buffer("centre", torch.zeros(features))

    def powers(self, features: Tensor, *more: Tensor) -> Tensor:
        """Return `(..., 2 * features + 1)`, in which every log-density is linear, and `more`."""
        centred = features.to(self.centre.dtype) - self.centre
        return torch.cat([centred, centred.square(), torch.ones_like(centred[..., :1]), *more], -1)

    def coefficients(self) -> Tensor:
        """Return `(*shape, 2 * features + 1)`, the weights of `powers` in each log-density."""
        means, precisions = self.means - self.centre, (-self.log_variances).exp()
        constant = means.square() * precisions + self.log_variances + math.log(2 * math.pi)
        terms = [means * precisions, -0.5 * precisions, -0.5 * constant.sum(-1, keepdim=True)]
        return torch.cat(terms, -1)

    @torch.no_grad()
    def assign(self, means: Tensor, variances: Tensor, centre: Tensor) -> None:
        """Set the parameters."""
        self.means.copy_(means)
        self.log_variances.copy_(variances.log())
        self.centre.copy_(centre)


class GaussianMixture(Gaussians):
    """A mixture of diagonal Gaussians: the background model, and the semi-continuous codebook."""

    def __init__(self, components: int, features: int) -> None:
        super().__init__(components, features=features)
        self.weight_logits = nn.Parameter(torch.zeros(components))

    def weighted(self) -> Tensor:
        """Return `coefficients` that include each component's weight."""
        terms = self.coefficients()
        return terms + pad(self.weight_logits.log_softmax(0)[:, None], (terms.shape[1] - 1, 0))

    def forward(self, features: Tensor, weighted: Tensor | None = None) -> Tensor:
        """Return the mixture's log-density `(...)`. A stream keeps `weighted` for all chunks."""
        weighted = self.weighted() if weighted is None else weighted
        shares, peak = relative_densities(self.powers(features), weighted)
        return shares.sum(-1).log() + peak[..., 0]

    @torch.no_grad()
    def fit(
        self,
        frames: Tensor,
        floor: Tensor,
        generator: torch.Generator,
        iterations: int = 10,
        seeds: Tensor | None = None,
    ) -> None:
        """Fit to `(frames, features)` by EM. No variance falls below `floor`, `(features,)`.

        The means start at `seeds`, or else at frames that are drawn.
        """
        components, features = self.means.shape
        order = torch.randperm(len(frames), generator=generator).to(frames.device)
        frames = frames[order[: max(SAMPLED_FRAMES, FRAMES_A_COMPONENT * components)]]
        self.centre.copy_(centre := frames.mean(0))
        powers = self.powers(frames)
        overall = powers[:, :-1].mean(0, keepdim=True).tensor_split([features], 1)
        spread = self.floored(self.spreads(*overall), floor)
        if seeds is None:
            seeds = frames[torch.arange(components, device=frames.device) % len(frames)]
        self.assign(seeds, spread.expand(components, *spread.shape[1:]), centre)
        self.weight_logits.zero_()
        for _ in range(iterations):
            shares, _ = relative_densities(powers, self.weighted())
            sums = exact_product((shares / shares.sum(-1, keepdim=True)).T, powers.T)
            counts = sums[:, -1:]
            moments = (sums[:, :-1] / counts.clamp_min(LEAST_COUNT)).tensor_split([features], 1)
            # One imagined frame of the overall spread keeps a thinly used component wide.
            own, shape = self.spreads(*moments), (-1, *[1] * (spread.ndim - 1))
            variances = own + (spread - own) / (counts.view(shape) + 1)
            self.assign(moments[0] + centre, self.floored(variances, floor), centre)
            self.weight_logits.copy_((counts[:, 0] + 1).log())

    def spreads(self, means: Tensor, seconds: Tensor) -> Tensor:
        """Return each component's variances, from the means of its `powers` of either order."""
        return seconds - means.square()

    def floored(self, spreads: Tensor, floor: Tensor) -> Tensor:
        """Return variances that are at least `floor`."""
        return spreads.maximum(floor)


def relative_densities(powers: Tensor, coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """Return each frame's densities divided by its highest, and the logarithm of that one."""
    bits = exact_product(powers, coefficients / math.log(2))  # Powers of two are the quickest.
    peak = bits.detach().amax(-1, keepdim=True)
    return bits.sub_(peak).clamp_min_(LEAST_EXPONENT / math.log(2)).exp2_(), peak * math.log(2)


def exact_product(terms: Tensor, weights: Tensor) -> Tensor:
    """Return `terms @ weights.mT` at their own precision: under autocast they would not cancel."""
    if torch.is_autocast_enabled(terms.device.type):
        with torch.autocast(terms.device.type, enabled=False):
            return exact_product(terms, weights)
    return product(terms, weights)
