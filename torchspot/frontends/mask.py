"""Features of silhouettes that are already segmented."""

from typing import Any

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.shape import ShapeFrontEnd
from torchspot.frontends.video import checked_images
from torchspot.ops.images import shrink
from torchspot.recording import Times


class MaskFrontEnd(ShapeFrontEnd):
    """Measures `(height, width)` masks of bool, 0-1 or 0-255, or white-on-black RGB frames.

    >>> masks = torch.zeros(1, 1, 48, 64, dtype=torch.bool)
    >>> masks[..., 10:30, 20:30] = True
    >>> front_end = MaskFrontEnd()
    >>> front_end.visible(front_end(masks, [0.0])[0]).tolist()
    [[True]]
    """

    kind = "mask"
    max_side: int = 192

    def forward(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        masks, state = self.sight(frames, times, state)
        return self.measure(masks), state

    def sight(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        images = checked_images(to_full_range(frames), self.kind, grey=True)
        if state is None and midtones(images[:, 0]).float().mean() > 0.25:
            raise InputError(
                "The mask front end needs black-and-white frames, but these have grey or colour. "
                "Threshold them, or choose the hand or motion features."
            )
        return shrink(images, self.max_side)[..., 0] > 127, "checked"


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


def midtones(images: Tensor) -> Tensor:
    """Mark the pixels of uint8 `(..., channels)` that are neither black nor white."""
    return (images.amax(-1) > 31) & (images.amin(-1) < 224)
