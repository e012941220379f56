"""PCA, LDA, least squares and the best threshold. The functions take any leading axes."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from torchspot.ops.shortcuts import inner_products

NEGLIGIBLE = 1e-8
"""A direction with less variance than this, among standardised features, holds only rounding."""

ROUNDING = 1e-12
"""A variance or a spread below this share of its scale is none."""

RIDGE = 1e-10
"""The share of a Gram matrix's trace that keeps its Cholesky factor finite."""

LEAST_SINGULAR = 1e-7
"""Least squares ignores directions that are shorter than this share of the longest."""

ABSENT_CLASS = 1e-3
"""The samples that a class with none counts as."""

TINY = 1e-300


def principal_axes(gram: Tensor) -> Tensor:
    """Turn centred samples' inner products `(..., n, n)` into PCA's axes, largest variance first.

    An axis is a column of weights on the samples, and is zero where they have no such direction.
    """
    variances, vectors = torch.linalg.eigh(gram)
    real = variances > ROUNDING * variances[..., -1:].abs()
    return (vectors * torch.where(real, variances.rsqrt(), 0)[..., None, :]).flip(-1)


def span_coordinates(gram: Tensor) -> Tensor:
    """Project n samples on the span of the first m, centred, from inner products `(..., n, m)`.

    This is a PCA that keeps all components, up to a rotation, which LDA does not see. A Cholesky
    factor finds it several times faster than eigenvectors do.
    """
    count = gram.shape[-1]
    gram = gram - gram.mean(-1, keepdim=True)
    gram = (gram - gram[..., :count, :].mean(-2, keepdim=True))[..., :-1]
    own = gram[..., : count - 1, :].clone()
    ridge = RIDGE * own.diagonal(0, -2, -1).sum(-1, keepdim=True) + TINY
    return torch.linalg.solve_triangular(_factor(own, ridge), gram, upper=True, left=False)


def discriminant(
    samples: Tensor, classes: Tensor, count: int = 2, ridge: float = 0
) -> tuple[Tensor, Tensor]:
    """Fit LDA to `(..., n, features)`, which lie near the origin, and `(n,)`.

    Returns weights `(..., features, count)` and biases `(..., 1, count)`, which give each class's
    log probability up to a shared term. A `ridge` adds that share of the total variance within the
    classes to every direction.
    """
    members = one_hot(classes.long(), count).T.to(samples)
    sizes = members.sum(1)
    means, shares = (members / sizes.clamp_min(1)[:, None] @ samples).mT, sizes / len(classes)
    covariance = inner_products(samples.mT).div_(len(classes))
    rounding = ROUNDING * covariance.diagonal(0, -2, -1)
    variances = covariance.sub_(means * shares @ means.mT).diagonal(0, -2, -1)
    centre = (means * shares).sum(-1, keepdim=True)
    shifts = (means - centre) * sizes.sign()
    if ridge:
        total = variances.sum(-1, keepdim=True)
        weights = shifts.cholesky_solve(_factor(covariance, ridge * total), upper=True)
        weights = weights.where((total > rounding.sum(-1, keepdim=True))[..., None], 0)
    else:
        # Standardising makes the rank independent of the features' units.
        scale = variances.rsqrt().where(variances > rounding, 0)[..., None]
        inverse = torch.linalg.pinv(scale * covariance * scale.mT, atol=NEGLIGIBLE, hermitian=True)
        weights = scale * (inverse @ (scale * shifts))
    priors = (sizes.clamp_min(ABSENT_CLASS) / len(classes)).log()
    return weights, priors - ((centre + shifts / 2) * weights).sum(-2, keepdim=True)


def _factor(symmetric: Tensor, ridge: Tensor) -> Tensor:
    """Add a ridge in place, and return the upper Cholesky factor, which is the quicker."""
    symmetric.diagonal(0, -2, -1).add_(ridge)
    return torch.linalg.cholesky_ex(symmetric.mT, upper=True)[0]  # LAPACK reads columns.


