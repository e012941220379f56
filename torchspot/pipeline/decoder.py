"""What every decoder does."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from torchspot.events import Kind
from torchspot.pipeline.scorer import Scores
from torchspot.pipeline.settings import Settings

LONGEST_WAIT = 1_000_000
"""Steps. A stream sets memory aside for all that it may wait for."""


class Detections(NamedTuple):
    """Events as arrays, in steps, in order within each stream."""

    streams: np.ndarray
    labels: np.ndarray  # Their places among the scorer's.
    starts: np.ndarray
    ends: np.ndarray
    decided: np.ndarray  # The step whose arrival made each final.
    confidences: np.ndarray

    def where(self, chosen: np.ndarray) -> "Detections":
        """Return those that a mask or indices choose."""
        return Detections._make(column[chosen] for column in self)

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        """Put detections end to end."""
        if len(parts) == 1:
            return parts[0]
        return cls._make(map(np.concatenate, zip(NOTHING, *parts, strict=True)))


NOTHING = Detections._make([np.empty(0, int)] * 5 + [np.empty(0)])


class Decoding:
    """A decoder's state on streams. It decides under several thresholds side by side."""

    def push(self, scores: Scores) -> list[Detections]:
        """Take the next rows. Return, for each threshold or for none, what is now final."""
        raise NotImplementedError

    def flush(self) -> list[Detections]:
        """End the streams, and return what was still open."""
        raise NotImplementedError

    def under_way(self) -> tuple[Detections, np.ndarray]:
        """Return what has begun and is not yet final, and the progress of each."""
        return NOTHING, np.empty(0)

    def open_starts(self) -> np.ndarray | None:
        """Return the steps at which coming events may start, if any can outlast `memory`."""
        return None


class Decoder(Settings):
    """Turns one scorer's scores into events that do not overlap. Durations are in its rows."""

    kind: str
    """The name in checkpoints."""

    batched: ClassVar[tuple[str, ...]] = ()
    """The fields that `start` takes as arrays, with a value for each stream."""

    @property
    def least_wait(self) -> int:
        """The rows from an event's end until it can be final."""
        raise NotImplementedError

    @property
    def jolt(self) -> int:
        """The rows for which the jump that ends a sensor's sticking could pass for an event."""
        return 0

    @property
    def longest_event(self) -> int:
        """The most rows from the start of an event, other than a state, to its end."""
        raise NotImplementedError

    @property
    def end_lead(self) -> int:
        """The steps by which an event's end is put before that of its last row."""
        return 0

    def kind_of(self, label: int) -> Kind:
        """Return the kind of one of the scorer's labels."""
        return "gesture"

    def suits(self, scorer: Any) -> bool:
        """Return whether the two belong together, as those of a forged checkpoint may not."""
        raise NotImplementedError

    def start(
        self, scorer: Any, streams: int, thresholds: Sequence[float], max_wait: int, **batched: Any
    ) -> Decoding:
        """Return the state in which to decode new streams."""
        raise NotImplementedError

    def label_scores(self, scorer: Any, scores: Scores) -> Tensor:
        """Return `(streams, rows, labels)`: how well each label ends in whole streams."""
        raise NotImplementedError

    def curves(self, scorer: Any, streams: int) -> Callable[[Scores], Tensor]:
        """Return what maps a stream's next rows to the confidence of an event that ended there."""
        raise NotImplementedError
