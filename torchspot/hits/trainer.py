"""Training for racket sport: the players' front end, and a network that sees the opponent."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchspot.errors import InputError, warn
from torchspot.frontends.base import FrontEnd
from torchspot.hits.blend import READY, blends
from torchspot.hits.network import INPUTS_A_SECOND, RECEPTIVE_FIELD, NetworkScorer
from torchspot.hits.pieces import PathPieces, WindowPieces
from torchspot.hits.rallies import attributed, with_turns
from torchspot.hits.scorer import paths_of
from torchspot.hits.tape import HitTape
from torchspot.networks.training import seeded
from torchspot.tracking.swings import FOREGROUND, PLANES
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.instants import BLUR, MARGIN, Timing, instants_trial
from torchspot.training.labelled import Labelled
from torchspot.training.measuring import Measurements, described
from torchspot.training.pieces import member_count
from torchspot.training.trainer import Trainer

REACH_S, GAP_S = 0.4, 0.5
"""One player's hits are at least this far apart; the longest gap in a track that is bridged."""

LEAST_HITS = 4

UPRIGHT, SHAPE_SAMPLES = 1.3, 2000
"""Someone seen from the side is more times as high as wide, on average over so many windows."""

LOST = 0.1
"""Any tracker loses a player now and then. At more than this share of the hits, say so."""


class RacketTrainer(Trainer):
    """Instants are hits. Any other labels are trained as they are on every front end."""

    def frontends(self) -> list[FrontEnd]:
        return [self.labelled.frontend("players", dict(self.settings))]

    def measured(self, frontend: FrontEnd) -> list[Measurements]:
        sources = super().measured(frontend)
        return [attributed(source, self.labelled.rate) for source in sources]

    def layers(self, frontend: FrontEnd) -> list[Examples]:
        _check_names(self.labelled, frontend)
        layers = super().layers(frontend)
        for examples in (examples for examples in layers if examples.are_instants):
            if (count := sum(examples.counts.values())) < LEAST_HITS:
                raise InputError(
                    f"Training needs {LEAST_HITS} hits in frames that count, and has {count}. "
                    "Label more."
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
        tape, settings, (gap, ahead, rules) = (
            self.tape(examples),
            self.settings,
            self.timing(examples),
        )
        hop = max(1, round(examples.fps / INPUTS_A_SECOND))
        sizes = member_count(examples), hop, min(ahead // hop, RECEPTIVE_FIELD // 2)
        frontend, coarse = examples.frontend, "coarse" in (settings.scales or ["coarse"])
        window = (frontend.window_planes, frontend.window_side) if frontend.window_side else None
        reads = coarse, bool(window) and _is_from_above(tape), window
        with seeded(settings.seed):
            scorer = NetworkScorer(examples.labels, gap, examples.fps, *sizes, *reads)
        pieces, blur = WindowPieces if window else PathPieces, BLUR * REACH_S * tape.fps
        unseen = pieces(examples, scorer.to(examples.device), tape, blur).teach(self.progress)
        alone = with_turns(instants_trial(examples, scorer, unseen, rules, REACH_S))
        if not (joined := blends(examples, [scorer, *unseen])):
            return alone
        helped = with_turns(instants_trial(examples, joined[0], joined[1:], rules, REACH_S))
        is_used = settings.ready or helped.merit > alone.merit
        trial = helped if is_used else alone
        if trial.held_out:
            trial.reasons.append(
                f"The ready model {READY} {'helps' if is_used else 'is not used'}. The held-out F1 "
                f"is {helped.merit:.3f} with it, and {alone.merit:.3f} without."
            )
        return trial


def _is_from_above(tape: HitTape) -> bool:
    """Return whether players look about as wide as high. They then turn in the picture."""
    sample = tape.images[:: 1 + len(tape.images) // SHAPE_SAMPLES].unflatten(1, (PLANES, -1))
    outline = sample[:, FOREGROUND].float().mean(0)
    return bool(outline.sum(0).max() < UPRIGHT * outline.sum(1).max())


def _check_names(labelled: Labelled, frontend: FrontEnd) -> None:
    """Refuse a named player on a lone track, which may be anyone's."""
    lists = labelled.recordings, labelled.labels, labelled.events(frontend)
    for recording, given, read in zip(*lists, strict=True):
        named = next((event for event in given if event.actor), None)
        if named and not any(event.actor for event in read):
            raise InputError(
                f"{recording.name}: {described(named)} is by {named.actor!r}, but the tracks name "
                "nobody. Give them a column 'actor', or take the names out of the labels."
            )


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