def least_squares(samples: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Fit `(..., n, outputs)` to `(..., n, features)`, with the least weights that do it best."""
    centre, level = samples.mean(-2, keepdim=True), targets.mean(-2, keepdim=True)
    weights = torch.linalg.pinv(samples - centre, rtol=LEAST_SINGULAR) @ (targets - level)
    return weights, level - centre @ weights


def best_split(scores: Tensor, positive: Tensor) -> Tensor:
    """Return the threshold `(...)` on `(..., n)` with the best total rate, exactly, by sorting.

    >>> best_split(torch.tensor([4.0, 1, 2, 5]), torch.tensor([True, False, False, True]))
    tensor(3.)
    """
    ordered, order = scores.sort()
    gains = (1 - 2 * positive.long()).expand_as(scores).gather(-1, order)
    edges = torch.cat([ordered[..., :1] - 1, ordered, ordered[..., -1:] + 1], -1)
    totals = pad(gains.cumsum(-1), (1, 0)).masked_fill_(edges.diff() == 0, -scores.shape[-1] - 1)
    best = totals.argmax(-1, keepdim=True)
    return edges.gather(-1, torch.cat([best, best + 1], -1)).mean(-1)


def class_rates(decisions: Tensor, positive: Tensor) -> Tensor:
    """Return the shares `(..., 2)` of positives and of negatives that `(..., n)` gets right."""
    sides = torch.stack([positive, ~positive], -1)
    right = (decisions == positive)[..., None] & sides
    return right.sum(-2).double() / sides.sum(-2).clamp_min(1)


class Projection(nn.Module):
    """An affine map from `(..., features)` to `(..., outputs)`, held in float64."""

    weight: Tensor
    bias: Tensor

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(features, outputs, dtype=torch.float64))
        self.register_buffer("bias", torch.zeros(1, outputs, dtype=torch.float64))

    def forward(self, samples: Tensor) -> Tensor:
        return samples.to(self.weight.dtype) @ self.weight + self.bias[0]

    def assign(self, weight: Tensor, bias: Tensor) -> Self:
        """Take these values, on their device."""
        self.to(weight.device).load_state_dict({"weight": weight, "bias": bias})
        return self


class PCA(Projection):
    """Keeps the `outputs` directions of most variance. Any that the samples lack give zero.

    >>> PCA(100, 4).fit(torch.randn(5, 100))(torch.randn(3, 100)).shape
    torch.Size([3, 4])
    """

    def fit(self, samples: Tensor) -> Self:
        """Learn from `(n, features)`, through the smaller of the two Gram matrices."""
        centre = samples.double().mean(0, keepdim=True)
        centred = samples - centre
        if len(centred) < centred.shape[1]:
            axes = centred.T @ principal_axes(centred @ centred.T)
        else:
            axes = nn.functional.normalize(principal_axes(centred.T @ centred), dim=0, eps=TINY)
        axes = pad(axes, (0, self.weight.shape[1] - axes.shape[1]))
        return self.assign(axes, -centre @ axes)


class LDA(Projection):
    """Scores each of `outputs` classes. A softmax of the scores gives their probabilities.

    >>> LDA(1, 2).fit(torch.tensor([[0.0], [1], [4], [5]]), torch.tensor([0, 0, 1, 1]))(
    ...     torch.tensor([[2.0], [3]])).argmax(1)
    tensor([0, 1])
    """

    def fit(self, samples: Tensor, classes: Tensor, ridge: float = 0) -> Self:
        """Learn from `(n, features)` and their class numbers `(n,)`, as `discriminant` does."""
        centre = samples.double().mean(0, keepdim=True)
        weight, bias = discriminant(samples - centre, classes, self.weight.shape[1], ridge)
        return self.assign(weight, bias - centre @ weight)


class Fusion(Projection):
    """Joins the scores of any number of scales by linear least squares."""

    def fit(self, scores: Tensor, targets: Tensor) -> Self:
        """Learn from `(n, scales)` and `(n, outputs)`, such as 1 for a hit and -1 for none."""
        return self.assign(*least_squares(scores.double(), targets.double()))
