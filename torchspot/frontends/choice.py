"""Guessing which front ends suit image recordings."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torchspot.frontends.mask import midtones, to_full_range
from torchspot.frontends.segmentation import HandSegmenter
from torchspot.frontends.video import checked_images
from torchspot.ops.images import box_sum, shrink
from torchspot.recording import Recording

RECORDINGS = 5
FRAMES = 200
STRIDE = 10
SIDE = 96


def video_kinds(recordings: Sequence[Recording]) -> list[str]:
    """Return the kinds of front end that suit `recordings`, best guess first.

    It looks at every tenth frame of the first 200 in five recordings, spread over the list.

    >>> from torchspot.recording import ArrayRecording
    >>> video_kinds([ArrayRecording(torch.rand(3, 48, 64) > 0.5)])
    ['mask']
    """
    spread = recordings[:: max(1, len(recordings) // RECORDINGS)][:RECORDINGS]
    samples = [torch.cat(frames) for frames in map(_sample, spread) if frames]
    if samples and all(map(_is_binary, samples)):
        return ["mask"]
    return ["hand", "motion"] if 2 * sum(map(_shows_hand, samples)) > len(samples) else ["motion"]


def _sample(recording: Recording) -> list[Tensor]:
    samples = []
    for frames, _, first in recording.chunks(SIDE):
        chosen = to_full_range(frames[None, -first % STRIDE : FRAMES - first : STRIDE].cpu())
        images = checked_images(chosen, "motion", grey=True)[0]
        samples.append(shrink(images, SIDE))
        if first + len(frames) >= FRAMES:
            break
    return samples


def _is_binary(images: Tensor) -> bool:
    """Whether all is black or white, but for the grey outlines that shrinking leaves."""
    values = images.amax(-1)
    outline = (box_sum(values > 64) > 0) & (box_sum(values < 192) > 0)
    stray = midtones(images) & ~outline | (values - images.amin(-1) > 24)
    return bool(stray.sum() < 0.02 * (values > 127).sum())


def _shows_hand(images: Tensor) -> bool:
    """Whether a blob of a hand's size moves, and its surroundings are plain and keep still."""
    if images.shape[-1] != 3 or (images.amax(-1) - images.amin(-1)).max() < 8:
        return False
    masks = HandSegmenter()(images[None], np.arange(len(images), dtype=float))[0][0]
    shares = masks.float().mean((1, 2))
    seen = (shares > 0.01) & (shares < 0.4)
    moves = (masks.any(0) & ~masks.all(0)).float().mean() > 0.2 * shares.max()
    grey = images.float().mean(-1)
    edges = (grey - box_sum(grey) / 9).abs() > 6
    outside = box_sum(box_sum(masks)) == 0
    clutter = (edges & outside)[:, 1:-1, 1:-1].float().mean()
    changed = grey.diff(dim=0).abs() > 20
    alone = (changed & outside[1:] & outside[:-1]).sum() <= 0.5 * changed.sum()
    return bool(seen.float().mean() > 0.25 and moves and alone and clutter < 0.08)
