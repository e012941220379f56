"""Asking the registered front ends which of them suit some recordings."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.base import Glimpse, Suits
from torchspot.frontends.registry import frontend_class, kinds
from torchspot.frontends.video import checked_images, to_full_range
from torchspot.ops.images import shrink
from torchspot.recording import Recording

RECORDINGS = 5
PICTURES = slice(0, 200, 10)
SIDE = 96

MASK_LEVELS = 9
"""A mask may mark its subjects with a few values of any size."""


def suitable_kinds(
    recordings: Sequence[Recording], settings: Mapping[str, Any] | None = None
) -> list[str]:
    """Return the front ends that training should try, best guess first.

    They judge by the beginnings of up to five recordings, and by the user's `settings`.

    >>> from torchspot.recording import ArrayRecording
    >>> suitable_kinds([ArrayRecording(torch.rand(9, 21, 3))])
    ['pose']
    """
    filled = [recording for recording in recordings if recording.frame_count() != 0]
    if not filled:
        raise InputError("The recordings hold no frames.")
    first = filled[0]
    if first.kind == "video":
        return video_kinds(filled, settings)
    clips = [clip for recording in _spread(filled) for clip in _openings(recording)]
    return _ranked(Glimpse(first.kind, first.channels, clips, settings or {}))


def video_kinds(
    recordings: Sequence[Recording], settings: Mapping[str, Any] | None = None
) -> list[str]:
    """Return the front ends that suit images, by every tenth of their first 200 frames."""
    clips = [torch.cat(frames) for frames in map(_pictures, _spread(recordings)) if frames]
    return _ranked(Glimpse("video", None, clips, settings or {}))


def _ranked(glimpse: Glimpse) -> list[str]:
    suits = {kind: frontend_class(kind).suits(glimpse) for kind in kinds(glimpse.kind)}
    ranked = sorted(filter(suits.get, suits), key=lambda kind: -suits[kind])
    return ranked[:1] if Suits.ALONE in suits.values() else ranked


def _spread(recordings: Sequence[Recording]) -> Sequence[Recording]:
    return recordings[:: max(1, len(recordings) // RECORDINGS)][:RECORDINGS]


def _openings(recording: Recording) -> Sequence[Tensor]:
    """Return each actor's frames in the first chunk."""
    if (chunk := next(recording.chunks(), None)) is None:
        return []
    return chunk.frames.cpu().unbind(1) if recording.actors else [chunk.frames.cpu()]


def _pictures(recording: Recording) -> list[Tensor]:
    samples = []
    for frames, _, first in recording.chunks(SIDE):
        chosen = frames[None, -first % PICTURES.step : PICTURES.stop - first : PICTURES.step]
        if chosen.dtype != torch.uint8 and (chosen.float().unique() > 255).sum() > MASK_LEVELS:
            raise InputError(
                f"{recording.name}: its frames hold values above 255, so they are no pictures. "
                "Scale them to uint8, save depth as 16-bit images, or give --features signal."
            )
        images = checked_images(to_full_range(chosen.cpu()), "motion", grey=True)[0]
        samples.append(shrink(images, SIDE))
        if first + len(frames) >= PICTURES.stop:
            break
    return samples
