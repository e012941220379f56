"""What the rendered hands and matches share."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from torchspot.events import Event
from torchspot.recording import CHUNK_VALUES, Chunk, Recording


class RenderedVideo(Recording):
    """RGB video with exact labels, which is drawn anew and alike on every read."""

    kind = "video"
    fps: int
    values_a_frame: int
    events: list[Event]

    @abstractmethod
    def frames(self, start: int = 0, stop: int | None = None) -> Tensor:
        """Render a slice of the video, as bytes `(time, height, width, 3)`."""

    @abstractmethod
    def frame_count(self) -> int: ...

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        size = CHUNK_VALUES // self.values_a_frame
        for first in range(0, self.frame_count(), size):
            frames = self.frames(first, first + size)
            yield Chunk(frames, np.arange(first, first + len(frames)) / self.fps, first)
