"""Operations on batches of images and masks, with any leading axes."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def shrink(images: Tensor, max_side: int) -> Tensor:
    """Average uint8 `(..., height, width, channels)` down to a longer side of `max_side` at most.

    >>> shrink(torch.zeros(5, 480, 640, 3, dtype=torch.uint8), 64).shape
    torch.Size([5, 48, 64, 3])
    """
    *leading, height, width, channels = images.shape
    scale = max_side / max(height, width)
    if scale >= 1:
        return images
    size = max(1, round(height * scale)), max(1, round(width * scale))
    planes = images.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
    if planes.is_cpu:  # Only the CPU has a uint8 kernel.
        planes = F.interpolate(planes, size, mode="bilinear", antialias=True)
    else:
        planes = F.interpolate(planes.float(), size, mode="bilinear", antialias=True).round().byte()
    return planes.permute(0, 2, 3, 1).reshape(*leading, *size, channels)


def resized(images: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """Resize small float `(..., height, width)` smoothly, to a square unless `columns` are given.

    On small images, two products are several times faster than `interpolate` or a convolution.
    """
    down, across = (
        _gaussians(old, new, 0.5 * max(1, old / new), images.device)
        for old, new in zip(images.shape[-2:], (rows, columns or rows), strict=True)
    )
    return down.T @ (images @ across)


def blurred(images: Tensor, spread: float) -> Tensor:
    """Blur small float `(..., height, width)` by a Gaussian with a `spread` in pixels."""
    down, across = (_gaussians(side, side, spread, images.device) for side in images.shape[-2:])
    return down.T @ (images @ across)


@lru_cache
@torch.inference_mode(False)  # A later call may want a gradient.
def _gaussians(old: int, new: int, spread: float, device: torch.device) -> Tensor:
    """Return `(old, new)`: the weights of the old pixels about the centre of each new one."""
    centres = (torch.arange(new, device=device) + 0.5) * (old / new) - 0.5
    distances = (torch.arange(old, device=device)[:, None] - centres) / spread
    # Without a cut, the tails would be denormal numbers, which are slow.
    return (-distances.square() / 2).masked_fill(distances.abs() > 4, -torch.inf).softmax(0)


def box_sum(images: Tensor) -> Tensor:
    """Sum each 3x3 neighbourhood of `(..., height, width)`. Masks give uint8 counts."""
    padded = F.pad(images.view(torch.uint8) if images.dtype == torch.bool else images, (1, 1, 1, 1))
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


def binary_median(masks: Tensor) -> Tensor:
    """Apply a 3x3 median to bool `(..., height, width)`, with nothing outside the image."""
    return box_sum(masks) > 4


def largest_component(
    masks: Tensor, weights: Tensor | None = None, least_share: float = 0.0
) -> Tensor:
    """Keep the largest 8-connected region of each bool `(..., height, width)`. Runs on the host.

    With `weights` `(height, width)`, keep the region with the largest positive sum of them, among
    those that have `least_share` of the largest one's area.

    >>> largest_component(torch.tensor([[1, 0, 1, 1]]).bool()).tolist()
    [[False, False, True, True]]
    """
    import cv2

    # A blank row under each mask lets one call label them all as a single tall image.
    padded = F.pad(masks, (0, 0, 0, 1)).contiguous().cpu().numpy()
    height, width = padded.shape[-2:]
    count, labels = cv2.connectedComponents(padded.reshape(-1, width).view(np.uint8))
    pixels = np.flatnonzero(padded)
    regions = labels.ravel()[pixels].astype(np.intp)
    images = np.zeros(count, np.intp)
    images[regions] = pixels // (height * width)

    def best_in_image(values: np.ndarray) -> np.ndarray:
        best = np.zeros(images.max() + 1)
        np.maximum.at(best, images, values)
        return best[images]

    scores = areas = np.bincount(regions, minlength=count)
    if weights is not None:
        pixel_weights = weights.cpu().numpy().ravel()[pixels - images[regions] * (height * width)]
        scores = np.bincount(regions, pixel_weights, minlength=count)
        scores = scores * (areas >= least_share * best_in_image(areas))
    winners = np.flatnonzero((scores > 0) & (scores == best_in_image(scores)))
    kept = np.zeros(count, bool)
    kept[winners[np.unique(images[winners], return_index=True)[1]]] = True
    padded.ravel()[pixels] = kept[regions]
    return torch.from_numpy(padded[..., :-1, :]).to(masks.device)
