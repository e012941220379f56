"""Features of one hand in colour video."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.base import Glimpse, Suits
from torchspot.frontends.camera import WatchingReader
from torchspot.frontends.reader import Reader
from torchspot.frontends.segmentation import HandSegmenter
from torchspot.frontends.shape import ShapeFrontEnd
from torchspot.frontends.video import checked_images
from torchspot.ops.images import box_sum, shrink
from torchspot.recording import Recording, Times


class HandFrontEnd(ShapeFrontEnd):
    """Segments the hand in uint8 RGB frames and measures its silhouette.

    It calibrates itself in each stream, unless `box` gives the hand's `x, y, width, height` in
    source pixels in the first frame of the first recording that `fit` gets. `side` is the longer
    side of the images that it works on.
    """

    kind = "hand"
    settings: ClassVar[Mapping[str, str]] = {
        **ShapeFrontEnd.settings,
        "hand_box": "box",
        "hand_side": "side",
    }
    max_side: int = 64
    sees_surroundings = True
    unseen = "No hand is ever seen. It must stand out in colour from a plain background."

    def __init__(
        self, hu_order: int | None = None, box: Sequence[int] | None = None, side: int | None = None
    ) -> None:
        super().__init__(hu_order)
        self.max_side = int(side or self.max_side)
        self.box = None if box is None else list(box)
        self.segmenter = HandSegmenter(self_calibrating=box is None)

    @classmethod
    def suits(cls, glimpse: Glimpse) -> Suits:
        if glimpse.settings.get("hand_box"):
            return Suits.ALONE
        mostly = 2 * sum(map(_shows_hand, glimpse.clips)) > len(glimpse.clips)
        return Suits.YES if mostly else Suits.NO

    def fit(self, recordings: Sequence[Recording]) -> None:
        if self.box is None:
            return
        chunk = next(recordings[0].chunks(), None)
        try:
            if chunk is None:
                raise InputError("There is no frame for the box. Put another recording first.")
            fitted = HandSegmenter.from_box(chunk.frames[0], self.box)
        except InputError as error:
            raise InputError(f"{recordings[0].name}: {error}") from None
        self.segmenter.load_state_dict(fitted.state_dict())

    def reader(
        self, device: torch.device, channels: Sequence[str] | None, actors: Sequence[str] | None
    ) -> Reader:
        return WatchingReader(self, device, channels, actors)

    def sight(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        images = shrink(checked_images(frames, self.kind), self.max_side)
        return self.segmenter(images, times, state)

    def config(self) -> dict[str, Any]:
        return super().config() | {"box": self.box, "side": self.max_side}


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
