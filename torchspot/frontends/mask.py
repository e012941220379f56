"""Features of silhouettes that are already segmented."""

from typing import Any

from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.base import Glimpse, Suits
from torchspot.frontends.shape import ShapeFrontEnd
from torchspot.frontends.video import checked_images, to_full_range
from torchspot.ops.images import box_sum, shrink
from torchspot.recording import Times


class MaskFrontEnd(ShapeFrontEnd):
    """Measures `(height, width)` masks of bool, 0-1 or 0-255, or white-on-black RGB frames.

    >>> import torch
    >>> masks = torch.zeros(1, 1, 48, 64, dtype=torch.bool)
    >>> masks[..., 10:30, 20:30] = True
    >>> front_end = MaskFrontEnd()
    >>> front_end.visible(front_end(masks, [0.0])[0]).tolist()
    [[True]]
    """

    kind = "mask"
    max_side: int = 192
    unseen = "No silhouette is ever seen. It must be white on black, and not fill the frame."

    @classmethod
    def suits(cls, glimpse: Glimpse) -> Suits:
        return Suits.ALONE if glimpse.clips and all(map(_is_binary, glimpse.clips)) else Suits.NO

    def sight(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        images = checked_images(to_full_range(frames), self.kind, grey=True)
        if state is None and _has_greys(images[:, 0]):
            raise InputError(
                "The mask front end needs black-and-white frames, but these have grey or colour. "
                "Threshold them, or choose the hand or motion features."
            )
        return shrink(images, self.max_side)[..., 0] > 127, "checked"


def _midtones(images: Tensor) -> Tensor:
    """Mark the pixels of uint8 `(..., channels)` that are neither black nor white."""
    return (images.amax(-1) > 31) & (images.amin(-1) < 224)


def _has_greys(images: Tensor) -> bool:
    """Whether images are plainly no masks."""
    return bool(_midtones(images).float().mean() > 0.25)


def _is_binary(images: Tensor) -> bool:
    """Whether all is black or white, but for the grey outlines that shrinking leaves."""
    values = images.amax(-1)
    outline = _crosses(values, 64) | _crosses(values, 192)
    stray = _midtones(images) & ~outline | (values - images.amin(-1) > 24)
    return bool(stray.sum() < 0.02 * (values > 127).sum()) and not _has_greys(images[0])


def _crosses(values: Tensor, level: int) -> Tensor:
    """Mark the pixels with both brighter and darker ones than `level` around them."""
    return (box_sum(values > level) > 0) & (box_sum(values <= level) > 0)
