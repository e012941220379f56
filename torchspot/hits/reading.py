"""From a user's recordings and labels to a tape."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.base import Source
from torchspot.detection.sources import checked_examples, named_errors
from torchspot.detection.timebase import FRAME, Resampler, usual_rate
from torchspot.errors import InputError, warn
from torchspot.events import Event, counted_frames, events_of
from torchspot.hits.footage import Footage, is_calibrated, is_video
from torchspot.hits.intake import Observations
from torchspot.hits.moments import Budget, paths_of, unknown_in_gaps
from torchspot.hits.network import SIDE
from torchspot.hits.observer import MAX_SIDE, REACH, View
from torchspot.hits.settings import WINDOW, HitSettings
from torchspot.hits.tape import FOLDS, NO_HIT, Tape, assign_folds
from torchspot.progress import Progress, silent
from torchspot.recording import Recording

LOST = 0.1
"""Any tracker loses a player now and then. At more than this share of the hits, say so."""


class Material(NamedTuple):
    """All that training needs: the tape, how it was read, and how far the model may look ahead."""

    tape: Tape
    view: View | None
    budget: Budget


@torch.no_grad()
def read_material(
    recordings: Sequence[Source],
    labels: Sequence[Sequence[Event]],
    settings: HitSettings,
    *,
    fps: float | None = None,
    subjects: Sequence[str | None] | None = None,
    device: torch.device | str = "cpu",
    progress: Progress = silent,
) -> Material:
    """Read each recording once, at `fps` or else at the recordings' usual rate."""
    opened, subjects = checked_examples(recordings, labels, subjects)
    hits = [event for events in labels for event in events if not event.is_marker]
    if len(hits) < FOLDS:
        raise InputError(f"{len(hits)} hits are labelled. Label at least {FOLDS}.")
    names = tuple(sorted({event.label for event in hits}))
    view, rate = _view(opened, labels, settings), fps or _rate(opened)
    budget = Budget.of(rate, settings.max_delay, REACH if view else 0)
    lanes, taught = [], set()
    for recording, events, subject in zip(opened, labels, subjects, strict=True):
        with named_errors(recording.name):
            source = Observations(recording, view, torch.device(device), fps)
            for event in events:  # Before a whole video is tracked.
                _actor(event, dict.fromkeys(source.lanes, True))
            positions, images, frames = _resampled(source, rate, view.side if view else 0, progress)
            seen = zip(source.lanes, positions.isfinite().flatten(1).any(1), strict=False)
            marks = _marks(events, {actor: bool(known) for actor, known in seen}, frames, names)
        if len(frames):
            known = paths_of(positions, budget.gap)
            lanes.append((known, images, *marks, subject))
            taught |= {
                actor for actor, own in zip(source.lanes, marks[1], strict=True) if own.any()
            }
            _doubt_gaps(source.name, known, *marks, frames)
    paths, windows, numbers, counted, people = zip(*lanes, strict=True)
    numbers = tuple(np.where(kept, own, NO_HIT) for own, kept in zip(numbers, counted, strict=True))
    if (count := sum(np.count_nonzero((own != NO_HIT).any(0)) for own in numbers)) < FOLDS:
        raise InputError(f"Only {count} hits lie in frames that count. Label at least {FOLDS}.")
    tracking_one = view and view.players == 1 and not all(isinstance(r, Footage) for r in opened)
    _doubt_players({hit.actor for hit in hits}, taught, bool(tracking_one and not settings.players))
    folds, validation = assign_folds(numbers, people, len(names))

    def joined(parts: Sequence[np.ndarray]) -> Tensor:
        flat = (np.broadcast_to(a, b.shape).ravel() for a, b in zip(parts, numbers, strict=True))
        return torch.from_numpy(np.concatenate([*flat])).to(device)

    lengths = torch.tensor([len(lane) for own in numbers for lane in own], device=device)
    tape = Tape(
        torch.cat([part.flatten(0, 1) for part in paths]),
        torch.cat([part.flatten(0, 1) for part in windows]),
        joined(numbers),
        joined(counted),
        torch.repeat_interleave(lengths),
        joined(folds),
        rate,
        names,
        validation,
    )
    return Material(tape, view, budget)


