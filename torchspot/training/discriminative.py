"""Training networks as emissions, on spliced and augmented streams."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from torchspot.hmm.bank import HMMBank
from torchspot.hmm.neural import PHASES, NeuralEmissions
from torchspot.hmm.training import MOST_STATES
from torchspot.networks.training import fast_precision, optimise, seeded
from torchspot.ops.devices import upload
from torchspot.ops.ragged import within
from torchspot.ops.random import dropout_mask, normal
from torchspot.ops.statistics import usable_variance
from torchspot.pipeline.pooling import CLAMP
from torchspot.progress import Progress
from torchspot.training.examples import Examples
from torchspot.training.segments import Segment
from torchspot.training.splicing import BACKGROUND, Splicer

CROP = 192
"""The rows of a training stream."""

STREAMS = 12
"""The streams that each network sees at once."""

DROPOUT = 0.1

SCARCE_STEPS = 300
"""With scarce examples, networks have a third tap, train this long, and are all kept."""

LEAST_STEPS, STEPS_AN_EXAMPLE, MOST_STEPS = 150, 0.9, 700

WINDOW_STEPS = 300
"""The least for windows, since each example is to be learnt at every place and size."""

ADAM_STEPS = 3.5
"""A user's own module takes so many times as many steps, since Muon does not train it."""


class Batch(NamedTuple):
    """Features on the device, and their targets on the host, where reading them costs no wait."""

    features: Tensor  # (streams, rows, features)
    models: Tensor  # (streams, rows), as in `Spliced`, with rows in place of steps
    progress: Tensor
    elapsed: Tensor

    def uploaded(self) -> list[Tensor]:
        return [upload(tensor, self.features.device) for tensor in self]


