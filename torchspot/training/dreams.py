"""Made-up features that a model takes for its labels. They stand in for its first recordings."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from torchspot.hmm.bank import HMMBank
from torchspot.hmm.emissions import GaussianEmissions, SemiContinuousEmissions
from torchspot.hmm.neural import NeuralEmissions
from torchspot.networks.training import fast_precision
from torchspot.ops.devices import upload
from torchspot.ops.random import normal
from torchspot.pipeline.joint import JointDecoder
from torchspot.pipeline.pooling import CLAMP
from torchspot.training.discriminative import CROP, Batch
from torchspot.training.splicing import BACKGROUND, SPEED_SPREAD

DREAMS_A_LABEL, LEAST_DREAMS = 10, 60

ITERATIONS, STEP, MOMENTUM, NOISE = 30, 0.025, 0.5, 0.6
"""Of the search for a network's dreams. The step and the first noise are in standard deviations."""

WIDTHS = (3, 9, 27)
"""A dream is a sum of noises that are smooth over so many rows."""

SHRINKAGE = 0.3
"""The share of a dream's variance that ignores how real features vary together."""

DWELL, SAMPLE_NOISE = 5, 0.7
"""A sample stays about so many rows with a Gaussian, and strays by this share of its spread."""


def dreamt(
    loss: Callable[[Tensor], Tensor], start: Tensor, real: Tensor, generator: torch.Generator
) -> Tensor:
    """Move streams `(streams, rows, features)` from `start` until their `loss` is low.

    They move smoothly, and mostly as the `real` rows vary. A free search would find noise that
    fools a network, and that says nothing of real events.
    """
    real = (real - real.mean(0)).cpu().double()
    spreads, axes = torch.linalg.eigh(real.T @ real)
    spreads = (1 - SHRINKAGE) * spreads / spreads.mean().clamp_min(1e-12) + SHRINKAGE
    root = (axes * spreads.sqrt()).T.to(start)

    def streams(noise: Tensor) -> Tensor:
        waves = torch.stack([_smooth(noise, width) for width in WIDTHS]).mean(0)
        return (start + waves @ root).clamp(-CLAMP, CLAMP)

    noise, velocity = normal(start.shape, NOISE, generator, start), torch.zeros_like(start)
    for _ in range(ITERATIONS):
        with torch.enable_grad():
            features = streams(noise.requires_grad_())
            with fast_precision(start.device):
                (slope,) = torch.autograd.grad(loss(features), noise)
        slope /= slope.square().mean((1, 2), keepdim=True).sqrt().clamp_min(1e-30)
        noise = noise.detach() - STEP * velocity.lerp_(slope, 1 - MOMENTUM)
    return streams(noise)


def dreamt_intervals(
    emissions: NeuralEmissions, plan: Batch, real: Tensor, generator: torch.Generator
) -> Batch:
    """Move the features of a `plan` until a network sees the plan's events in them."""
    targets = [tensor[..., None] for tensor in plan.uploaded()[1:]]

    def loss(features: Tensor) -> Tensor:
        outputs = emissions.network(features[:, :, None])[0].mean(2, keepdim=True)
        return emissions.loss(outputs, *targets)

    return plan._replace(features=dreamt(loss, plan.features, real, generator))


def planned(decoder: JointDecoder, like: Tensor, random: np.random.Generator) -> Batch:
    """Lay out events of every label, with their usual lengths, over features that are all zero."""
    usual = np.exp([mean for mean, _ in decoder.log_lengths]).clip(2, CROP // 2)
    count = max(DREAMS_A_LABEL * len(usual), LEAST_DREAMS)
    pause: list[tuple[int, float, int]] = [(BACKGROUND, 0, 0)]
    rows = pause * 2
    for model in random.permutation(count) % len(usual):
        length = int(np.clip(usual[model] * np.exp(random.normal(0, SPEED_SPREAD)), 2, CROP // 2))
        rows += pause * int(2 + random.uniform(0, 1.2) * np.median(usual))
        if length > (left := -len(rows) % CROP):
            rows += pause * (left + CROP // 16)
        has_course = model not in decoder.lasting
        rows += [(model, has_course * (row + 0.5) / length, row) for row in range(length)]
    rows += pause * (-len(rows) % CROP)
    models, progress, elapsed = torch.tensor(rows, dtype=torch.float32).T.reshape(3, -1, CROP)
    return Batch(like.new_zeros(*models.shape, like.shape[-1]), models.long(), progress, elapsed)


def recast(batch: Batch, odds: Tensor, decoder: JointDecoder, generator: torch.Generator) -> Batch:
    """Give each event of a batch another label, drawn by `odds`, to plan dreams like it."""
    begins = batch.elapsed.diff(prepend=batch.elapsed[:, :1] + 1) < 0
    events = begins.flatten().cumsum(0).view_as(begins)
    drawn = torch.multinomial(odds.cpu(), int(events.max()) + 1, True, generator=generator)
    models = drawn[events].where(batch.models != BACKGROUND, BACKGROUND)
    # A state's rows have no progress, which its look-alike of a gesture needs.
    lengths = events.flatten().bincount()[events]
    progress = (batch.elapsed / lengths).clamp_max(0.999) * ~_lasts(models, decoder)
    return batch._replace(models=models, progress=progress)


def sampled(bank: HMMBank, decoder: JointDecoder, plan: Batch, generator: torch.Generator) -> Batch:
    """Draw each row of a `plan` from its state of a generative bank, or from the background."""
    emissions, background, shape = bank.emissions, bank.background, plan.models.shape
    assert background is not None
    moves = torch.rand(shape, generator=generator) < 1 / DWELL
    latest = (moves * torch.arange(shape[1])).cummax(1).values
    wandering = torch.rand(shape, generator=generator).gather(1, latest)
    places = plan.progress.where(~_lasts(plan.models, decoder), wandering)
    models, places, wandering = (
        upload(tensor, plan.features.device) for tensor in (plan.models, places, wandering)
    )
    means: Tensor
    if isinstance(emissions, GaussianEmissions):
        means, variances = emissions.gaussians.means, emissions.gaussians.log_variances.exp()
    else:
        assert isinstance(emissions, SemiContinuousEmissions)
        codebook, weights = emissions.codebook, emissions.state_weights()
        means = weights @ codebook.means
        squares = weights @ (codebook.means.square() + codebook.log_variances.exp())
        variances = (squares - means.square()).clamp_min(0)
    cells = models, (places * bank.state_counts[models]).long()
    components = torch.bucketize(wandering, background.weight_logits.softmax(0).cumsum(0)[:-1])
    rests = (models == BACKGROUND)[..., None]
    means = background.means[components].where(rests, means[cells])
    variances = background.log_variances[components].exp().where(rests, variances[cells])
    noise = _smooth(normal(means.shape, SAMPLE_NOISE, generator, means), DWELL)
    return plan._replace(features=(means + variances.sqrt() * noise).clamp(-CLAMP, CLAMP))


def _lasts(models: Tensor, decoder: JointDecoder) -> Tensor:
    return torch.isin(models, models.new_tensor(decoder.lasting))


def _smooth(noise: Tensor, width: int) -> Tensor:
    """Average white `(streams, rows, features)` over an odd number of rows, and keep its size."""
    return avg_pool1d(noise.mT, width, 1, width // 2).mT * width**0.5
