"""The Viterbi pass of the joint decoder, and the evidence for each event that it proposes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.hmm.bank import HMMBank
from torchspot.ops.jit import jit
from torchspot.ops.ragged import within
from torchspot.ops.trellis import Topology, TrellisOutput, TrellisState, trellis
from torchspot.pipeline.confidence import confidence
from torchspot.pipeline.decoder import Detections
from torchspot.pipeline.history import History
from torchspot.pipeline.paths import Candidates, PathTracer
from torchspot.pipeline.scorer import Scores

if TYPE_CHECKING:
    from torchspot.pipeline.joint import JointDecoder

BEAM = 3.0
"""A rival path this close to the best one holds a decision up."""

MOST_BONUS = 3.0
TYPICAL_GAIN = 4.0
"""The log-odds of a row in a clear gesture. Generative scores are tempered to this."""

BOUT_COST = 10.0
"""What beginning a state costs on top of the entry weight. A lesser lapse does not end a bout."""

ANY_LENGTH = 1e3
"""The spread of a label's log-lengths where they are unknown, so that none is odd."""

EARLIEST, LEAD = 0.1, 3.0
"""An event is under way from this share of its usual length, if it leads all rivals by so much."""


class Proposals(NamedTuple):
    """Candidate events before any threshold."""

    detections: Detections
    evidence: np.ndarray  # (events, 4), in the order of the confidence's weights
    entered: np.ndarray  # The step at which each one's path began.


