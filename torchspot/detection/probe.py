"""The hook through which a model shows its work."""

from torch import Tensor

from torchspot.detection.timebase import Ticks
from torchspot.recording import Times


class Probe:
    """Reads streams chunk by chunk, as a `Run` does. This one has nothing to show.

    Each method keeps its own state, so a caller may use either one alone.
    """

    def see(self, frames: Tensor, times: Times) -> Tensor | None:
        """Mark what is seen in one stream's next images, from 0 to 1: `(time, rows, columns)`."""
        return None

    def scores(self, ticks: Ticks) -> Tensor | None:
        """Return the next scores `(streams, ticks, labels)`, on the scale of the threshold.

        A model that looks ahead returns fewer ticks than it took, and the rest later.
        """
        return None

    def last_scores(self) -> Tensor | None:
        """Return the scores that still wait when the streams end."""
        return None
