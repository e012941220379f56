"""Morguet and Lang's decisions: normalised scores of each model alone, and their peaks."""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from torchspot.detection.history import History
from torchspot.detection.peaks import LONGEST, PeakPicker, PeakRules
from torchspot.detection.stream import Detections
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Scored
from torchspot.ops.trellis import Topology, TrellisOutput, TrellisState, trellis


class PeakDecoder(BaseModel):
    """The paper's settings, and each model's lowest and highest score in training.

    A confidence is a peak's place in that range, so the threshold is one minus the paper's S_rel.
    """

    kind: Literal["peaks"] = "peaks"
    normalisation: Literal["N1", "N2"]
    entry_weight: float = Field(ge=-1e30, le=1e30)
    constant_length: int = Field(ge=0, le=LONGEST)
    rules: PeakRules
    ranges: list[tuple[float, float]]
    memory: int = Field(ge=1, le=1_000_000)
    end_shift: Literal[0] = 0

    @property
    def least_wait(self) -> int:
        """The steps from an event's end until it can be final."""
        return self.rules.wait

    def start(
        self, bank: HMMBank, stride: int, streams: int, threshold: float, max_wait: int
    ) -> "PeakDecoding":
        """Return the state in which to decode new streams."""
        return PeakDecoding(self, bank, streams, threshold)

    def scores(self, bank: HMMBank, scored: Scored, visible: Tensor) -> Tensor:
        """Return the paper's output scores `(batch, steps, models)`, before smoothing."""
        return self.advance(bank.topology(), scored.emissions, visible).scores

    def advance(
        self,
        topology: Topology,
        emissions: Tensor,
        visible: Tensor,
        state: TrellisState | None = None,
    ) -> TrellisOutput:
        """Run the normalised trellis on."""
        settings = self.normalisation == "N2", self.entry_weight, self.constant_length
        return normalised_trellis(topology, emissions, visible, state, *settings)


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
    if not visible.all():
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


class PeakDecoding:
    """Ends an event at each peak, and starts it where the peak's path began."""

    def __init__(self, decoder: PeakDecoder, bank: HMMBank, streams: int, threshold: float) -> None:
        self._decoder, self._bank = decoder, bank
        self._bounds = np.array(decoder.ranges)
        thresholds = torch.from_numpy(Ranges.of(self._bounds).scores(threshold))
        self._picker = PeakPicker(decoder.rules, thresholds.to(bank.transition_logits), streams)
        self._ages = History(decoder.least_wait + 1)
        self._topology = bank.topology()
        self._state: TrellisState | None = None

    def push(self, scored: Scored, visible: Tensor, last: bool) -> list[Detections]:
        """Take the next steps, and return the events that are now final."""
        output = self._decoder.advance(self._topology, scored.emissions, visible, self._state)
        self._state = output.state
        self._ages.append(output.ages.transpose(0, 1).cpu().numpy())
        streams, ends, models, heights = self._picker.push(output.scores, last)
        if len(ends) == 0:
            return []
        ages = self._ages.at(ends)[np.arange(len(ends)), streams, models]
        starts = (ends + 1 - ages.clip(1, self._decoder.memory)).clip(0)
        confidences = Ranges.of(self._bounds[models]).confidences(heights)
        decided = ends + self._decoder.least_wait + self._bank.look_ahead
        return [Detections(streams, models, starts, ends, decided, confidences)]
