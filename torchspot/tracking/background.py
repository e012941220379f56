"""The empty scene, and which pixels differ from it. All of it runs on the frames' device."""

import torch
from torch import Tensor

from torchspot.ops.shortcuts import inner_medians

LEVELS = 6
COLOURS = LEVELS**3
"""How many colours appearance tells apart."""

SAMPLES = 31


def estimate_background(frames: Tensor | list[Tensor]) -> Tensor:
    """Return the median over time of bytes `(time, ...)`, from 31 evenly spread frames at most.

    >>> estimate_background(torch.tensor([[7], [200], [9]], dtype=torch.uint8)).tolist()
    [9]
    """
    picks = torch.linspace(0, len(frames) - 1, min(SAMPLES, len(frames))).round().long()
    samples = [frames[pick] for pick in picks.tolist()]
    # Partly sorting whole images is many times faster than `torch.median` on bytes.
    for last in range(len(samples) - 1, (len(samples) - 1) // 2 - 1, -1):
        for index in range(last):
            samples[index], samples[last] = _ordered(samples[index], samples[last])
    return samples[(len(samples) - 1) // 2].clone()


def nudged(background: Tensor, frame: Tensor) -> Tensor:
    """Move each byte one level toward `frame`. Repeated, this follows the median over time."""
    return background + (frame > background).byte() - (frame < background).byte()


def difference(frames: Tensor, background: Tensor) -> Tensor:
    """Return the largest change in any channel, of bytes `(..., height, width, 3)`.

    >>> difference(torch.tensor([[[5, 90, 7]]]).byte(), torch.tensor([[[9, 99, 0]]]).byte())
    tensor([[9]], dtype=torch.uint8)
    """
    low, high = _ordered(frames, background)
    change = high.sub_(low).flatten(-3)
    # Shifted neighbours vectorise, which a reduction over three channels does not.
    largest = torch.maximum(torch.maximum(change[..., :-2], change[..., 1:-1]), change[..., 2:])
    return largest[..., ::3].contiguous().view(frames.shape[:-1])


def median_filter(images: Tensor) -> Tensor:
    """Apply a 3x3 median to `(..., height, width)`, with zeros outside the image.

    A median commutes with a threshold, so it can run before a frame's threshold is known.
    """
    padded = torch.nn.functional.pad(images, (1, 1, 1, 1))
    if padded.is_cpu:
        return inner_medians(padded)
    low, high = _ordered(padded[..., :-2, :], padded[..., 1:-1, :])
    middle, high = _ordered(high, padded[..., 2:, :])
    low, middle = _ordered(low, middle)
    return _middle(
        torch.maximum(torch.maximum(low[..., :-2], low[..., 1:-1]), low[..., 2:]),
        _middle(middle[..., :-2], middle[..., 1:-1], middle[..., 2:]),
        torch.minimum(torch.minimum(high[..., :-2], high[..., 1:-1]), high[..., 2:]),
    )


def changed_pixels(frames: Tensor, differences: Tensor, least: int) -> Tensor:
    """List the pixels of `(time, height, width, 3)` whose filtered `differences` exceed `least`.

    Returns `(pixels, 5)` in reading order: frame, y, x, difference and colour.
    """
    height, width = differences.shape[1:]
    change = median_filter(differences).flatten(0, 1)
    # People fill few rows, and finding those first spares most of the search.
    (rows,) = (change.amax(1) > least).nonzero(as_tuple=True)
    change = change.index_select(0, rows)
    row, x = (change > least).nonzero(as_tuple=True)
    amounts, row = change[row, x], rows[row]
    colours = frames.flatten(0, 2).index_select(0, row * width + x)
    red, green, blue = (colours.int() * LEVELS >> 8).unbind(-1)
    colour = (red * LEVELS + green) * LEVELS + blue
    return torch.stack([row // height, row % height, x, amounts, colour], 1)


def _ordered(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return torch.minimum(a, b), torch.maximum(a, b)


def _middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    low, high = _ordered(a, b)
    return torch.maximum(low, torch.minimum(high, c))
