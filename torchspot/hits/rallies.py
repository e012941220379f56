"""What training learns from the order of hits: the pace of replies, and who played each."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch

from torchspot.hits.scorer import BLOCK
from torchspot.hits.turns import TurnDecoder
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import InstantDecoder
from torchspot.tracking.swings import CHANGE, PLANES
from torchspot.training.calibration import calibrated_instants
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.measuring import Measurements

LONGEST_REPLY_S = 3.0
"""Hits that lie farther apart belong to different rallies."""

IN_TURN, LEAST_REPLIES = 0.75, 10
"""Players take turns if this share of at least so many hits within rallies is the other's."""

RARE, LEEWAY = 0.02, 1.25
"""The share of replies that is quickest or slowest, and the factor by which others may exceed."""

STRICTNESS = 4.0

SWING_S = 0.2
"""So long before and after a hit, the picture around its player changes most."""

OUT_OF_TURN = 4.0
"""A hit out of turn needs so many more standard deviations of change to be believed."""


def with_turns(trial: Trial) -> Trial:
    """Let hits take turns if the labels do, unless that costs held-out F1."""
    examples, layer = trial.examples, trial.layer
    replies, wanted = _replies(examples), examples.settings.turns
    if wanted is False or not (len(replies) >= LEAST_REPLIES or (wanted and len(replies))):
        return trial
    low, high = np.quantile(replies, [RARE, 1 - RARE])
    pace = {"quickest": int(low / LEEWAY), "slowest": max(1, round(high * LEEWAY))}
    alone = layer.decoder
    assert isinstance(alone, InstantDecoder)
    decoder = TurnDecoder(rules=alone.rules, trust=alone.weights[:2], strictness=STRICTNESS, **pace)
    max_delay = examples.settings.max_delay or trial.max_delay + decoder.slowest / examples.fps
    turns = replace(trial, layer=Layer(layer.name, layer.scorer, decoder), max_delay=max_delay)
    if trial.held_out is None:
        return turns
    turns = calibrated_instants(turns, trial.held_out)
    figures = f"The held-out F1 is {turns.merit:.3f} with turns, and {trial.merit:.3f} without."
    if wanted or turns.merit >= trial.merit:
        return replace(turns, reasons=[f"The players are expected to take turns. {figures}"])
    return replace(trial, reasons=[f"Each hit is judged alone. {figures}"])


def _replies(examples: Examples) -> np.ndarray:
    """Return the steps from each hit to the reply, or none unless two players take turns."""
    by_source: dict[Measurements, list] = defaultdict(list)
    for one in examples.segments:
        by_source[one.source] += [(one.start + span.start, one.actor) for span in one.spans]
    changes = [np.diff(np.reshape(sorted(hits), (-1, 2)), axis=0) for hits in by_source.values()]
    gaps, others = np.concatenate(changes).T
    in_rally = gaps <= LONGEST_REPLY_S * examples.fps
    replies = gaps[in_rally & (others != 0)]
    are_two = all(len({actor for _, actor in hits}) <= 2 for hits in by_source.values())
    in_turn = are_two and len(replies) >= IN_TURN * in_rally.sum()
    return replies if in_turn or examples.settings.turns else replies[:0]


def attributed(source: Measurements, fps: float) -> Measurements:
    """Give the events that name nobody to the players who swing then, mostly in turn."""
    events = [event for event in source.events if not event.is_marker]
    if len(source.actors) == 1 or all(event.actor for event in events):
        return source
    steps = source.frames.searchsorted([event.middle_frame for event in events])
    reach = round(SWING_S * fps)
    around = (steps[:, None] + np.arange(-reach, reach + 1)).clip(0, len(source.frames) - 1)
    known = np.ma.masked_invalid(_swinging(source))
    standard = (known - known.mean(1, keepdims=True)) / (known.std(1, keepdims=True) + 1e-9)
    gains = standard[:, around].mean(2).filled(-2 * OUT_OF_TURN).T
    for own, event in zip(gains, events, strict=True):
        if event.actor:
            own[[actor != event.actor for actor in source.actors]] = -np.inf

    best, earlier = np.zeros(len(source.actors)), []
    for own, gap in zip(gains, np.diff(steps, prepend=-np.inf), strict=True):
        ways = best - OUT_OF_TURN * np.eye(len(best)) * (gap <= LONGEST_REPLY_S * fps)
        best = ways.max(1) + own
        earlier.append(ways.argmax(1))
    player, named = best.argmax(), []
    for event, before in zip(events[::-1], earlier[::-1], strict=True):
        named.append(replace(event, actor=source.actors[int(player)]))
        player = before[player]
    markers = [event for event in source.events if event.is_marker]
    return replace(source, events=markers + named[::-1])


def _swinging(source: Measurements) -> np.ndarray:
    """Return `(actors, steps)`: how much moves otherwise than each player's body as a whole."""
    assert source.windows is not None
    amounts = []
    for part in source.windows.unflatten(2, (PLANES, -1)).split(BLOCK, 1):
        flow = part[:, :, -2:].float()
        speeds = flow.norm(dim=2, keepdim=True)
        travel = (flow * speeds).sum(3, True) / speeds.sum(3, True).clamp_min(1)
        amounts.append(((flow - travel).norm(dim=2) * part[:, :, CHANGE]).sum(2))
    unseen = source.values[..., 0].isnan()
    return torch.cat(amounts, 1).masked_fill(unseen, torch.nan).cpu().numpy()