def _view(
    recordings: list[Recording], labels: Sequence[Sequence[Event]], settings: HitSettings
) -> View | None:
    tracks = [r.tracks for r in recordings if isinstance(r, Footage)]
    videos = sum(isinstance(r, Footage) or is_video(r) for r in recordings)
    fine = "fine" in settings.scales if settings.scales else videos > 0
    if not fine and videos == len(tracks):
        return None
    return View(
        window=settings.window,
        side=(WINDOW if settings.preset else SIDE) * fine,
        calibrated=len(tracks) == len(recordings) and all(map(is_calibrated, tracks)),
        players=settings.players or min(100, max(map(_players, recordings, labels))),
        warmup_s=settings.warmup_s,
    )


def _players(recording: Recording, events: Sequence[Event]) -> int:
    """Count who hits. In video alone a name is the tracker's number, which implies the lower."""
    names = {event.actor or "1" for event in events if not event.is_marker}
    numbers = [int(name) for name in names if name.isdecimal()]
    return len(names) if isinstance(recording, Footage) else max([len(names), *numbers])


def _rate(recordings: list[Recording]) -> float:
    clocks = []
    for recording in recordings:
        chunk = next(recording.chunks(MAX_SIDE), None)
        if chunk is not None and chunk.times is not None:
            whole = getattr(recording, "times", None)
            clocks.append(chunk.times if whole is None else whole)
    if (rate := usual_rate(clocks)) is None:
        raise InputError(f"{recordings[0].name} carries no time. Give the frame rate with --fps.")
    return rate


def _resampled(
    source: Observations, rate: float, side: int, progress: Progress
) -> tuple[Tensor, Tensor, np.ndarray]:
    """Return positions and windows, `(actors, ticks, ...)`, and each tick's source frame."""
    resampler, positions, images, frames = Resampler(rate), [], [], []
    total = source.frame_count()
    for part in source.observed():
        ticks = resampler.push(part.values, part.times, part.first_frame)
        values = unknown_in_gaps(ticks)
        positions.append(values[..., :2].clone())
        windows = values[..., 2:].nan_to_num().round().byte()
        images.append(windows.view(*values.shape[:2], side, side))
        frames.append(ticks.clock[:, FRAME].astype(int))
        last = part.first_frame + len(part.times) - 1
        progress(source.name, last + 1, total)
    if not frames:
        return torch.empty(0, 0), torch.empty(0, 0), np.empty(0, int)
    numbers = np.concatenate(frames)
    numbers[-1] = last  # The frames after the last tick belong to it.
    return torch.cat(positions, 1), torch.cat(images, 1), numbers


def _actor(event: Event, seen: dict[str | None, bool]) -> str | None:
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


def _doubt_gaps(
    name: str, paths: Tensor, hits: np.ndarray, counted: np.ndarray, frames: np.ndarray
) -> None:
    labelled = (hits != NO_HIT) & counted
    lost = labelled & paths[..., 0].isnan().cpu().numpy()
    if lost.sum() > max(1, LOST * labelled.sum()):
        warn(
            f"{name}: at {lost.sum()} of {labelled.sum()} hits the player has no position, first "
            f"at frame {frames[lost.any(0)][0]}. Mend the tracks, or mark those spans _ignore."
        )


def _doubt_players(hitting: set[str | None], taught: set[str | None], tracking_one: bool) -> None:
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


def _marks(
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
        actor = _actor(event, seen)
        if not event.is_marker:
            if event.length > 1:
                raise InputError(f"{where} lasts {event.length} frames. Give a hit one frame.")
            tick = middles.searchsorted(event.start_frame)
            hits[actors.index(actor), tick] = labels.index(event.label)
    own = (events_of(events, actor) for actor in actors)
    return hits, np.array([counted_frames(marks, count)[frames] for marks in own])
