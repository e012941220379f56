"""What the front ends for images share."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from torchspot.errors import InputError
from torchspot.ops.images import shrink
from torchspot.recording import Times


def checked_images(frames: Tensor, kind: str, *, grey: bool = False) -> Tensor:
    """Return uint8 `(streams, time, height, width, channels)`, or say what `kind` needs."""
    images = frames[..., None] if frames.ndim == 4 else frames
    if images.ndim != 5 or images.shape[-1] not in ((1, 3) if grey else (3,)):
        shapes = "(height, width, 3) RGB" + (" or (height, width) grey" if grey else "")
        raise InputError(
            f"The {kind} front end needs {shapes} frames, but these are {tuple(frames.shape[2:])}. "
            "Put any colour axis last, or choose other features."
        )
    if min(images.shape[2:4]) < 8:
        raise InputError(
            f"Frames of {tuple(frames.shape[2:])} are too small to be images for the {kind} "
            "front end. For points or channels, choose the pose or signal features."
        )
    if images.dtype != torch.uint8:
        raise InputError(
            f"The {kind} front end needs uint8 frames, but these are {frames.dtype}. "
            "Scale them to 0-255 and convert them."
        )
    return images


def float_planes(images: Tensor, max_side: int) -> Tensor:
    """Shrink uint8 `(..., height, width, channels)` to float `(..., channels, rows, columns)`."""
    planes = shrink(images, max_side).movedim(-1, -3)
    return planes.to(torch.float32, memory_format=torch.contiguous_format)


def to_full_range(frames: Tensor) -> Tensor:
    """Return `(streams, time, ...)` as uint8, stretching each frame that is within 0-1 to 0-255."""
    if frames.dtype == torch.bool:
        return frames.byte() * 255
    if frames.dtype != torch.uint8:
        frames = frames.float().nan_to_num().clamp(0, 255)
    elif frames.ndim > 4:  # In video, a 1 is a black that compression has disturbed.
        return frames
    peak = frames.amax(tuple(range(2, frames.ndim)), keepdim=True)
    return (frames * torch.where(peak > 1, 1, 255).byte()).byte()


def check_same_size(images: Tensor, earlier: torch.Size) -> None:
    """Refuse a chunk `(streams, time, ...)` whose frames differ in shape from `earlier` ones."""
    if images.shape[2:] != earlier:
        raise InputError("The frames changed shape within a stream. Start a new stream for them.")


def on_schedule(times: Times, period: float, last_time: float) -> np.ndarray:
    """Mark the first frame of every `period` seconds, given the time of the frame before these.

    >>> on_schedule(np.array([0.0, 0.4, 0.8, 1.2]), 1.0, -np.inf).tolist()
    [True, False, False, True]
    """
    return np.diff(np.floor(np.append(last_time, times) / period + 1e-6)) > 0


def warp(grids: Tensor, affine: Tensor, bends: Tensor | None = None) -> Tensor:
    """Resample `(clips, planes, rows, columns)` at `affine` `(clips, 2, 3)` of [-1, 1] squared.

    `bends`, `(clips, 2, knots, knots)`, move those places smoothly right and down.
    """
    points = F.affine_grid(affine, list(grids.shape), align_corners=False)
    if bends is not None:
        points = points + F.interpolate(bends, grids.shape[2:], mode="bicubic").movedim(1, -1)
    return F.grid_sample(grids, points, align_corners=False)
