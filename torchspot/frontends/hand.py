"""Features of one hand in colour video."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.segmentation import HandSegmenter, SegmenterState
from torchspot.frontends.shape import ShapeFrontEnd
from torchspot.frontends.video import checked_images
from torchspot.ops.images import shrink
from torchspot.recording import Recording, Times


class HandFrontEnd(ShapeFrontEnd):
    """Segments the hand in uint8 RGB frames and measures its silhouette.

    It calibrates itself in each stream, unless `box` gives the hand's `x, y, width, height` in
    source pixels in the first frame of the first recording that `fit` gets. `side` is the longer
    side of the images that it works on.
    """

    kind = "hand"
    max_side: int = 64

    def __init__(
        self, hu_order: int | None = None, box: Sequence[int] | None = None, side: int | None = None
    ) -> None:
        super().__init__(hu_order)
        self.max_side = int(side or self.max_side)
        self.box = None if box is None else list(box)
        self.segmenter = HandSegmenter(self_calibrating=box is None)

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

    def forward(
        self, frames: Tensor, times: Times, state: SegmenterState | None = None
    ) -> tuple[Tensor, SegmenterState]:
        masks, state = self.sight(frames, times, state)
        return self.measure(masks), state

    def sight(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        images = shrink(checked_images(frames, self.kind), self.max_side)
        return self.segmenter(images, times, state)

    def config(self) -> dict[str, Any]:
        return super().config() | {"box": self.box, "side": self.max_side}
