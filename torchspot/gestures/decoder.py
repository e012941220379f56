"""Morguet and Lang's decisions: normalised scores of each model alone, and their peaks."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.ops.devices import eager_on_cpu
from torchspot.ops.peaks import smooth
from torchspot.ops.trellis import Topology, TrellisOutput, TrellisState, trellis
from torchspot.pipeline.decoder import NOTHING, Decoder, Decoding, Detections
from torchspot.pipeline.history import History
from torchspot.pipeline.peaks import LONGEST, PeakPicker, PeakRules
from torchspot.pipeline.scorer import Scores
from torchspot.pipeline.scorers import BankScorer


class PaperDecoder(Decoder):
    """The paper's settings, and each model's lowest and highest score in training.

    A confidence is a peak's place in that range, so the threshold is one minus the paper's S_rel.
    """

    kind: Literal["peaks"] = "peaks"
    normalisation: Literal["N1", "N2"]
    entry_weight: float = Field(ge=-1e30, le=1e30)
    constant_length: int = Field(ge=0, le=LONGEST)
    rules: PeakRules
    ranges: tuple[tuple[float, float], ...]
    memory: int = Field(ge=1, le=1_000_000)

    @property
    def least_wait(self) -> int:
        return self.rules.wait

    @property
    def longest_event(self) -> int:
        return self.memory

    def suits(self, scorer: Any) -> bool:
        is_plain = isinstance(scorer, BankScorer) and scorer.stride == 1
        return is_plain and len(self.ranges) == len(scorer.labels)

    def start(
        self, scorer: BankScorer, streams: int, thresholds: Sequence[float], max_wait: int, **_: Any
    ) -> Decoding:
        return _PaperDecoding(self, scorer, streams, thresholds)

    def label_scores(self, scorer: BankScorer, scores: Scores) -> Tensor:
        """Return the paper's output scores, before smoothing."""
        return self.advance(scorer.bank.topology(), scores).scores

    def curves(self, scorer: BankScorer, streams: int) -> Callable[[Scores], Tensor]:
        return _Curves(self, scorer)

    def advance(
        self, topology: Topology, scores: Scores, state: TrellisState | None = None
    ) -> TrellisOutput:
        """Run the normalised trellis on."""
        settings = self.normalisation == "N2", self.entry_weight, self.constant_length
        return normalised_trellis(topology, scores.values, scores.visible, state, *settings)


def normalised_trellis(
    topology: Topology,
    emissions: Tensor,
    visible: Tensor,
    state: TrellisState | None,
    own_lengths: bool,
    entry_weight: Tensor | float,
    constant_length: Tensor | float,
) -> TrellisOutput:
    """Run N2 if paths have their `own_lengths`, else N1. A step with no sight has no score."""
    output = trellis(
        emissions,
        topology,
        state,
        normalisation="path" if own_lengths else "constant",
        entry="weight" if own_lengths else "first",
        entry_weight=entry_weight * own_lengths,
        constant_length=constant_length,
    )
    if not (eager_on_cpu(visible) and visible.all()):
        output.scores.masked_fill_(~visible[..., None], -math.inf)
    return output


class Ranges(NamedTuple):
    """Equation 6, both ways, between scores and their places in the range of training."""

    low: np.ndarray
    width: np.ndarray

    @classmethod
    def of(cls, bounds: np.ndarray) -> "Ranges":
        """Take the lowest and highest scores, `(n, 2)`."""
        return cls(bounds[:, 0], np.maximum(bounds[:, 1] - bounds[:, 0], 1e-9))

    def scores(self, confidences: np.ndarray | float) -> np.ndarray:
        return self.low + confidences * self.width

    def confidences(self, scores: np.ndarray) -> np.ndarray:
        return ((scores - self.low) / self.width).clip(0, 1)


class _PaperDecoding(Decoding):
    """Ends an event at each peak, and starts it where the peak's path began."""

    def __init__(
        self, decoder: PaperDecoder, scorer: BankScorer, streams: int, thresholds: Sequence[float]
    ) -> None:
        self._decoder, self._look_ahead = decoder, scorer.look_ahead
        self._bounds = np.array(decoder.ranges)
        heights = torch.from_numpy(Ranges.of(self._bounds).scores(np.c_[thresholds]))
        heights = heights.to(scorer.bank.transition_logits)
        self._pickers = [PeakPicker(decoder.rules, least, streams) for least in heights]
        self._ages = History(decoder.least_wait + 1)
        self._topology = scorer.bank.topology()
        self._state: TrellisState | None = None

    def push(self, scores: Scores) -> list[Detections]:
        output = self._decoder.advance(self._topology, scores, self._state)
        self._state = state = output.state
        if state is not None and self._decoder.normalisation == "N1":
            # No path enters N1 later, so where none is left, as at a join, the stream starts anew.
            alive = state.scores.flatten(1).amax(1) > -math.inf
            self._state = state._replace(ages=state.ages * alive[:, None, None])
        self._ages.append(output.ages.transpose(0, 1).cpu().numpy())
        return [self._detections(*picker.push(output.scores)) for picker in self._pickers]

    def flush(self) -> list[Detections]:
        return [self._detections(*picker.push(None)) for picker in self._pickers]

    def _detections(
        self, streams: np.ndarray, ends: np.ndarray, models: np.ndarray, heights: np.ndarray
    ) -> Detections:
        if len(ends) == 0:
            return NOTHING
        ages = self._ages.at(ends)[np.arange(len(ends)), streams, models]
        starts = (ends + 1 - ages.clip(1, self._decoder.memory)).clip(0)
        confidences = Ranges.of(self._bounds[models]).confidences(heights)
        decided = ends + self._decoder.least_wait + self._look_ahead
        return Detections(streams, models, starts, ends, decided, confidences)


class _Curves:
    """The paper's smoothed scores, as places in each model's range."""

    def __init__(self, decoder: PaperDecoder, scorer: BankScorer) -> None:
        self._decoder, self._topology = decoder, scorer.bank.topology()
        self._ranges = Ranges.of(np.array(decoder.ranges))
        self._state: TrellisState | None = None
        self._recent: Tensor | None = None

    def __call__(self, rows: Scores) -> Tensor:
        output = self._decoder.advance(self._topology, rows, self._state)
        scores, self._state = output.scores, output.state
        before, after = self._decoder.rules.smoothing_before, self._decoder.rules.smoothing_after
        if self._recent is None:
            self._recent = scores.new_full((len(scores), before, scores.shape[2]), -torch.inf)
        scores = torch.cat([self._recent, scores], 1)
        ready = max(before, scores.shape[1] - after)
        self._recent = scores[:, ready - before :].clone()
        smoothed = smooth(scores, before, after)[:, before:ready]
        return torch.from_numpy(self._ranges.confidences(smoothed.cpu().numpy()))
