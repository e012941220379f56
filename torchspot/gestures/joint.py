"""The default decisions: one Viterbi pass over all models and the background."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from torchspot.detection.confidence import confidence
from torchspot.detection.history import History
from torchspot.detection.paths import PathTracer
from torchspot.detection.stream import Detections
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Scored
from torchspot.ops.jit import jit
from torchspot.ops.trellis import Topology, TrellisOutput, TrellisState, trellis

BEAM = 3.0
"""A rival path this close to the best one holds a decision up."""

MOST_BONUS = 3.0
TYPICAL_GAIN = 4.0
"""The log-odds of a step in a clear gesture. Generative scores are tempered to this."""

PRIOR_WEIGHTS = (-1.5, 1.0, 0.6, -0.15, -0.03)
"""Of the confidence: an intercept, then an event's score, clarity, shortness and longness."""


class JointDecoder(BaseModel):
    """Calibrated settings of the joint pass. Durations are in steps, and shifts in ticks."""

    kind: Literal["joint"] = "joint"
    temperature: float = Field(default=1.0, gt=0)
    entry_weight: float = -3.0
    bonus: float = 1.5  # For each step in a gesture, against the cost of its transitions.
    weights: tuple[float, float, float, float, float] = PRIOR_WEIGHTS
    log_lengths: list[tuple[float, float]] = []  # Each class's mean and spread.
    start_shift: int = 0
    end_shift: int = 0
    memory: int = Field(default=2000, ge=1, le=1_000_000)
    least_wait: Literal[1] = 1

    def start(
        self, bank: HMMBank, stride: int, streams: int, threshold: float, max_wait: int
    ) -> "JointDecoding":
        """Return the state in which to decode new streams."""
        return JointDecoding(JointPass(self, bank, stride, streams, max_wait), threshold)

    def scores(self, bank: HMMBank, scored: Scored, visible: Tensor) -> Tensor:
        """Return the log-odds `(batch, steps, models)` that each gesture ends at each step."""
        return JointPass(self, bank, 1, len(visible), 1).advance(scored.emissions, visible).scores


class Proposals(NamedTuple):
    """Candidate events before any threshold."""

    detections: Detections
    evidence: np.ndarray  # (events, 4), in the order of the confidence's weights
    entered: np.ndarray  # The tick at which each one's path began.


class JointPass:
    """Proposes events. `entry_weights` and `bonuses`, `(streams,)`, override the decoder's."""

    def __init__(
        self,
        decoder: JointDecoder,
        bank: HMMBank,
        stride: int,
        streams: int,
        max_wait: int,
        entry_weights: np.ndarray | None = None,
        bonuses: np.ndarray | None = None,
    ) -> None:
        self.decoder, self.stride, self.streams = decoder, stride, streams
        self._look_ahead = bank.look_ahead
        self._entry = np.atleast_1d(
            decoder.entry_weight if entry_weights is None else entry_weights
        )
        self._bonus = np.atleast_1d(decoder.bonus if bonuses is None else bonuses)
        transitions = bank.transitions().detach().float()
        entry, bonus = (torch.from_numpy(a).to(transitions) for a in (self._entry, self._bonus))
        # Scaling all else up by the temperature spares a pass over the emissions.
        transitions = (transitions + bonus.view(-1, 1, 1, 1)) * decoder.temperature
        self._topology = Topology.of(transitions, bank.state_counts)
        self._entry_weights = entry[:, None] * decoder.temperature
        self._state: TrellisState | None = None
        self._tracer = PathTracer(streams, max_wait, decoder.memory, decoder.temperature)
        self._cues = History(decoder.memory + max_wait + 1)

    def advance(self, emissions: Tensor, visible: Tensor) -> TrellisOutput:
        """Run the trellis on. A step with nothing to see gains nothing."""
        temperature = self.decoder.temperature
        if not visible.all():
            caps = torch.where(visible, torch.inf, -MOST_BONUS * temperature)
            emissions = emissions.mT.minimum(caps[..., None, None]).mT
        output = trellis(
            emissions,
            self._topology,
            self._state,
            entry="coupled",
            entry_weight=self._entry_weights,
            beam=BEAM * temperature,
        )
        self._state = output.state
        return output

    def push(self, scored: Scored, visible: Tensor, last: bool) -> Proposals | None:
        """Take the next steps, and return the candidates that are now final, if any."""
        if scored.cues is not None:
            self._cues.append(scored.cues.transpose(0, 1).cpu().numpy())
        found = self._tracer.push(self.advance(scored.emissions, visible), last)
        if len(found.ends) == 0:
            return None
        streams, models, entered, ends, decided, scores = found
        steps = ends - entered + 1
        entry, bonus = (values[streams % len(values)] for values in (self._entry, self._bonus))
        odds = np.maximum(scores - entry - (bonus - 1) * (steps - 1), 0)
        if self._cues.count == 0:
            starts, clarity = entered, np.log(np.minimum(odds / steps / TYPICAL_GAIN, 2) + 0.01)
        else:
            first = int(entered.min())
            cues = self._cues.span(first, self._cues.count)
            starts, clarity = _read_cues(cues, streams, models, entered - first, ends - first)
            starts = (starts + first).clip(np.maximum(ends - self.decoder.memory, 0), ends)
        oddness = np.zeros(len(ends))
        if self.decoder.log_lengths:
            mean, spread = np.array(self.decoder.log_lengths)[models].T
            oddness = ((np.log(ends + 1 - starts) - mean) / spread).clip(-6, 15)
        short, long = np.minimum(oddness, 0) ** 2, np.maximum(oddness, 0) ** 2
        evidence = np.stack([np.log1p(odds), clarity, short, long], 1)

        stride = self.stride
        known = (decided + self._look_ahead + 1) * stride - 1
        last_ticks = np.minimum((ends + 1) * stride - 1 + self.decoder.end_shift, known).clip(0)
        first_ticks = np.rint(starts * stride).astype(int) + self.decoder.start_shift
        chances = confidence(evidence, np.array(self.decoder.weights))
        chances *= steps < self.decoder.memory  # A stuck sensor, however well it fits a state.
        bounds = first_ticks.clip(0, last_ticks), last_ticks
        return Proposals(
            Detections(streams, models, *bounds, known, chances), evidence, entered * stride
        )