def fit_neural(
    examples: Examples, progress: Progress, alone: bool = False
) -> tuple[HMMBank, list[HMMBank]]:
    """Return a bank and, if folds can be held out, one that never saw each.

    The folds' networks teach the one, which sees all of the data. It comes out as good as their
    ensemble at the cost of a single member, unless examples are scarce. `alone`, it has no
    teachers.
    """
    folds, settings = examples.folds, examples.settings
    held_out = examples.can_hold_out and not alone
    teachers = len(folds.segments) if held_out else 0 if alone else settings.folds
    shares = [folds.own(fold) for fold in range(teachers)] if held_out else [examples.segments]
    splicers = [examples.splicer(segments, examples.are_hurried) for segments in shares]
    each = max(1, round(STREAMS / (teachers - 1))) if held_out else STREAMS
    seen = [
        [row for row in range(each * len(splicers)) if not held_out or row // each != member]
        for member in range(teachers)
    ]
    # The pupil sits beside each teacher in turn.
    seats = seen or [[*range(each)]]
    turns = cycle([torch.tensor([*seen, own], device=examples.device).T for own in seats])

    states, size, window = chain_states(examples), examples.pooling.size, examples.pooling.window
    ahead, taps = look_ahead(examples), 3 if examples.are_scarce else 2
    with seeded(settings.seed):
        emissions = NeuralEmissions(states, size, ahead, teachers + 1, window=window, taps=taps)
    network = emissions.to(examples.device).network
    random = np.random.default_rng(settings.seed)
    generator = torch.Generator().manual_seed(settings.seed)

    def loss() -> Tensor:
        batch, rows = draw(examples, splicers, each, random, generator), next(turns)
        fixed = batch._replace(features=batch.features[..., : len(examples.pooling.mean)])
        vary(fixed.features, examples.scarcity, generator)
        add_nonsense(fixed, random, generator)
        features, *targets = (tensor[rows].transpose(1, 2) for tensor in batch.uploaded())
        shape = (len(network.layers), len(rows), network.members * network.width)
        with fast_precision(examples.device):
            outputs, _ = network(
                features, dropout=dropout_mask(shape, DROPOUT, generator, features)
            )
        models, done, elapsed = targets
        taught = _consensus(outputs, rows, len(batch.features)) if teachers else None
        return emissions.loss(outputs, models, done, elapsed, taught)

    optimise(network, loss, _training_steps(examples), hidden=network.hidden, progress=progress)
    kept = emissions if examples.are_scarce else emissions.member(teachers)
    *unseen, final = banks = [
        HMMBank(examples.labels, states, size, own).to(examples.device)
        for own in (*map(emissions.member, range(teachers)), kept)
    ]
    for bank in banks:
        _fit_durations(examples, bank)
    return final, unseen * held_out


@torch.no_grad()
def _consensus(outputs: Tensor, rows: Tensor, streams: int) -> Tensor:
    """Return the teachers' mean outputs on the pupil's streams. `rows` says who saw which."""
    taught = outputs[:, :, :-1].transpose(1, 2).flatten(0, 1).float()
    totals = taught.new_zeros(streams, *taught.shape[1:])
    totals.index_add_(0, rows[:, :-1].flatten(), taught)
    return totals[rows[:, -1]] * (streams / len(taught))


def fit_custom(
    examples: Examples, bank: HMMBank, segments: Sequence[Segment], progress: Progress
) -> None:
    """Train a user's emissions to tell each state, by its share of a gesture, from the rest."""
    splicers, seed = [examples.splicer(segments)], examples.settings.seed
    random, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    most = max(bank.states)
    unused = ~within(bank.state_counts, most)
    _fit_durations(examples, bank)
    everything = torch.cat([examples.features(segment) for segment in segments])
    units = everything.mean(0), usable_variance(everything).sqrt()

    def loss() -> Tensor:
        # `vary` would drown emissions that see too few frames to average its noise away.
        batch = draw(examples, splicers, STREAMS, random, generator)
        add_nonsense(batch, random, generator, *units)
        features, models, done, _ = batch.uploaded()
        odds = bank.log_likelihoods(features).masked_fill(unused, -torch.inf).flatten(2)
        cells = 1 + models * most + (done * bank.state_counts[models]).long()
        targets = cells.masked_fill(models == BACKGROUND, 0)
        return cross_entropy(pad(odds, (1, 0)).flatten(0, 1), targets.flatten())

    with seeded(seed):
        optimise(bank.emissions, loss, _training_steps(examples, ADAM_STEPS), progress=progress)


def _training_steps(examples: Examples, factor: float = 1) -> int:
    usual = min(LEAST_STEPS + STEPS_AN_EXAMPLE * sum(examples.counts.values()), MOST_STEPS)
    usual = max(usual, WINDOW_STEPS) if examples.frontend.is_sampled else usual
    usual = max(usual, SCARCE_STEPS) if examples.are_scarce else usual
    # A wider range of speeds is that much more to learn.
    return examples.settings.training_steps or round(factor * usual * examples.frontend.speed_range)


def look_ahead(examples: Examples) -> int:
    """A seventh of a gesture shows that it is over, and leaves time to act on it."""
    rows = max(2, round(examples.usual_length / examples.stride / 7))
    if (max_delay := examples.settings.max_delay) is None:
        return rows
    return min(rows, max(0, examples.delay_steps(max_delay)) // examples.stride // 2)


def chain_states(examples: Examples) -> list[int]:
    """With skips, a chain this long admits gestures twice as fast as the fast examples, hurried."""
    steps_a_state = examples.stride * examples.frontend.speed_range
    pairs = zip(examples.lengths.values(), examples.moving_shares.values(), strict=True)
    fast = (share * np.quantile(lengths, 0.1) / steps_a_state for lengths, share in pairs)
    return [
        examples.settings.states or int(np.clip(rows, min(PHASES, 2 * rows), MOST_STATES)) or 1
        for rows in fast
    ]


def _fit_durations(examples: Examples, bank: HMMBank) -> None:
    usual = [np.median(x) if len(x) else examples.usual_length for x in examples.lengths.values()]
    set_durations(bank, [steps / examples.stride for steps in usual])


@torch.no_grad()
def set_durations(bank: HMMBank, rows: Sequence[float]) -> None:
    """Set the transitions so that each model's path is expected to last so many rows."""
    pace = (torch.tensor(bank.states) / torch.tensor(rows)).clamp_max(0.9)
    moves = torch.stack([1 - pace, 0.85 * pace, 0.15 * pace], 1)
    bank.transition_logits.copy_(moves.log()[:, None])


def draw(
    examples: Examples,
    splicers: Sequence[Splicer],
    streams: int,
    random: np.random.Generator,
    generator: torch.Generator,
) -> Batch:
    stride = examples.stride
    every = stride if examples.frontend.is_sampled else 1
    drawn = [splicer.draw(streams, CROP * stride, random, every) for splicer in splicers]
    measurements = examples.frontend.augment(torch.cat([d.measurements for d in drawn]), generator)
    features = examples.pooling(examples.frontend, measurements, every=every)
    models, progress, elapsed = (
        torch.from_numpy(np.concatenate(arrays)[:, stride // 2 :: stride])
        for arrays in zip(*(d[1:] for d in drawn), strict=True)
    )
    return Batch(features, models, progress.float(), elapsed.float() / stride)


def add_nonsense(
    batch: Batch,
    random: np.random.Generator,
    generator: torch.Generator,
    mean: Tensor | float = 0.0,
    scale: Tensor | float = 1.0,
) -> None:
    """Nothing unlike the data is a gesture, so fill one stream with noise about any level."""
    features, models = batch.features, batch.models
    stream, start = random.integers(len(features)), int(random.integers(CROP // 2))
    start = 0 if random.random() < 0.5 or models[stream, start] != BACKGROUND else start
    noise = normal(
        features[stream, start:].shape, np.exp(random.uniform(-4, 1.5)), generator, features
    )
    level = normal(noise.shape[1:], random.uniform(0, 4), generator, features)
    level *= dropout_mask(level.shape, random.uniform(0, 0.7), generator, features) > 0
    features[stream, start:] = mean + scale * (level + noise).clamp(-CLAMP, CLAMP)
    models[stream, start:] = BACKGROUND


def vary(features: Tensor, scarcity: float, generator: torch.Generator) -> None:
    """Add offsets and noise and drop features: the more, the fewer examples a class has."""
    streams, rows, size = features.shape
    doubt = scarcity**0.25
    features += normal((streams, 1, size), 0.6 * doubt, generator, features)
    features *= dropout_mask((streams, 1, size), 0.05 + 0.3 * doubt, generator, features)
    levels = upload(torch.rand(streams, 1, 1, generator=generator), features.device, features.dtype)
    features.addcmul_(levels, normal((1, rows, size), 0.2 + 1.5 * doubt, generator, features))
