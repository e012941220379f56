"""The windows of change and movement around players, in which a swing shows."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.frontends.windows import windows
from torchspot.ops.devices import upload
from torchspot.ops.images import resized
from torchspot.recording import Times
from torchspot.tracking.background import difference

CHANGE, FOREGROUND, PLANES = 0, 1, 4
"""A window's planes: the change since a moment ago, the foreground, and two of flow."""

CUT_SIDE, KEPT_SIDE = 32, 16
"""The sides at which windows are measured and kept."""

RINGS = 8
HARMONICS = 5 * RINGS

BREADTHS = 4.4
"""A window's side, in roots of a body's area. It holds a racket at arm's length."""

MOMENT_S, MOMENT_FRAMES = 1 / 15, 16
"""A frame is compared with the one this much older, at most so many back. One may be a repeat."""

FAINTEST, PLAINEST = 12, 72
"""The differences, of 255, that count as no change and as full change."""

BULK = 0.1
"""In the rings, a body counts this much beside what is as thin as an arm or a racket."""


class Swings:
    """One video's state: the latest images.

    Only in windows that are `sized` by the player is it known how thin an arm is.
    """

    def __init__(self, sized: bool) -> None:
        self._stressed = _thin if sized else torch.sqrt  # Either lets a faint racket count.
        self._images: list[Tensor] = []
        self._times: Times = np.empty(0)

    def cut(
        self, images: list[Tensor], differences: Tensor, times: Times, places: Tensor, widest: float
    ) -> Tensor:
        """Return `(time, actors, values)` for the next RGB images: `HARMONICS`, then the planes.

        `differences` are those from the background, and `places` `(time, actors, 3)` hold each
        window's centre and side, which is at most `widest`.
        """
        held, clock = self._images + images, np.append(self._times, times)
        now = np.arange(len(self._images), len(held))
        earlier = np.interp(times - MOMENT_S, clock, np.arange(len(clock))).round().astype(int)
        earlier = earlier.clip(now - MOMENT_FRAMES, now - 1).clip(min=0)
        self._images, self._times = held[-MOMENT_FRAMES:], clock[-MOMENT_FRAMES:]
        seconds = np.where(earlier < now, times - clock[earlier], 1).repeat(places.shape[1])

        # Players fill little of a picture, so all the work is done on patches around them.
        patches, first = _Patches(places, differences.shape[1:], widest), earlier.min()
        film = torch.stack(held[first:])
        pair = [patches.of(film, frames - first) for frames in (now, earlier)]
        foreground = patches.of(differences[..., None], now - now[0])[..., 0]
        marks = torch.stack([difference(*pair), foreground], 1).float()
        marks = marks.sub_(FAINTEST).div_(PLAINEST - FAINTEST).clamp_(0, 1)
        greens = torch.stack([each[..., 1] for each in pair], 1).float()
        pace = upload(seconds, marks.device, marks.dtype)
        cut = windows(marks, greens, pace, patches.places, CUT_SIDE)[:, 0]
        rings = ring_harmonics(self._stressed(cut[:, FOREGROUND]).flatten(1))
        values = torch.cat([rings, resized(cut, KEPT_SIDE).round().flatten(1)], 1)
        return values.unflatten(0, places.shape[:2])


class _Patches:
    """Rectangles of one size within pictures of a `shape`, each around one of the `places`."""

    def __init__(self, places: Tensor, shape: Sequence[int], widest: float) -> None:
        self._shape = height, width = shape
        self._size = rows, columns = [min(side, math.ceil(widest) + 4) for side in shape]
        x, y, side = places.unbind(-1)
        left = (x.nan_to_num() - columns / 2).ceil().clamp(0, width - columns)
        top = (y.nan_to_num() - rows / 2).ceil().clamp(0, height - rows)
        self.places = torch.stack([x - left, y - top, side], -1).view(-1, 1, 3)
        lines = top.long()[..., None] + torch.arange(rows, device=places.device)
        self._starts = lines * width + left.long()[..., None]

    def of(self, images: Tensor, frames: np.ndarray) -> Tensor:
        """Cut `(time * actors, rows, columns, channels)` from `images[frames]`, line by line."""
        channels, offsets = images.shape[3], upload(frames * math.prod(self._shape), images.device)
        lines = images.flatten().unfold(0, self._size[1] * channels, channels)
        starts = (self._starts + offsets[:, None, None]).flatten()
        return lines.index_select(0, starts).view(-1, *self._size, channels)


def _thin(windows: Tensor) -> Tensor:
    """Dim whatever is three pixels wide or more in `(..., side, side)`, and its outline."""
    bulk = windows
    for extreme in (torch.minimum, torch.maximum, torch.maximum):
        around = pad(bulk, (1, 1, 1, 1))
        rows = reduce(extreme, around.unfold(-2, 3, 1).unbind(-1))
        bulk = reduce(extreme, rows.unfold(-1, 3, 1).unbind(-1))
    return (windows - bulk).relu_().add_(windows, alpha=BULK)


def ring_harmonics(windows: Tensor) -> Tensor:
    """Describe flat windows by the masses and angular harmonics of their rings, real parts first.

    A turn of the player changes only their phases, and a swing makes those of outer rings run.
    """
    axis = torch.linspace(-RINGS, RINGS, math.isqrt(windows.shape[-1]), device=windows.device)
    points = torch.complex(axis[None], axis[:, None]).reshape(-1, 1)
    rings = (1 - (points.abs() - torch.arange(RINGS, device=windows.device)).abs()).relu()
    waves = torch.cat([rings * points.sgn(), rings * points.sgn().square()], 1)
    return windows @ torch.cat([rings, waves.real, waves.imag], 1)
