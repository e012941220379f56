"""Placing labelled hits on actors and ticks, and saying where they look wrong."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from torchspot.errors import InputError, warn
from torchspot.events import Event, counted_frames, events_of
from torchspot.hits.tape import NO_HIT

LOST = 0.1
"""Any tracker loses a player now and then. At more than this share of the hits, say so."""


def actor_of(event: Event, seen: dict[str | None, bool]) -> str | None:
    """Return whose an event is, among the actors and whether each has any position."""
    if event.is_marker and event.actor is None:
        return None
    actor = next(iter(seen)) if event.actor is None and len(seen) == 1 else event.actor
    if not seen.get(actor):
        known = ", ".join(name for name in seen if name and seen[name]) or "no named actor"
        who = "names no actor" if actor is None else f"is by {actor!r}, who is not tracked"
        raise InputError(
            f"{event.label!r} at frame {event.start_frame} {who}. The tracks have {known}. Use "
            "those in the column 'actor', or give tracks from `torchspot track --corrections`."
        )
    return actor


def warn_of_gaps(name: str, paths: Tensor, hits: np.ndarray, frames: np.ndarray) -> None:
    """Warn if the player has no position at many of the hits."""
    labelled = hits != NO_HIT
    lost = labelled & paths[..., 0].isnan().cpu().numpy()
    if lost.sum() > max(1, LOST * labelled.sum()):
        warn(
            f"{name}: at {lost.sum()} of {labelled.sum()} hits the player has no position, first "
            f"at frame {frames[lost.any(0)][0]}. Mend the tracks, or mark those spans _ignore."
        )


def warn_of_players(hitting: set[str | None], taught: set[str | None], tracking_one: bool) -> None:
    """Warn if only one player is labelled, where others may be tracked or `taught` as idle."""
    if tracking_one:
        warn(
            "The labels have one player, so one person is tracked. If more are in view, set "
            "`players` in --config. If not, set it to 1."
        )
    elif len(hitting) == 1 and None not in hitting and (idle := taught - hitting - {None}):
        warn(
            f"Only the hits of {min(map(str, hitting))} are labelled, so every move of "
            f"{min(map(str, idle))} is learnt as no hit. Label those too, or add a _labelled row "
            "that names the actor."
        )


def label_ticks(
    events: Sequence[Event],
    seen: dict[str | None, bool],
    frames: np.ndarray,
    labels: tuple[str, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """Return each tick's label number, and whether it counts, as `(actors, ticks)`."""
    actors, count = list(seen), frames[-1] + 1 if len(frames) else 0
    hits = np.full((len(actors), len(frames)), NO_HIT)
    middles = (frames[1:] + frames[:-1]) / 2
    for event in events:
        where = f"{event.label!r} at frame {event.start_frame}"
        if not 0 <= event.start_frame <= event.end_frame < count:
            raise InputError(f"{where} is not within its {count} frames.")
        actor = actor_of(event, seen)
        if not event.is_marker:
            if event.length > 1:
                raise InputError(f"{where} lasts {event.length} frames. Give a hit one frame.")
            tick = middles.searchsorted(event.start_frame)
            hits[actors.index(actor), tick] = labels.index(event.label)
    own = (events_of(events, actor) for actor in actors)
    return hits, np.array([counted_frames(marks, count)[frames] for marks in own])
