"""Training for racket sport: the players' front end, and a network that sees the opponent."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from torchspot.errors import InputError, warn
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.players import RINGS
from torchspot.hits.network import INPUTS_A_SECOND, RECEPTIVE_FIELD, NetworkScorer
from torchspot.hits.scorer import paths_of
from torchspot.hits.tape import HitTape
from torchspot.networks.training import seeded
from torchspot.ops.random import normal
from torchspot.ops.statistics import usable_variance
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.instants import BLUR, MARGIN, Timing, instants_trial, members_of
from torchspot.training.pieces import Geometry, Pieces
from torchspot.training.trainer import Trainer

REACH_S, GAP_S = 0.4, 0.5
"""One player's hits are at least this far apart; the longest gap in a track that is bridged."""

LEAST_HITS = 4

LOST = 0.1
"""Any tracker loses a player now and then. At more than this share of the hits, say so."""

GAIN, SHIFT, NOISE = 0.08, 0.08, 0.3
"""How far a piece varies: its size as a logarithm, its place and its features in spreads."""

ALONE = 0.03
"""The share of pieces whose opponent is dropped."""


class RacketTrainer(Trainer):
    """Instants are hits. Any other labels are trained as they are on every front end."""

    def frontends(self) -> list[FrontEnd]:
        return [self.labelled.frontend("players", dict(self.settings))]

    def layers(self, frontend: FrontEnd) -> list[Examples]:
        layers = super().layers(frontend)
        for examples in (examples for examples in layers if examples.are_instants):
            if (count := sum(examples.counts.values())) < LEAST_HITS:
                raise InputError(
                    f"Only {count} hits lie in frames that count. Label at least {LEAST_HITS}."
                )
            _check_players(examples, self.timing(examples).gap)
        return layers

    def hits(self) -> Examples:
        """Return the examples of the first layer of instants."""
        layers = self.layers(self.frontends()[0])
        if not (instants := [examples for examples in layers if examples.are_instants]):
            raise InputError("No label is an instant. Give each hit a single frame.")
        return instants[0]

    def timing(self, examples: Examples) -> Timing:
        return Timing.of(examples, REACH_S, gap_s=GAP_S)

    def tape(self, examples: Examples) -> HitTape:
        """Lay the players out, each beside their opponent."""
        gap = self.timing(examples).gap

        def read(values: Tensor, actor: int) -> Tensor:
            there = values[..., 0].isfinite().any(1)
            there[actor] = True
            paths = paths_of(values[there][..., :2], gap)[int(there[:actor].sum())]
            return torch.cat([paths, values[actor, :, 2:]], 1)

        return HitTape.of(examples, round(MARGIN * REACH_S * examples.fps), read)

    def trial(self, examples: Examples, quick: Trial | None = None) -> Trial:
        if not examples.are_instants:
            return super().trial(examples, quick)
        tape, settings = self.tape(examples), self.settings
        gap, ahead, rules = self.timing(examples)
        hop = max(1, round(tape.fps / INPUTS_A_SECOND))
        members = tape.fold_count if examples.can_hold_out else settings.folds
        sizes = members, hop, min(ahead // hop, RECEPTIVE_FIELD // 2)
        scales = "coarse" in (settings.scales or ["coarse"]), tape.values.shape[1] > 4
        with seeded(settings.seed):
            scorer = NetworkScorer(tape.labels, gap, tape.fps, *sizes, *scales).to(examples.device)
        _RacketPieces(examples, scorer, tape).teach(settings.training_steps, self.progress)
        return instants_trial(examples, scorer, members_of(scorer, examples), rules, REACH_S)


class _RacketPieces(Pieces):
    """Varies pieces as other cameras and trackers might, with nothing but absence between them."""

    def __init__(self, examples: Examples, scorer: NetworkScorer, tape: HitTape) -> None:
        pause = max(scorer.ahead, RECEPTIVE_FIELD - scorer.ahead) + 1
        geometry = Geometry(scorer.hop, scorer.ahead, pause, BLUR * REACH_S * tape.fps)
        super().__init__(
            tape, scorer.network, geometry, examples.can_hold_out, examples.settings.seed
        )
        self._scorer = scorer
        values = tape.values[tape.values[:, 0].isfinite()]
        values = torch.cat([values[:, :2], values[:, 4:].nan_to_num()], 1)
        scorer.centre, variance = values.mean(0), usable_variance(values)
        # The two parts of a position or of a harmonic share a unit, which keeps angles as they are.
        for pair in (variance[:2], variance[2 + RINGS :]):
            pair.copy_(pair.view(2, len(pair) // 2).mean(0).repeat(2))
        scorer.centre[2 + RINGS :], scorer.spread = 0, variance.sqrt()
        moves = (tape.values[:, :2].diff(dim=0) / scorer.spread[:2]).norm(dim=1)
        scorer.pace = moves.nanmedian().nan_to_num().clamp_min(1e-3)

    def inputs(
        self, values: Tensor, inside: Tensor, pieces: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        scorer = self._scorer
        values = scorer.standardised(values[..., :4], values[..., 4:])
        values = values.masked_fill_(~inside[..., None], math.nan)
        mirror = self.uniform(1) < 0.5
        gains = (GAIN * (2 * self.uniform(2) - 1)).exp()
        gains[..., :1] *= 1 - 2 * mirror
        shifts = (SHIFT * (2 * self.uniform(2) - 1)).repeat(1, 1, 1, 2)
        shifts[..., 2:].masked_fill_(self.uniform(1) < ALONE, math.nan)
        values[..., :4] *= self.spread(gains.repeat(1, 1, 1, 2), pieces)
        values[..., :4] += self.spread(shifts, pieces)
        features, own = scorer.features(values, scorer.hop), pieces[..., scorer.hop :: scorer.hop]
        noise, seen = normal(features.shape[2:], NOISE, self.generator, features), features[..., :1]
        features[..., 2:] += noise[:, 2:] * self.spread(self.uniform(1), own) * seen
        # The network is told of a mirror, so it need not assume that the play is symmetric. A
        # mirror may turn one label into another, though.
        mirrored = self.spread(mirror, own) * seen
        return torch.cat([features, mirrored], -1), torch.ones_like(own), mirrored[..., 0] == 0


def _check_players(examples: Examples, gap: int) -> None:
    """Refuse hits by a player who is never seen, and say where the labels look wrong."""
    by_source: dict = {}
    for segment in examples.segments:
        by_source.setdefault(segment.source, []).append(segment)
    for source, segments in by_source.items():
        known = source.values[..., 0].isfinite().cpu()
        hits = [(one.actor, one.start + span.start) for one in segments for span in one.spans]
        if never := next(((actor, step) for actor, step in hits if not known[actor].any()), None):
            raise InputError(
                f"{source.name}: the hit at frame {source.frames[never[1]]} is by "
                f"{source.actors[never[0]]!r}, who is not tracked. Name another in the column "
                "'actor', or give tracks from `torchspot track --corrections`."
            )
        lost = [step for actor, step in hits if not _is_bridged(known[actor], step, gap)]
        if len(lost) > max(1, LOST * len(hits)):
            warn(
                f"{source.name}: at {len(lost)} of {len(hits)} hits the player has no position, "
                f"first at frame {source.frames[min(lost)]}. Mend the tracks, or mark those "
                "spans _ignore."
            )
    names = [(s.source.actors[s.actor], bool(s.spans)) for s in examples.segments]
    hitting = {name for name, hits in names if hits}
    if (
        len(hitting) == 1
        and None not in hitting
        and (idle := {n for n, _ in names} - {*hitting, None})
    ):
        warn(
            f"Only the hits of {min(map(str, hitting))} are labelled, so every move of "
            f"{min(map(str, idle))} is learnt as no hit. Label those too, or add a _labelled row "
            "that names the actor."
        )


def _is_bridged(known: Sequence[bool] | Tensor, step: int, gap: int) -> bool:
    return bool(any(known[max(0, step - gap) : step + 1]) and any(known[step : step + gap + 1]))
