"""Labels whose events never overlap, with the scorer and the decoder that find them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torchspot.events import Kind
from torchspot.frontends.base import FrontEnd
from torchspot.pipeline.decoder import Decoder, Detections
from torchspot.pipeline.scorer import Scorer, Scores

SPARE_ROWS = 8
"""How far a calibrated start may lie before the row that it was found in."""


class Layer(nn.Module):
    """Each layer has its own scorer, since a tap and a walk need different strides."""

    def __init__(self, name: str | None, scorer: Scorer, decoder: Decoder) -> None:
        super().__init__()
        self.name, self.scorer, self.decoder = name, scorer, decoder
        sizes = scorer.stride - 1, scorer.look_ahead
        if not (all(isinstance(n, int) and n >= 0 for n in sizes) and decoder.suits(scorer)):
            raise ValueError("The parts of the model do not belong together.")

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each label."""
        return {label: self.decoder.kind_of(n) for n, label in enumerate(self.scorer.labels)}

    @property
    def least_delay(self) -> int:
        """The fewest steps from an event's end until it is final."""
        rows = self.scorer.look_ahead + self.decoder.least_wait
        return rows * self.scorer.stride + self.decoder.end_lead

    def max_wait(self, delay: int) -> int:
        """Return the rows that a decision may wait if it is due `delay` steps after an end."""
        return (delay - self.decoder.end_lead) // self.scorer.stride - self.scorer.look_ahead

    def config(self) -> dict[str, Any]:
        """Describe the structure in JSON values."""
        return {
            "name": self.name,
            "scorer": {"kind": self.scorer.kind, **self.scorer.config()},
            "decoder": self.decoder.model_dump(mode="json"),
        }


class LayerState:
    """A layer's way from measurements to detections. With `curves`, it keeps what a plot needs."""

    def __init__(
        self,
        layer: Layer,
        frontend: FrontEnd,
        shape: tuple[int, int],
        thresholds: Sequence[float],
        delay: int,
        curves: bool,
    ) -> None:
        scorer, decoder, (streams, actors) = layer.scorer, layer.decoder, shape
        self.name, self.labels, wait = layer.name, scorer.labels, layer.max_wait(delay)
        # How many steps before its decision an event can start.
        self.memory = (
            decoder.longest_event + wait + scorer.look_ahead + SPARE_ROWS
        ) * scorer.stride
        self.jolt = decoder.jolt * scorer.stride
        self.decoding = decoder.start(scorer, streams * actors, thresholds, wait)
        self._scoring, self._stride = scorer.start(frontend, actors), scorer.stride
        self._curve = decoder.curves(scorer, streams * actors) if curves else None
        self._curves = [torch.empty(streams * actors, 0, len(self.labels), device="cpu")]

    def push(self, measurements: Tensor, visible: Tensor) -> list[list[Detections]]:
        """Take the next steps, and return what is now final: parts, of each threshold's events."""
        return self._decided(self._scoring.push(measurements, visible))

    def paced(
        self, measurements: Tensor, visible: Tensor, stops: np.ndarray
    ) -> Iterator[list[list[Detections]]]:
        """Score steps at once, but decide as if `push` had got them up to each stop in turn.

        `stops` count the stream's steps, and the last is the end of these.
        """
        blocks = [*self._scoring.push(measurements, visible)]
        scores = Scores.joined(blocks) if blocks else None
        later = stops[-1] // self._stride - stops // self._stride
        known = ((scores.visible.shape[1] if scores else 0) - later).clip(0)
        for first, stop in pairwise([0, *known.tolist()]):
            yield self._decided([scores.rows(first, stop)] if scores and stop > first else [])

    def flush(self) -> list[list[Detections]]:
        """End the streams, and return what was still open."""
        return [*self._decided(self._scoring.flush()), self.decoding.flush()]

    @property
    def curve_steps(self) -> int:
        """The steps whose `curves` are known and not yet taken."""
        return sum(part.shape[1] for part in self._curves)

    def curves(self, steps: int) -> Tensor:
        """Take the next `(streams, steps, labels)`: the confidence of an event that ended there."""
        known = torch.cat(self._curves, 1)
        self._curves = [known[:, steps:]]
        return nn.functional.pad(known, (0, 0, 0, steps - known.shape[1]))

    def _decided(self, blocks: Iterable[Scores]) -> list[list[Detections]]:
        parts = []
        for scores in blocks:
            parts.append(self.decoding.push(scores))
            if self._curve:
                rows = self._curve(scores).float().cpu()
                self._curves.append(rows.repeat_interleave(self._stride, 1))
        return parts
