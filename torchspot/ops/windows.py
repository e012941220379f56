"""Windows along tracks and in images. An unknown position is NaN."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from torchspot.ops.devices import upload
from torchspot.ops.scans import latest_true

NOISE = 16
"""Differences up to this level, of 255, are noise, which varies with camera and codec."""

AT_CENTRE, CANCELLED = 1e-9, 1e-6
"""A point within this share of a path's size from its centre has no angle, nor has a mean of unit
vectors that is this short."""


def bridge(tracks: Tensor, longest: int) -> Tensor:
    """Fill the gaps of `(..., time, channels)` with straight lines, if no longer than `longest`.

    >>> bridge(torch.tensor([[0], [torch.nan], [4], [torch.nan]]), 1).flatten().tolist()
    [0.0, 2.0, 4.0, nan]
    """
    time, known = tracks.shape[-2], tracks.isfinite()
    frames = torch.arange(time, device=tracks.device)[:, None]
    before = latest_true(known, -2)
    after = time - 1 - latest_true(known.flip(-2), -2).flip(-2)
    share = (frames - before).to(tracks) / (after - before).clamp_min(1)
    lines = tracks.gather(-2, before).lerp(tracks.gather(-2, after), share)
    return lines.masked_fill((after - before > longest + 1) | ~lines.isfinite(), torch.nan)


def gaussian_smooth(tracks: Tensor, width: int) -> Tensor:
    """Average the known values of `(..., time, channels)` under `width` frames, from -3 to 3 sigma.

    An even width counts as the next odd one. A frame with no known value in reach is NaN.
    """
    reach, known = width // 2, tracks.isfinite()
    if reach == 0:
        return tracks
    kernel = (-torch.linspace(-3, 3, 2 * reach + 1, dtype=torch.float64).square() / 2).exp()
    both = pad(torch.stack([tracks.where(known, 0), known]), (0, 0, reach, reach))
    sums, weights = total = both.new_zeros(2, *tracks.shape)
    for shift, weight in enumerate(kernel.tolist()):
        total.add_(both[..., shift : shift + tracks.shape[-2], :], alpha=weight)
    return sums / weights


def upright(windows: Tensor, by_chord: bool = False) -> Tensor:
    """Centre paths `(..., time, 2)`, and turn them until their points' mean angle is zero.

    Where the angles cancel, or `by_chord`, the line from the first point to the last is turned to
    zero instead.
    """
    # Keeping x and y apart in memory lets every step be vectorised.
    centres = torch.stack([axis.mean(-1, keepdim=True) for axis in windows.unbind(-1)])
    points = windows - centres.movedim(0, -1)
    x, y = points.unbind(-1)
    across, along = x[..., -1:] - x[..., :1], y[..., -1:] - y[..., :1]
    if not by_chord:
        size = torch.hypot(*centres) + across.hypot(along)
        nearest = (AT_CENTRE * size).square().clamp_min(torch.finfo(size.dtype).tiny)
        inverses = nearest.addcmul(x, x).addcmul_(y, y).rsqrt_()
        right, down = ((axis * inverses).sum(-1, keepdim=True) for axis in (x, y))
        is_clear = right.hypot(down) > CANCELLED * x.shape[-1]
        across, along = right.where(is_clear, across), down.where(is_clear, along)
    angle = along.atan2(across)
    sin = angle.sin()
    turned = points * angle.cos()[..., None]
    turned[..., 0].addcmul_(y, sin)
    turned[..., 1].addcmul_(x, sin, value=-1)
    return turned


def cut_windows(images: Tensor, centres: Tensor, side: int) -> Tensor:
    """Cut `(time, actors, side, side)` from `(time, height, width)` at pixels `(time, actors, 2)`.

    All is zero outside the image and for an unknown centre.
    """
    limits = upload(images.shape[:0:-1], centres.device, centres.dtype) + side
    corners = (centres.nan_to_num(-side, -side, -side) + (side + 1) / 2).round()
    x, y = corners.clamp_min(0).minimum(limits).long().unbind(-1)
    every = pad(images, (side,) * 4).unfold(1, side, 1).unfold(2, side, 1)
    return every[torch.arange(len(images), device=images.device)[:, None], y, x]


def aligned_windows(differences: Tensor, centres: Tensor, side: int) -> Tensor:
    """Cut windows of bytes, less their `NOISE`, each moved onto its own centre of gravity."""
    centres = (centres + (side + 1) / 2).round() - (side + 1) / 2  # Where a cut puts them.
    mass = _above_noise(cut_windows(differences, centres, side)).float()
    profiles = torch.stack([mass.sum(-2), mass.sum(-1)], -2).double()
    offsets = torch.arange(side, dtype=profiles.dtype, device=profiles.device) - (side - 1) / 2
    shifts = profiles @ offsets / profiles.sum(-1).clamp_min(1)
    return _above_noise(cut_windows(differences, centres + shifts, side))


def downsample(windows: Tensor, crop: int, size: int) -> Tensor:
    """Resize the middle `crop` pixels of `(..., side, side)` bilinearly to `(..., size * size)`."""
    start = (windows.shape[-1] - crop) // 2
    middle = windows[..., start : start + crop, start : start + crop]
    if crop != size:
        matrix = _resizing(crop, size, windows.device)
        middle = ((middle.float() @ matrix).mT @ matrix).mT
    return middle.flatten(-2).float()


@lru_cache
@torch.inference_mode(False)  # A later call may want a gradient.
def _resizing(crop: int, size: int, device: torch.device) -> Tensor:
    """Resizing is linear, so resizing the identity gives its matrix."""
    identity = torch.eye(crop, device=device)[None, None]
    return interpolate(identity, (crop, size), mode="bilinear", antialias=True)[0, 0]


def _above_noise(differences: Tensor) -> Tensor:
    return differences.clamp_min(NOISE) - NOISE
