"""Reading events off a coupled pass, as soon as no rival path can change them."""

from typing import NamedTuple

import numpy as np

from torchspot.ops.jit import jit
from torchspot.ops.trellis import TrellisOutput

NOTHING = -1

LEAST_GAIN = 1e-3
"""Rounding varies with the size of a chunk, so a smaller gain is none."""


class Candidates(NamedTuple):
    """Possible events, in the order of their steps within each stream."""

    streams: np.ndarray
    models: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    decided: np.ndarray  # The step at which each was final.
    scores: np.ndarray


def _candidates(rows: np.ndarray) -> Candidates:
    return Candidates._make([*rows[:, :5].astype(int, order="F").T, rows[:, 5]])


NO_CANDIDATES = _candidates(np.empty((0, 6)))


class PathTracer:
    """Traces the best explanation of each stream back through the models' exits.

    An event is final once every path within the beam began after its end, and at the latest
    `max_wait` steps after. Its score is its log-likelihood ratio against the background, over at
    most `memory` steps, divided by the `temperature`. A step here is one of the trellis.
    """

    def __init__(self, streams: int, max_wait: int, memory: int, temperature: float = 1.0) -> None:
        self.max_wait, self.memory, self.temperature = max_wait, memory, temperature
        self.steps = 0
        ring = memory + max_wait + 2
        # For each step: the model that exited there, its start, and the latest step with an exit.
        self._exits = np.full((streams, ring, 3), NOTHING)
        self._totals = np.zeros((streams, ring))
        self._settled = np.full(streams, NOTHING)

    def push(self, output: TrellisOutput) -> Candidates:
        """Take the next steps, and return the events that are now final."""
        gains, winners = output.scores.max(2)
        ages = output.ages.gather(2, winners[..., None])[..., 0]
        best, *rest = (each.cpu().numpy() for each in (gains, winners, ages, output.open_ages))
        arrays = np.divide(best, self.temperature, dtype=np.float32), *rest
        found = self._traced(arrays, self._exits, self._settled, last=False)
        self.steps += best.shape[1]
        return found

    def undecided(self) -> Candidates:
        """Return the events that are still open, as they would be if the streams ended here."""
        nothing = np.empty((len(self._settled), 0))
        arrays = tuple(nothing.astype(kind) for kind in (np.float32, np.int64, np.int32, np.int32))
        return self._traced(arrays, self._exits.copy(), self._settled.copy(), last=True)

    def recent_starts(self) -> np.ndarray:
        """Return the starts of the exits that may yet become events."""
        recent = np.arange(max(0, self.steps - self.max_wait - 1), self.steps)
        return self._exits[:, recent % self._totals.shape[1], 1].ravel()

    def gained(self, streams: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return what each stream's best explanation gained in its latest `steps`."""
        latest, ring = self.steps - 1, self._totals.shape[1]
        before = latest - np.minimum(steps, self.memory)
        return self._totals[streams, latest % ring] - self._totals[streams, before % ring]

    def _traced(
        self, arrays: tuple[np.ndarray, ...], exits: np.ndarray, settled: np.ndarray, last: bool
    ) -> Candidates:
        state = exits, self._totals, settled, self.steps
        rows = _trace(arrays, *state, self.max_wait, self.memory, last)
        return _candidates(rows) if len(rows) else NO_CANDIDATES


@jit
def _trace(
    chunk: tuple[np.ndarray, ...],
    exits: np.ndarray,
    totals: np.ndarray,
    settled: np.ndarray,
    first_step: int,
    max_wait: int,
    memory: int,
    last: bool,
) -> np.ndarray:
    gains, winners, ages, open_ages = chunk
    streams, steps = gains.shape
    ring = totals.shape[1]
    rows = []
    for stream in range(streams):
        for place in range(steps + last):
            step, closing = first_step + min(place, steps - 1), place == steps
            slot, previous = step % ring, (step - 1) % ring
            if not closing:
                gain = gains[stream, place]
                exits[stream, slot, 0] = winners[stream, place]
                exits[stream, slot, 1] = step + 1 - ages[stream, place]
                exits[stream, slot, 2] = step if gain > LEAST_GAIN else exits[stream, previous, 2]
                totals[stream, slot] = totals[stream, previous] + max(gain, 0)

            while exits[stream, slot, 2] > settled[stream]:
                end = exits[stream, slot, 2]
                start = exits[stream, end % ring, 1]
                while start - 1 > settled[stream] and start > step - max_wait:
                    earlier = exits[stream, (start - 1) % ring, 2]
                    if earlier <= settled[stream] or earlier < step - max_wait:
                        break
                    end, start = earlier, exits[stream, earlier % ring, 1]
                waited = step - end
                unrivalled = closing or (waited > 0 and open_ages[stream, place] <= waited)
                if not unrivalled and waited < max_wait:
                    break
                settled[stream] = end
                # Exits that overlap this event lost to it, but an open path may descend from one.
                for later in range(end + 1, step + 1):
                    if exits[stream, exits[stream, later % ring, 2] % ring, 1] <= end:
                        exits[stream, later % ring, 2] = exits[stream, (later - 1) % ring, 2]
                before = max(start - 1, end - memory)
                score = totals[stream, end % ring] - totals[stream, before % ring]
                model = exits[stream, end % ring, 0]
                for value in (stream, model, start, end, step):
                    rows.append(float(value))
                rows.append(score)
    return np.array(rows).reshape(-1, 6)
