"""Training networks for instants, on pieces of a tape that are cut and varied at random."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from torchspot.networks.training import fast_precision, optimise
from torchspot.ops.devices import upload
from torchspot.ops.random import dropout_mask
from torchspot.progress import Progress
from torchspot.training.examples import Examples
from torchspot.training.tape import NO_INSTANT, Tape

STREAMS, INPUTS = 4, 512
"""Each network sees this many streams of so many inputs at once."""

LONGEST_PIECE = 256
PIECES = 16
"""A stream has up to this many pieces."""

WARP = 0.12
"""How far the logarithm of a piece's speed varies."""

DROPOUT = 0.05

LEAST_STEPS, INSTANTS_A_STEP, MOST_STEPS = 250, 6, 900


class Geometry(NamedTuple):
    """A network takes an input every `hop` steps, and judges the one `ahead` inputs back."""

    hop: int
    ahead: int
    pause: int  # The inputs between two pieces.
    blur: float  # The spread of the target around an instant, in steps.


def bell(distances: Tensor, blur: float) -> Tensor:
    """Return the chance of an instant that a network is taught, at some distances from one."""
    return (-((distances / blur) ** 2) / 2).exp()


def between(values: Tensor, places: Tensor) -> Tensor:
    """Interpolate `(steps, ...)` at fractional steps."""
    before = places.long()
    shares = (places - before).to(values.dtype)[..., *[None] * (values.ndim - 1)]
    return values[before].lerp(values[(before + 1).clamp_max(len(values) - 1)], shares)


def instant_losses(outputs: Tensor, chances: Tensor, names: Tensor) -> Tensor:
    """Compare `(..., 1 + labels)` with the chance of an instant, and with that of each label."""
    naming = -(names * outputs[..., 1:].log_softmax(-1)).sum(-1)
    moment = binary_cross_entropy_with_logits(outputs[..., 0], chances, reduction="none")
    return moment + chances * naming


def member_count(examples: Examples) -> int:
    """Return the size of an ensemble: one network for each fold."""
    return len(examples.folds.segments) if examples.can_hold_out else examples.settings.folds