class JointPass:
    """Proposes events. `entry_weight` and `bonus`, `(streams,)`, override the decoder's.

    A gesture passes through its model's states in order. A label that lasts has no order: each of
    its states scores as the best of them does, and staying costs nothing.
    """

    def __init__(
        self,
        decoder: "JointDecoder",
        bank: HMMBank,
        stride: int,
        streams: int,
        max_wait: int,
        entry_weight: np.ndarray | None = None,
        bonus: np.ndarray | None = None,
    ) -> None:
        self.decoder, self.stride, self.streams = decoder, stride, streams
        self._look_ahead = bank.look_ahead
        self.lasting = lasting = np.array([n in decoder.lasting for n in range(len(bank.labels))])
        entries = np.reshape(
            decoder.entry_weight if entry_weight is None else entry_weight, (-1, 1)
        )
        bonuses = np.reshape(decoder.bonus if bonus is None else bonus, (-1, 1))
        self._entry = entries - BOUT_COST * lasting
        self._excess = (bonuses - 1) * ~lasting  # Of the bonus, over what transitions cost.
        usual = [(np.log(count), ANY_LENGTH) for count in bank.states]
        self._log_lengths = np.array(decoder.log_lengths or usual)

        moves = bank.transitions().detach().float()
        moves = moves + torch.from_numpy(bonuses).to(moves)[..., None, None]
        self._states = torch.tensor(decoder.lasting, dtype=torch.long, device=moves.device)
        self._unused = ~within(bank.state_counts[self._states], max(bank.states))
        moves[:, self._states] = 0
        # Scaling all else up by the temperature spares a pass over the emissions.
        self._topology = Topology.of(moves * decoder.temperature, bank.state_counts)
        self._entry_weights = torch.from_numpy(self._entry).to(moves) * decoder.temperature
        self._paths: TrellisState | None = None
        self._tracer = PathTracer(streams, max_wait, decoder.memory, decoder.temperature)
        self._cues = History(decoder.memory + max_wait + 1)

    @property
    def rows(self) -> int:
        """How many rows were pushed."""
        return self._tracer.steps

    def advance(self, scores: Scores) -> TrellisOutput:
        """Run the trellis on. A row with nothing to see gains nothing."""
        emissions, temperature = scores.values, self.decoder.temperature
        if self.decoder.lasting:
            emissions = self._unordered(emissions)
        if torch.compiler.is_compiling() or not scores.visible.all():
            caps = torch.where(scores.visible, torch.inf, -MOST_BONUS * temperature)
            emissions = emissions.mT.minimum(caps[..., None, None]).mT
        output = trellis(
            emissions,
            self._topology,
            self._paths,
            entry="coupled",
            entry_weight=self._entry_weights,
            beam=BEAM * temperature,
        )
        self._paths = output.state
        if not self.decoder.lasting:
            return output
        # A bout holds its decision up for as long as going on beats beginning anew.
        behind = output.scores[..., self._states] - output.scores.amax(2, True).clamp_min(0)
        going_on = output.ages[..., self._states] * (
            behind > self._entry_weights[:, None, self._states]
        )
        return output._replace(open_ages=output.open_ages.maximum(going_on.amax(2)))

    def push(self, scores: Scores) -> Proposals | None:
        """Take the next rows, and return the candidates that are now final, if any."""
        if scores.cues is not None:
            self._cues.append(scores.cues.transpose(0, 1).cpu().numpy())
        found = self._tracer.push(self.advance(scores))
        return self._judged(found) if len(found.ends) else None

    def undecided(self) -> Proposals:
        """Return the candidates that are still open, as they would be if the streams ended here."""
        return self._judged(self._tracer.undecided())

    def under_way(self) -> Proposals | None:
        """Return each stream's open candidates, and after them its best unfinished path, if any."""
        if self._paths is None:
            return None
        scores, states = self._paths.scores.max(2)
        ages = self._paths.ages.gather(2, states[..., None])[..., 0].cpu().numpy()
        scores = scores.cpu().numpy() / self.decoder.temperature
        streams, labels = np.arange(self.streams), scores.argmax(1)
        best, rows = scores[streams, labels], ages[streams, labels].astype(int)
        scores[streams, labels] = -np.inf
        alive = best > -BEAM
        clear = (best > scores.max(1) + LEAD) & (rows >= EARLIEST * self._usual_rows(labels))
        ended, leading = self._tracer.undecided(), alive & clear
        if len(ended.ends) == 0 and not leading.any():
            return None
        now = np.full(self.streams, self.rows - 1)
        gains = best + self._tracer.gained(streams, rows)
        leaders = Candidates(streams, labels, now + 1 - rows, now, now, gains)
        # A path takes the place of the exits that it mostly covers.
        covered = 2 * leaders.starts[ended.streams] < ended.starts + ended.ends + 1
        kept = np.append(~(covered & alive[ended.streams]), leading)
        columns = (np.concatenate(pair)[kept] for pair in zip(ended, leaders, strict=True))
        return self._judged(Candidates._make(columns), np.flatnonzero(kept) >= len(ended.ends))

    def progress(self, found: Detections) -> np.ndarray:
        """Return the share of its label's usual length that has passed since each start."""
        rows = self.rows + self._look_ahead - found.starts / self.stride
        return (rows / self._usual_rows(found.labels)).clip(0, 1)

    def open_starts(self) -> np.ndarray | None:
        """Return the steps at which the states that are yet to end may have begun."""
        if not self.decoder.lasting or self._paths is None:
            return None
        entered = self.rows - self._paths.ages[:, self._states].cpu().numpy()
        return self._first_steps(np.append(entered, self._tracer.recent_starts()))

    def _usual_rows(self, labels: np.ndarray) -> np.ndarray:
        return np.exp(self._log_lengths[labels, 0])

    def _first_steps(self, rows: np.ndarray) -> np.ndarray:
        return (np.rint(rows * self.stride).astype(int) + self.decoder.start_shift).clip(0)

    def _unordered(self, emissions: Tensor) -> Tensor:
        """Give a lasting label's states their best score. One wild row must not end a bout."""
        best = emissions[:, :, self._states].masked_fill(self._unused, -torch.inf).amax(3, True)
        floor = -TYPICAL_GAIN * self.decoder.temperature
        emissions = emissions.clone()
        emissions[:, :, self._states] = best.where(best == -torch.inf, best.clamp_min(floor))
        return emissions

    def _judged(self, found: Candidates, unfinished: np.ndarray | bool = False) -> Proposals:
        """Place the candidates' bounds, and weigh their evidence."""
        decoder, stride = self.decoder, self.stride
        streams, labels, begun, ends, decided, scores = found
        entered, lasting = np.maximum(begun, ends + 1 - decoder.memory), self.lasting[labels]
        rows = ends - entered + 1
        entry, excess = (x[streams % len(x), labels] for x in (self._entry, self._excess))
        odds = np.maximum(scores - entry - excess * (rows - 1), 0)
        if self._cues.count == 0 or len(ends) == 0:
            starts, clarity = entered, np.log(np.minimum(odds / rows / TYPICAL_GAIN, 2) + 0.01)
        else:
            first = int(entered.min())
            cues = self._cues.span(first, self._cues.count)
            starts, clarity = _read_cues(cues, streams, labels, entered - first, ends - first)
            starts = (starts + first).clip(np.maximum(ends - decoder.memory, 0), ends)
        starts = np.where(lasting, begun, starts)
        mean, spread = self._log_lengths[labels].T
        oddness = ((np.log(ends + 1 - starts) - mean) / spread).clip(-6, 15)
        short = np.minimum(oddness, 0) ** 2 * np.logical_not(unfinished)
        long = np.maximum(oddness, 0) ** 2 * ~lasting
        evidence = np.stack([np.log1p(odds), clarity, short, long], 1)

        known = (decided + self._look_ahead + 1) * stride - 1
        last_steps = np.minimum((ends + 1) * stride - 1 + decoder.end_shift, known).clip(0)
        chances = confidence(evidence, np.array(decoder.weights))
        if decoder.bounded:
            chances *= rows < decoder.memory
        bounds = np.minimum(self._first_steps(starts), last_steps), last_steps
        detections = Detections(streams, labels, *bounds, known, chances)
        return Proposals(detections, evidence, entered * stride)


@jit
def _read_cues(
    cues: np.ndarray, streams: np.ndarray, models: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each event's start, as its rows vote for it, and the log-odds of its class."""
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
