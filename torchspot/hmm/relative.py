"""Semi-continuous emissions relative to their codebook, which then stands for the background."""

import math

import torch
from torch import Tensor

from torchspot.hmm.emissions import FRAMES_A_CODEBOOK, Assignment, SemiContinuousEmissions, Terms
from torchspot.hmm.gaussians import GaussianMixture, exact_product, relative_densities
from torchspot.ops.statistics import usable_variance

MOST_CORRELATED = 20
"""With more features, full covariances cost several times as much and gain nothing."""

FULL_FLOOR, DIAGONAL_FLOOR = 0.001, 0.1
"""Shares of each feature's variance. A diagonal prototype must be wide to cover a slanted cloud."""

PAUSE_PROTOTYPES = 0.15
"""The share that starts in the pauses. They hold most frames, but little to tell apart."""

UNKNOWN_SPREAD = 9.0
"""One prototype has this many times the overall variance, and takes frames unlike any other."""


class CorrelatedMixture(GaussianMixture):
    """A mixture with full covariances: each component is diagonal once its `shears` are applied."""

    shears: Tensor
    pairs: Tensor  # (2, pairs): each two features, and each with itself.
    pickers: Tensor  # (2, pairs, features): the same as matrices.

    def __init__(self, components: int, features: int) -> None:
        super().__init__(components, features)
        self.register_buffer("shears", torch.eye(features).repeat(components, 1, 1))
        self.register_buffer("pairs", torch.triu_indices(features, features), persistent=False)
        self.register_buffer("pickers", torch.eye(features)[self.pairs], persistent=False)

    def powers(self, features: Tensor, *more: Tensor) -> Tensor:
        """Return the centred features, the product of each pair of them, a one, and `more`."""
        centred = features.to(self.centre.dtype) - self.centre
        # Gathering by a matrix product is several times as fast as by indices.
        left, right = (exact_product(centred, picker) for picker in self.pickers)
        return torch.cat([centred, left * right, torch.ones_like(centred[..., :1]), *more], -1)

    def coefficients(self) -> Tensor:
        rows, columns = self.pairs
        means, scaled = self.means - self.centre, self.shears / self.log_variances.exp()[..., None]
        precisions = exact_product(self.shears.mT, scaled.mT)
        linear = (precisions * means[:, None]).sum(-1)
        constant = (linear * means + self.log_variances + math.log(2 * math.pi)).sum(-1, True)
        quadratic = precisions[:, rows, columns] * (1 + (rows != columns))
        return torch.cat([linear, -0.5 * quadratic, -0.5 * constant], -1)

    @torch.no_grad()
    def assign(self, means: Tensor, variances: Tensor, centre: Tensor) -> None:
        """Set the parameters, with `variances` as `(components, features, features)`."""
        factors = torch.linalg.cholesky(variances)
        deviations = factors.diagonal(0, 1, 2)
        super().assign(means, deviations.square(), centre)
        self.shears.copy_((factors / deviations[:, None]).inverse())

    def spreads(self, means: Tensor, seconds: Tensor) -> Tensor:
        rows, columns = self.pairs
        products = seconds.new_empty(len(means), *self.shears.shape[1:])
        products[:, rows, columns] = products[:, columns, rows] = seconds
        return products.double() - means[:, None].double() * means[..., None]

    def floored(self, spreads: Tensor, floor: Tensor) -> Tensor:
        return spreads + floor.diag()


class RelativeEmissions(SemiContinuousEmissions):
    """Scores a state's weighted sum of the prototypes against the codebook's own.

    So a state weighs the prototypes' posteriors, and what is common everywhere counts for nothing.
    The codebook describes whole streams, and `fit_codebook` therefore comes before training.
    """

    def __init__(self, models: int, states: int, features: int, prototypes: int) -> None:
        super().__init__(models, states, features, prototypes)
        if features <= MOST_CORRELATED:
            self.codebook = CorrelatedMixture(prototypes, features)
        self.codebook.requires_grad_(False)

    @torch.no_grad()
    def fit_codebook(
        self, gestures: Tensor, pauses: Tensor, share: float | None, generator: torch.Generator
    ) -> None:
        """Fit to frames `(frames, features)`. The least variance is a `share` of the gestures'."""
        codebook, count = self.codebook, len(self.codebook.means)
        usual = FULL_FLOOR if isinstance(codebook, CorrelatedMixture) else DIAGONAL_FLOOR
        variance, frames = usable_variance(gestures), torch.cat([gestures, pauses])
        resting = min(len(pauses), round(PAUSE_PROTOTYPES * count))
        seeds = [_drawn(gestures, count - resting, generator), _drawn(pauses, resting, generator)]
        codebook.fit(frames, (share or usual) * variance, generator, seeds=torch.cat(seeds))
        codebook.means[0], codebook.weight_logits[0] = codebook.centre, 0
        codebook.log_variances[0] = (UNKNOWN_SPREAD * variance).log()
        if isinstance(codebook, CorrelatedMixture):
            codebook.shears[0] = torch.ones_like(variance).diag()

    def prepare(self, frames: Tensor, floor: Tensor, generator: torch.Generator) -> None:
        """Keep the codebook."""

    def state_weights(self) -> Tensor:
        return (self.weight_logits.log_softmax(-1) - self._priors()).exp()

    @torch.no_grad()
    def update(self, assignment: Assignment) -> None:
        # A state's weights are its frames' mean posteriors. Fitting them by likelihood would
        # settle on the few prototypes that these very examples lie in.
        sums = assignment.sums()
        self.weight_logits.copy_((sums + FRAMES_A_CODEBOOK * self._priors().exp()).log())

    def shared_weights(self) -> Tensor:
        return self.codebook.weighted()

    def terms(self, features: Tensor, shared: Tensor, baseline: Tensor | None = None) -> Terms:
        densities, _ = relative_densities(self.codebook.powers(features), shared)
        total = densities.sum(-1, keepdim=True)
        posteriors = densities / total if densities.requires_grad else densities.div_(total)
        return Terms(posteriors, None if baseline is None else -baseline[..., None])

    def _priors(self) -> Tensor:
        return self.codebook.weight_logits.log_softmax(0)


def _drawn(frames: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Return so many frames, none of them twice unless there are too few."""
    order = torch.randperm(len(frames), generator=generator)
    return frames[order[torch.arange(count) % max(1, len(frames))].to(frames.device)]