class Pieces:
    """Teaches a scorer's ensemble of networks.

    A network can see where a stream begins and ends. Both ends of a piece are drawn evenly from its
    lane, so they say nothing of where the instants are, however the recordings were trimmed.
    """

    streams, least_steps = STREAMS, LEAST_STEPS

    def __init__(self, examples: Examples, scorer: Any, tape: Tape, geometry: Geometry) -> None:
        self.examples, self.scorer, self.tape, self.geometry = examples, scorer, tape, geometry
        self.generator = torch.Generator().manual_seed(examples.settings.seed)
        device, lengths = tape.values.device, tape.lanes.bincount()
        self._lasts = lengths.cumsum(0) - 1
        self._firsts = self._lasts - lengths + 1
        self._members = torch.arange(scorer.network.members, device=device)[:, None]
        self._taught = tape.counted & ((tape.folds != self._members) | (not examples.can_hold_out))

        instants = (tape.instants != NO_INSTANT).nonzero()[:, 0]
        places = torch.arange(len(tape.values), device=device)
        nearest = instants[torch.bucketize(2 * places, instants[1:] + instants[:-1])]
        distances = (places - nearest).abs().where(tape.lanes[nearest] == tape.lanes, torch.inf)
        self._targets = bell(distances, geometry.blur)
        self._labels = tape.instants[nearest]
        # However rare the instants, half of the pieces come from near one.
        usable = self._taught & tape.values[:, 0].isfinite()
        near = distances < LONGEST_PIECE * geometry.hop / 2
        rarity = (usable & near).sum(1, True).clamp_min(1) / (usable & ~near).sum(1, True)
        self._chances = (usable * torch.where(near, 1, rarity.clamp_max(1))).double().cumsum(1)

    def teach(self, progress: Progress) -> list[Any]:
        """Train for as long as suits the number of instants. Member k never sees fold k.

        Returns, for each fold that is held out, a scorer with only that member.
        """
        examples, scorer, tape = self.examples, self.scorer, self.tape
        folds = range(tape.fold_count if examples.can_hold_out else 0)
        usual = min(self.least_steps + sum(examples.counts.values()) // INSTANTS_A_STEP, MOST_STEPS)
        ensembles = [part for part in scorer.children() if hasattr(part, "member")]
        hidden = [layer for ensemble in ensembles for layer in ensemble.hidden]
        steps = examples.settings.training_steps or usual
        optimise(scorer, self.loss, steps, hidden=hidden, progress=progress)
        return [copy.deepcopy(scorer, {id(e): e.member(fold) for e in ensembles}) for fold in folds]

    def inputs(
        self, values: Tensor, places: Tensor, inside: Tensor, pieces: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Vary `(streams, members, steps, values)`, and make the network's inputs of them.

        Each step has its place on the tape, is `inside` a piece or not, and has a piece's number.
        The other two results say, for each input, whether its instants and their labels hold.
        """
        raise NotImplementedError

    def uniform(self, *shape: int) -> Tensor:
        """Draw `(streams, members, pieces, *shape)` from 0 up to 1."""
        draws = torch.rand(
            self.streams, len(self._members), PIECES, *shape, generator=self.generator
        )
        return upload(draws, self.tape.values.device, torch.float64)

    def spread(self, draws: Tensor, pieces: Tensor) -> Tensor:
        """Give each entry of `pieces` the `(size,)` that was drawn for its piece."""
        index = pieces[..., None].expand(-1, -1, -1, draws.shape[-1])
        return draws.to(self.tape.values.dtype).gather(2, index)

    def loss(self) -> Tensor:
        """Return the members' loss on a new batch."""
        table, network, (hop, ahead, *_) = self.tape.values, self.scorer.network, self.geometry
        places, inside, pieces = self._places()
        inputs, is_real, is_named = self.inputs(between(table, places), places, inside, pieces)

        shape = len(network.layers), self.streams, network.members * network.width
        dropout = dropout_mask(shape, DROPOUT, self.generator, inputs)
        with fast_precision(inputs.device):
            outputs = network(inputs.transpose(1, 2), dropout=dropout)[0]
        outputs = outputs.transpose(1, 2)[:, :, ahead:].float()

        judged, count = (..., slice(hop, places.shape[-1] - ahead * hop, hop)), INPUTS - ahead
        nearest = places[judged].round().long()
        weights = inside[judged] & self._taught[self._members, nearest]
        targets = self._targets[nearest] * is_real[..., :count]
        names = one_hot(self._labels[nearest], len(self.tape.labels)) * is_named[..., :count, None]
        return (instant_losses(outputs, targets, names) * weights).sum() / weights.sum().clamp_min(
            1
        )

    def _places(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return each step's place on the tape, whether it is in a piece, and the piece's number.

        Between pieces, the place stands still.
        """
        hop, _, pause, _ = self.geometry
        draws = self.uniform().transpose(0, 1).flatten(1) * self._chances[:, -1:]
        one_end = torch.searchsorted(self._chances, draws, right=True)
        one_end = (
            one_end.clamp_max(len(self.tape.lanes) - 1)
            .unflatten(1, (self.streams, -1))
            .transpose(0, 1)
        )
        lanes = self.tape.lanes[one_end]
        low = (one_end - LONGEST_PIECE * hop).maximum(self._firsts[lanes])
        high = (one_end + LONGEST_PIECE * hop).minimum(self._lasts[lanes])
        other_end = low + self.uniform() * (high - low)
        speeds = (WARP * (2 * self.uniform() - 1)).exp()
        lengths = (other_end - one_end).abs() / speeds
        spans = lengths + pause * hop
        stops = (spans.cumsum(-1) + hop + 1).contiguous()

        steps = torch.arange(INPUTS * hop + 1, dtype=stops.dtype, device=stops.device)
        steps = steps.expand(*stops.shape[:2], -1)
        pieces = torch.searchsorted(stops, steps.contiguous()).clamp_max(PIECES - 1)
        starts, origins, lengths, speeds = (
            values.gather(-1, pieces)
            for values in (stops - spans, other_end.minimum(one_end), lengths, speeds)
        )
        elapsed = (steps - starts).clamp_min(0).minimum(lengths)
        return origins + elapsed * speeds, elapsed == steps - starts, pieces
