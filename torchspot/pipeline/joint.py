"""Gestures and states, by one Viterbi pass over all labels' models and the background."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.events import Kind
from torchspot.ops.jit import jit
from torchspot.pipeline.decoder import LONGEST_WAIT, Decoder, Decoding, Detections
from torchspot.pipeline.joint_pass import JointPass, Proposals
from torchspot.pipeline.scorer import Scores
from torchspot.pipeline.scorers import BankScorer

PRIOR_WEIGHTS = (-1.5, 1.0, 0.6, -0.15, -0.03)
"""Of the confidence: an intercept, then an event's score, clarity, shortness and longness."""

Shift = Annotated[int, Field(ge=-LONGEST_WAIT, le=LONGEST_WAIT)]


class JointDecoder(Decoder):
    """Calibrated settings of the joint pass. Durations are in rows, and shifts in steps."""

    kind: Literal["joint"] = "joint"
    batched: ClassVar = ("entry_weight", "bonus")

    temperature: float = Field(default=1.0, gt=0)
    entry_weight: float = -3.0
    bonus: float = 1.5  # For each row of a gesture, against the cost of its transitions.
    weights: tuple[float, float, float, float, float] = PRIOR_WEIGHTS
    log_lengths: tuple[tuple[float, Annotated[float, Field(gt=0)]], ...] = ()  # Means and spreads.
    lasting: tuple[int, ...] = ()  # The labels that are states.
    start_shift: Shift = 0
    end_shift: Shift = 0
    memory: int = Field(default=2000, ge=1, le=LONGEST_WAIT)
    bounded: bool = False  # Whether what outlasts `memory` is no event. So it was in format 1.

    @property
    def least_wait(self) -> int:
        return 1

    @property
    def longest_event(self) -> int:
        return self.memory

    @property
    def end_lead(self) -> int:
        return max(0, -self.end_shift)

    def kind_of(self, label: int) -> Kind:
        return "state" if label in self.lasting else "gesture"

    def suits(self, scorer: Any) -> bool:
        count = len(scorer.labels)
        known = set(self.lasting) <= set(range(count)) and len(self.log_lengths) in (0, count)
        return known and isinstance(scorer, BankScorer)

    def start(
        self,
        scorer: BankScorer,
        streams: int,
        thresholds: Sequence[float],
        max_wait: int,
        **batched: np.ndarray,
    ) -> Decoding:
        source = JointPass(self, scorer.bank, scorer.stride, streams, max_wait, **batched)
        return _JointDecoding(source, thresholds)

    def label_scores(self, scorer: BankScorer, scores: Scores) -> Tensor:
        return JointPass(self, scorer.bank, 1, 1, 1).advance(scores).scores

    def curves(self, scorer: BankScorer, streams: int) -> Callable[[Scores], Tensor]:
        # A pass that may not wait proposes an event wherever a label's end is the best path.
        hasty = JointPass(self, scorer.bank, 1, streams, max_wait=0)

        def curve(scores: Scores) -> Tensor:
            first = hasty.rows + scorer.look_ahead
            confidences = np.zeros(scores.values.shape[:3], np.float32)
            if proposals := hasty.push(scores):
                found = proposals.detections
                confidences[found.streams, found.decided - first, found.labels] = found.confidences
            return torch.from_numpy(confidences)

        return curve


class _JointDecoding(Decoding):
    """Keeps the proposals that reach a threshold, and keeps them apart."""

    def __init__(self, source: JointPass, thresholds: Sequence[float]) -> None:
        self._source, self._thresholds = source, thresholds
        self._latest = np.full((len(thresholds), source.streams, 3), -1)

    def push(self, scores: Scores) -> list[Detections]:
        return self._accepted(self._source.push(scores))

    def flush(self) -> list[Detections]:
        return self._accepted(self._source.undecided())

    def under_way(self) -> tuple[Detections, np.ndarray]:
        if (proposals := self._source.under_way()) is None:
            return super().under_way()
        found = self._kept(proposals, self._thresholds[0], self._latest[0].copy())
        return found, self._source.progress(found)

    def open_starts(self) -> np.ndarray | None:
        starts = self._source.open_starts()
        # A bout that follows an event at once is made to start just after it.
        return None if starts is None else np.append(starts, self._latest[..., 2] + 1)

    def _accepted(self, proposals: Proposals | None) -> list[Detections]:
        if proposals is None:
            return []
        pairs = zip(self._thresholds, self._latest, strict=True)
        return [self._kept(proposals, threshold, latest) for threshold, latest in pairs]

    def _kept(self, proposals: Proposals, threshold: float, latest: np.ndarray) -> Detections:
        confident = proposals.detections.confidences >= threshold
        found, entered = proposals.detections.where(confident), proposals.entered[confident]
        return found.where(_separate(*found[:4], entered, self._source.lasting, latest))


@jit
def _separate(
    streams: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    entered: np.ndarray,
    lasting: np.ndarray,
    latest: np.ndarray,
) -> np.ndarray:
    """Move each start past the last end. Drop what only prolongs a gesture already given out.

    `latest` holds the label, entry and end of each stream's last event, and is updated.
    """
    kept = np.zeros(len(ends), np.bool_)
    for event in range(len(ends)):
        label, began, ended = last = latest[streams[event]]
        prolongs = labels[event] == label and 2 * entered[event] < began + ended
        kept[event] = ends[event] > ended and (lasting[labels[event]] or not prolongs)
        if kept[event]:
            starts[event] = max(starts[event], ended + 1)
            # Assigning a whole row would take a second longer to compile.
            last[0], last[1], last[2] = labels[event], entered[event], ends[event]
    return kept
