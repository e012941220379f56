"""Diagonal Gaussians and their mixtures, evaluated as one matrix product."""

import math

import torch
from torch import Tensor, nn

LEAST_EXPONENT = -60.0
"""Exponents are clamped here, since denormal numbers slow all that follows."""


class Gaussians(nn.Module):
    """An array of diagonal Gaussians with `means` and `log_variances` of `(*shape, features)`."""

    centre: Tensor

    def __init__(self, *shape: int, features: int) -> None:
        super().__init__()
        self.means = nn.Parameter(0.1 * torch.randn(*shape, features))
        self.log_variances = nn.Parameter(torch.zeros(*shape, features))
        # Expanding the square loses all digits far from the origin, so the origin is moved here.
        self.register_buffer("centre", torch.zeros(features))

    def powers(self, features: Tensor) -> Tensor:
        """Return `(..., 2 * features + 1)`, in which every log-density is linear."""
        centred = features.to(self.centre.dtype) - self.centre
        return torch.cat([centred, centred.square(), torch.ones_like(centred[..., :1])], -1)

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

    def log_densities(self, features: Tensor) -> Tensor:
        """Return each component's own log-density, `(..., components)`."""
        return exact_product(self.powers(features), self.coefficients().T)

    def forward(self, features: Tensor) -> Tensor:
        """Return the mixture's log-density `(...)`."""
        shares, peak = relative_exp(self._joint(features))
        return shares.sum(-1).log() + peak[..., 0]

    @torch.no_grad()
    def fit(
        self, frames: Tensor, floor: Tensor, generator: torch.Generator, iterations: int = 10
    ) -> None:
        """Fit to `(frames, features)` by EM. No variance falls below `floor`, `(features,)`."""
        components = len(self.means)
        order = torch.randperm(len(frames), generator=generator).to(frames.device)
        frames = frames[order[: max(20_000, 50 * components)]]
        centre = frames.mean(0)
        spread = frames.var(0, correction=0).maximum(floor)
        seeds = torch.arange(components, device=frames.device) % len(frames)
        self.assign(frames[seeds], spread.expand_as(self.means), centre)
        self.weight_logits.zero_()
        powers = self.powers(frames)
        for _ in range(iterations):
            shares, _ = relative_exp(self._joint(frames))
            sums = exact_product((shares / shares.sum(-1, keepdim=True)).T, powers)
            counts = sums[:, -1:]
            means, squares = (sums[:, :-1] / counts.clamp_min(1e-6)).chunk(2, -1)
            # One imagined frame of the overall spread keeps a thinly used component wide.
            variances = (counts * (squares - means.square()) + spread) / (counts + 1)
            self.assign(means + centre, variances.maximum(floor), centre)
            self.weight_logits.copy_((counts[:, 0] + 1).log())

    def _joint(self, features: Tensor) -> Tensor:
        return self.log_densities(features) + self.weight_logits.log_softmax(0)


def relative_exp(log_values: Tensor) -> tuple[Tensor, Tensor]:
    """Return `exp(log_values - peak)` and the peak along the last axis."""
    peak = log_values.detach().amax(-1, keepdim=True)
    return (log_values - peak).clamp_min_(LEAST_EXPONENT).exp_(), peak


def exact_product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply matrices at their own precision, since under autocast the terms would not cancel."""
    with torch.autocast(left.device.type, enabled=False):
        return left @ right