class JointDecoding:
    """Keeps the proposals that reach a threshold, and keeps them apart."""

    def __init__(self, source: JointPass, threshold: float) -> None:
        self._source, self._threshold = source, threshold
        self._latest = np.full((source.streams, 3), -1)

    def push(self, scored: Scored, visible: Tensor, last: bool) -> list[Detections]:
        """Take the next steps, and return the events that are now final."""
        proposals = self._source.push(scored, visible, last)
        return [] if proposals is None else [accepted(proposals, self._threshold, self._latest)]


def accepted(proposals: Proposals, threshold: float, latest: np.ndarray) -> Detections:
    """Keep the confident proposals, apart. `latest` holds each stream's last, and is updated."""
    confident = proposals.detections.confidences >= threshold
    found = proposals.detections.where(confident)
    return found.where(_separate(*found[:4], proposals.entered[confident], latest))


@jit
def _read_cues(
    cues: np.ndarray, streams: np.ndarray, models: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each event's start, as its steps vote for it, and the log-odds of its class."""
    voted, clarity = np.empty(len(ends)), np.empty(len(ends))
    for event in range(len(ends)):
        rows = cues[starts[event] : ends[event] + 1, streams[event] % cues.shape[1]]
        chances = rows[:, models[event]].astype(np.float64)
        votes = starts[event] + np.arange(len(rows)) + 0.5 - rows[:, -1]
        # A reweighted mean resists outliers as a median does, but does not jump with rounding.
        middle = (votes * chances).sum() / (chances.sum() + 1e-30)
        for _ in range(10):
            weights = (chances + 1e-9) / np.maximum(np.abs(votes - middle), 1.0)
            middle = (votes * weights).sum() / weights.sum()
        sure = min(max((chances**2).sum() / (chances.sum() + 1e-30), 1e-3), 0.999)
        voted[event], clarity[event] = middle, np.log(sure / (1 - sure))
    return voted, clarity


@jit
def _separate(
    streams: np.ndarray,
    models: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    entered: np.ndarray,
    latest: np.ndarray,
) -> np.ndarray:
    """Move each start past the last end. Drop what only prolongs an event already given out."""
    kept = np.zeros(len(ends), np.bool_)
    for event in range(len(ends)):
        model, began, ended = latest[streams[event]]
        prolongs = models[event] == model and 2 * entered[event] < began + ended
        kept[event] = ends[event] > ended and not prolongs
        if kept[event]:
            starts[event] = max(starts[event], ended + 1)
            latest[streams[event]] = models[event], entered[event], ends[event]
    return kept
