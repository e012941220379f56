"""Training the networks, on pieces of the tape that are cut and varied at random."""

import copy
import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from torchspot.hits.network import LAYERS, RECEPTIVE_FIELD, RINGS, STEPS_A_SECOND, NetworkScorer
from torchspot.hits.scorer import encode_in_blocks
from torchspot.hits.settings import HitSettings
from torchspot.hits.tape import NO_HIT, Tape
from torchspot.networks.training import fast_precision, optimise, seeded
from torchspot.ops.devices import upload
from torchspot.ops.random import dropout_mask, normal
from torchspot.ops.statistics import usable_variance
from torchspot.progress import Progress

ROWS, STEPS = 4, 512
"""Each network sees this many rows of steps at once."""

LONGEST_PIECE = 256
PIECES = 16
"""A row has up to this many pieces."""

BLUR_S = 0.12
"""The spread of the target around a hit."""

WARP, GAIN, SHIFT, NOISE = 0.12, 0.08, 0.08, 0.3
"""How far a piece varies: its speed and size as logs, its place and features in spreads."""

DROPOUT, ALONE = 0.05, 0.03
"""The shares of channels that are dropped, and of pieces whose opponent is."""


def fit_network(
    tape: Tape, settings: HitSettings, ahead: int, progress: Progress
) -> tuple[NetworkScorer, list[NetworkScorer]]:
    """Return an ensemble that looks up to `ahead` ticks on, and its members. Each omits a fold."""
    stride = max(1, round(tape.fps / STEPS_A_SECOND))
    sizes = len(tape.labels), tape.fold_count, stride, min(ahead // stride, RECEPTIVE_FIELD // 2)
    coarse, fine = "coarse" in (settings.scales or ["coarse"]), tape.images.shape[1] > 0
    with seeded(settings.seed):
        scorer = NetworkScorer(*sizes, coarse, fine).to(tape.paths.device)
    batches = Batches(tape, scorer, _standardise(scorer, tape), settings.seed)
    hits = int((tape.hits != NO_HIT).sum())
    steps = settings.training_steps or min(600 + hits // 2, 2400)
    optimise(scorer.network, batches.loss, steps, progress=progress)
    members = [copy.deepcopy(scorer) for _ in range(tape.fold_count)]
    for fold, member in enumerate(members):
        member.network = scorer.network.member(fold)
    return scorer, members


def _standardise(scorer: NetworkScorer, tape: Tape) -> Tensor:
    """Fit the scorer's units to the tape, and return the tape in them."""
    known = tape.paths[:, 0].isfinite()
    codes = encode_in_blocks(scorer, tape.images)
    values = torch.cat([tape.paths[:, :2], codes], 1)[known]
    scorer.centre, variance = values.mean(0), usable_variance(values)
    # The two parts of a position or of a harmonic share a unit, which keeps angles as they are.
    for pair in (variance[:2], variance[2 + RINGS :]):
        pair.copy_(pair.view(2, len(pair) // 2).mean(0).repeat(2))
    scorer.centre[2 + RINGS :], scorer.spread = 0, variance.sqrt()
    values = scorer.standardised(tape.paths, codes)
    scorer.pace = values[:, :2].diff(dim=0).norm(dim=1).nanmedian().nan_to_num().clamp_min(1e-3)
    return values


class Batches:
    """Draws batches. A row holds pieces of the tape, with nothing but absence between them.

    A network can see where a stream begins and ends. Both ends of a piece are drawn evenly from its
    lane, so they say nothing of where the hits are, however the recordings were trimmed.
    """

    def __init__(self, tape: Tape, scorer: NetworkScorer, values: Tensor, seed: int) -> None:
        self._tape, self._scorer, self._values = tape, scorer, values
        self._generator = torch.Generator().manual_seed(seed)
        lengths = tape.lanes.bincount()
        self._lasts = lengths.cumsum(0) - 1
        self._firsts = self._lasts - lengths + 1
        self._members = torch.arange(tape.fold_count, device=values.device)[:, None]
        taught = tape.counted & (tape.folds != self._members) & values[:, 0].isfinite()
        self._choices, self._counts = (~taught).byte().argsort(stable=True), taught.sum(1)[:, None]

        self._hits = (tape.hits != NO_HIT).nonzero()[:, 0]
        ticks = torch.arange(len(values), device=values.device)
        nearest = self._hits[torch.bucketize(2 * ticks, self._hits[1:] + self._hits[:-1])]
        bump = (-(((ticks - nearest) / (BLUR_S * tape.fps)) ** 2) / 2).exp()
        self._targets = bump * (tape.lanes[nearest] == tape.lanes)
        self._labels = tape.hits[nearest]

    def loss(self) -> Tensor:
        """Return the members' loss on a new batch."""
        tape, scorer = self._tape, self._scorer
        places, inside, pieces = self._places()
        ticks = places.long().clamp(0, len(self._values) - 2)
        between = (places - ticks).float().clamp(0, 1)[..., None]
        values = self._values[ticks].lerp(self._values[ticks + 1], between)
        values = values.masked_fill_(~inside[..., None], math.nan)
        features, mirrored = self._varied(values, pieces)

        shape = LAYERS, ROWS, tape.fold_count * scorer.network.width
        dropout = dropout_mask(shape, DROPOUT, self._generator, features)
        with fast_precision(features.device):
            outputs = scorer.network(features.transpose(1, 2), dropout=dropout)[0]
        outputs = outputs.transpose(1, 2)[:, :, scorer.ahead :].float()

        judged = ..., slice(scorer.stride, places.shape[-1] - scorer.after, scorer.stride)
        ticks = ticks[judged] + (between[..., 0][judged] > 0.5)
        weights = inside[judged] & tape.counted[ticks] & (tape.folds[ticks] != self._members)
        targets = self._targets[ticks]
        losses = binary_cross_entropy_with_logits(outputs[..., 0], targets, reduction="none")
        if len(tape.labels) > 1:  # A mirror may turn one label into another.
            naming = cross_entropy(
                outputs[..., 1:].movedim(-1, 1), self._labels[ticks], reduction="none"
            )
            losses = losses + naming * targets * ~mirrored[..., : targets.shape[-1]]
        return (losses * weights).sum() / weights.sum().clamp_min(1)

    def _uniform(self, *shape: int) -> Tensor:
        """Draw `(rows, members, pieces, *shape)`."""
        shape = ROWS, len(self._members), PIECES, *shape
        draws = torch.rand(shape, generator=self._generator)
        return upload(draws, self._values.device, torch.float64)

    def _places(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return each tick's place on the tape, whether it has one, and the number of its piece."""
        stride, ahead = self._scorer.stride, self._scorer.ahead
        one_end = self._choices[self._members, (self._uniform() * self._counts).long()]
        lanes = self._tape.lanes[one_end]
        low = (one_end - LONGEST_PIECE * stride).maximum(self._firsts[lanes])
        high = (one_end + LONGEST_PIECE * stride).minimum(self._lasts[lanes])
        other_end = low + self._uniform() * (high - low)
        speeds = (WARP * (2 * self._uniform() - 1)).exp()
        lengths = (other_end - one_end).abs() / speeds
        spans = lengths + (max(ahead, RECEPTIVE_FIELD - ahead) + 1) * stride
        stops = spans.cumsum(-1) + stride + 1

        ticks = torch.arange(STEPS * stride + 1, dtype=stops.dtype, device=stops.device)
        ticks = ticks.expand(*stops.shape[:2], -1)
        pieces = torch.searchsorted(stops, ticks.contiguous()).clamp_max(PIECES - 1)
        starts, origins, lengths, speeds = (
            values.gather(-1, pieces)
            for values in (stops - spans, other_end.minimum(one_end), lengths, speeds)
        )
        elapsed = ticks - starts
        return origins + elapsed * speeds, (elapsed >= 0) & (elapsed <= lengths), pieces

    def _varied(self, values: Tensor, pieces: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of pieces as other cameras and trackers might give them."""
        scorer, generator = self._scorer, self._generator

        def each(draws: Tensor, pieces: Tensor = pieces) -> Tensor:
            return draws.to(values).gather(2, pieces[..., None].expand(-1, -1, -1, draws.shape[-1]))

        mirror = self._uniform(1) < 0.5
        gains = (GAIN * (2 * self._uniform(2) - 1)).exp()
        gains[..., :1] *= 1 - 2 * mirror
        shifts = SHIFT * (2 * self._uniform(2) - 1)
        shifts = shifts.repeat(1, 1, 1, 2)
        shifts[..., 2:].masked_fill_(self._uniform(1) < ALONE, math.nan)
        values[..., :4] = values[..., :4] * each(gains.repeat(1, 1, 1, 2)) + each(shifts)
        features = scorer.features(values, scorer.stride)
        steps = pieces[..., scorer.stride :: scorer.stride]
        noise = normal(features.shape[2:], NOISE, generator, features)
        seen = features[..., :1]
        features[..., 2:] += noise[:, 2:] * each(self._uniform(1), steps) * seen
        # The network is told of a mirror, so it need not assume that the play is symmetric.
        mirrored = each(mirror, steps) * seen
        return torch.cat([features, mirrored], -1), mirrored[..., 0] > 0
