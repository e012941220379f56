"""The hook through which a model shows its work."""

from typing import NamedTuple

from torch import Tensor

from torchspot.detection.timebase import Ticks
from torchspot.recording import Times


class Sight(NamedTuple):
    """What a model saw in each of some images. What it does not use is None."""

    masks: Tensor | None = None  # (time, rows, columns), from 0 to 1, stretched over the image
    points: Tensor | None = None  # (time, actors, 2): x and y as shares of the image, or NaN


class Probe:
    """Reads streams chunk by chunk, as a `Run` does. This one has nothing to show.

    Each method keeps its own state, so a caller may use either one alone.
    """

    def see(self, frames: Tensor, times: Times) -> Sight:
        """Take one stream's next images `(time, height, width, ...)`."""
        return Sight()

    def scores(self, ticks: Ticks) -> Tensor | None:
        """Return the next scores `(streams, ticks, labels)`, on the scale of the threshold.

        A model that looks ahead returns fewer ticks than it took, and the rest later.
        """
        return None
