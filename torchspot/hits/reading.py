"""From a user's recordings and labels to a tape."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.base import Source
from torchspot.detection.sources import checked_examples, named_errors
from torchspot.detection.timebase import FRAME, Resampler, usual_rate
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.hits.decisions import Budget
from torchspot.hits.footage import Footage, is_calibrated, is_video
from torchspot.hits.labels import actor_of, label_ticks, warn_of_gaps, warn_of_players
from torchspot.hits.network import SIDE
from torchspot.hits.observations import Observations
from torchspot.hits.scorer import paths_of, unknown_in_gaps
from torchspot.hits.settings import WINDOW, HitSettings
from torchspot.hits.tape import FOLDS, NO_HIT, Tape, assign_folds
from torchspot.hits.video import MAX_SIDE, REACH, View
from torchspot.progress import Progress, silent
from torchspot.recording import Recording


class Material(NamedTuple):
    """All that training needs: the tape, how it was read, and how far the model may look ahead."""

    tape: Tape
    view: View | None
    budget: Budget


class _Take(NamedTuple):
    """One recording's share of a tape, as `(actors, ticks, ...)`."""

    actors: tuple[str | None, ...]
    subject: str | None
    paths: Tensor
    images: Tensor
    hits: np.ndarray
    counted: np.ndarray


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
    takes = []
    for recording, events, subject in zip(opened, labels, subjects, strict=True):
        with named_errors(recording.name):
            source = Observations(recording, view, torch.device(device), fps)
            for event in events:  # Before a whole video is tracked.
                actor_of(event, dict.fromkeys(source.lanes, True))
            positions, images, frames = _resampled(source, rate, view.side if view else 0, progress)
            seen = dict(zip(source.lanes, positions.isfinite().any((1, 2)).tolist(), strict=True))
            numbers, counted = label_ticks(events, seen, frames, names)
        if len(frames):
            paths, numbers = paths_of(positions, budget.gap), np.where(counted, numbers, NO_HIT)
            takes.append(_Take(source.lanes, subject, paths, images, numbers, counted))
            warn_of_gaps(source.name, paths, numbers, frames)
    if (count := sum(np.count_nonzero((take.hits != NO_HIT).any(0)) for take in takes)) < FOLDS:
        raise InputError(f"Only {count} hits lie in frames that count. Label at least {FOLDS}.")
    taught = {actor for take in takes for actor in compress(take.actors, map(np.any, take.counted))}
    tracking_one = view and view.players == 1 and not all(isinstance(r, Footage) for r in opened)
    warn_of_players(
        {hit.actor for hit in hits}, taught, bool(tracking_one and not settings.players)
    )
    return Material(_joined(takes, rate, names), view, budget)


def _joined(takes: list[_Take], fps: float, labels: tuple[str, ...]) -> Tape:
    _, subjects, paths, images, hits, counted = zip(*takes, strict=True)
    folds, validation = assign_folds(hits, subjects, len(labels))

    def flat(parts: Sequence[np.ndarray]) -> Tensor:
        lanes = (np.broadcast_to(a, b.shape).ravel() for a, b in zip(parts, hits, strict=True))
        return torch.from_numpy(np.concatenate([*lanes])).to(paths[0].device)

    lengths = torch.tensor([len(lane) for own in hits for lane in own], device=paths[0].device)
    return Tape(
        paths=torch.cat([part.flatten(0, 1) for part in paths]),
        images=torch.cat([part.flatten(0, 1) for part in images]),
        hits=flat(hits),
        counted=flat(counted),
        lanes=torch.repeat_interleave(lengths),
        folds=flat(folds),
        fps=fps,
        labels=labels,
        validation=validation,
    )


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
        nothing = torch.empty(len(source.lanes), 0, 2)
        return nothing, nothing, np.empty(0, int)
    numbers = np.concatenate(frames)
    numbers[-1] = last  # The frames after the last tick belong to it.
    return torch.cat(positions, 1), torch.cat(images, 1), numbers
