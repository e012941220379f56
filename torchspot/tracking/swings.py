"""The windows of change and movement around players, in which a swing shows."""

import math

import numpy as np
import torch
from torch import Tensor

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


class Swings:
    """One video's state: the latest images."""

    def __init__(self) -> None:
        self._images: list[Tensor] = []
        self._times: Times = np.empty(0)

    def cut(
        self, images: list[Tensor], differences: Tensor, times: Times, places: Tensor
    ) -> Tensor:
        """Return `(time, actors, values)` for the next RGB images: `HARMONICS`, then the planes.

        `differences` are those from the background, and `places` `(time, actors, 3)` hold each
        window's centre and side.
        """
        held, clock = self._images + images, np.append(self._times, times)
        now = np.arange(len(self._images), len(held))
        earlier = np.interp(times - MOMENT_S, clock, np.arange(len(clock))).round().astype(int)
        earlier = earlier.clip(now - MOMENT_FRAMES, now - 1).clip(min=0)
        self._images, self._times = held[-MOMENT_FRAMES:], clock[-MOMENT_FRAMES:]

        pair = torch.stack(images), torch.stack([held[frame] for frame in earlier])
        marks = torch.stack([difference(*pair), differences], 1).float()
        marks = marks.sub_(FAINTEST).div_(PLAINEST - FAINTEST).clamp_(0, 1)
        greens = torch.stack([each[..., 1] for each in pair], 1).float()
        seconds = upload(
            np.where(earlier < now, times - clock[earlier], 1), marks.device, marks.dtype
        )
        cut = windows(marks, greens, seconds, places, CUT_SIDE)
        rings = ring_harmonics(cut[:, :, FOREGROUND].flatten(2))
        return torch.cat([rings, resized(cut, KEPT_SIDE).round().flatten(2)], 2)


def ring_harmonics(windows: Tensor) -> Tensor:
    """Describe flat windows by the masses and angular harmonics of their rings, real parts first.

    A turn of the player changes only their phases, and a swing makes those of outer rings run.
    """
    axis = torch.linspace(-RINGS, RINGS, math.isqrt(windows.shape[-1]), device=windows.device)
    points = torch.complex(axis[None], axis[:, None]).reshape(-1, 1)
    rings = (1 - (points.abs() - torch.arange(RINGS, device=windows.device)).abs()).relu()
    waves = torch.cat([rings * points.sgn(), rings * points.sgn().square()], 1)
    # The root lets a faint racket count beside a bright shirt.
    return windows.sqrt() @ torch.cat([rings, waves.real, waves.imag], 1)
