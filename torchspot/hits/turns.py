"""Hits as peaks that support or contradict each other, since two players take turns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.hits.scorer import RacketScorer
from torchspot.ops.jit import jit
from torchspot.pipeline.confidence import confidence
from torchspot.pipeline.decoder import NOTHING, Detections
from torchspot.pipeline.peaks import LONGEST, InstantDecoder, InstantDecoding, PeakPicker
from torchspot.pipeline.scorer import Scorer, Scores

PAST_REPLIES = 4
"""A peak is judged with those of so many times `slowest` before it."""

STREAM, STEP, IS_OWN, HEIGHT, SURENESS, LABEL = range(6)
"""The columns of a table of peaks."""


class TurnDecoder(InstantDecoder):
    """Replaces a peak's height by its log-odds over all ways in which the play may have gone.

    `trust` has the offset and the factor that make a height the log-odds of its peak alone.
    A reply comes from `quickest` to `slowest` steps after a hit. A hit out of turn costs
    `strictness` in log-odds, and the start of a rally half as much. A decision waits for the
    reply as far as the delay allows.
    """

    kind: Literal["turns"] = "turns"  # type: ignore[assignment]
    trust: tuple[float, float] = (0.0, 1.0)
    quickest: int = Field(ge=0, le=LONGEST)
    slowest: int = Field(ge=1, le=LONGEST)
    strictness: float = Field(ge=0, le=100)

    def suits(self, scorer: Any) -> bool:
        return isinstance(scorer, RacketScorer)

    def curves(self, scorer: Scorer, streams: int) -> Callable[[Scores], Tensor]:
        """A curve shows each moment judged alone."""
        alone = InstantDecoder(rules=self.rules, weights=(*self.trust, self.weights[2]))
        return alone.curves(scorer, streams)

    def start(
        self, scorer: Scorer, streams: int, thresholds: Sequence[float], max_wait: int, **_: Any
    ) -> "TurnDecoding":
        spare = max_wait - self.least_wait
        ahead = min(self.slowest, spare) if spare >= max(1, self.quickest) else 0
        return TurnDecoding(self, scorer, streams, thresholds, ahead)


class TurnDecoding(InstantDecoding):
    """Each player is a stream, whose `cues` are the odds of a hit by anyone else."""

    def __init__(
        self,
        decoder: TurnDecoder,
        scorer: Scorer,
        streams: int,
        thresholds: Sequence[float],
        ahead: int,
    ) -> None:
        super().__init__(decoder, scorer, streams, thresholds)
        self._decoder, self._ahead, self._back = decoder, ahead, PAST_REPLIES * decoder.slowest
        self._others = PeakPicker(decoder.rules, None, streams)
        self._peaks = np.empty((0, 6))
        self._open: float = -decoder.least_wait - ahead  # The first step that is yet to be judged.

    def propose(self, scores: Scores | None) -> tuple[Detections, np.ndarray]:
        peaks, first, decoder = self._with_new_peaks(scores), self._open, self._decoder
        self._open += math.inf if scores is None else scores.values.shape[1]
        self._peaks = peaks[peaks[:, STEP] >= self._open - self._back]
        is_due = (peaks[:, IS_OWN] > 0) & (first <= peaks[:, STEP]) & (peaks[:, STEP] < self._open)
        if not is_due.any():
            return NOTHING, np.empty((0, 2))
        rules = decoder.quickest, decoder.slowest, decoder.strictness
        odds = turn_odds(peaks, np.flatnonzero(is_due), self._back, self._ahead, *rules)
        evidence = np.column_stack([odds, peaks[is_due, SURENESS]])
        streams, labels, steps = peaks[is_due][:, [STREAM, LABEL, STEP]].astype(int).T
        times = steps, steps, steps + self._wait + self._ahead
        return Detections(streams, labels, *times, confidence(evidence, self._weights)), evidence

    def _with_new_peaks(self, scores: Scores | None) -> np.ndarray:
        own, evidence = super().propose(scores)
        cues = None if scores is None else scores.cues
        streams, steps, _, heights = self._others.push(None if cues is None else torch.log(cues))
        blank = np.zeros(len(steps))
        mine = own.streams, own.ends, np.ones(len(evidence)), evidence, own.labels
        theirs = streams, steps, blank, heights, blank, blank
        new, (offset, factor) = (
            np.vstack([*map(np.column_stack, (mine, theirs))]),
            self._decoder.trust,
        )
        new[:, HEIGHT] = offset + factor * new[:, HEIGHT]
        peaks = np.vstack([self._peaks, new])
        return peaks[np.lexsort(peaks[:, [IS_OWN, STEP, STREAM]].T)]


@jit
def turn_odds(
    peaks: np.ndarray,
    due: np.ndarray,
    back: int,
    ahead: int,
    quickest: int,
    slowest: int,
    strictness: float,
) -> np.ndarray:
    """Return the log-odds that each `due` row of `peaks` is a hit, given those around it.

    The rows are in order of stream and step. Every subset of them is a way that play may have gone.
    """
    odds = np.empty(len(due))
    for number, peak in enumerate(due):
        stream, step, first, stop = peaks[peak, STREAM], peaks[peak, STEP], peak, peak
        while (
            first and peaks[first - 1, STREAM] == stream and peaks[first - 1, STEP] >= step - back
        ):
            first -= 1
        while stop < len(peaks) and peaks[stop, STREAM] == stream:
            if peaks[stop, STEP] > step + ahead:
                break
            stop += 1
        # The total weight of the ways that end in each peak, without and with the one in question.
        ending = np.full((stop - first, 2), -np.inf)
        totals = np.array([0.0, -np.inf])
        for last in range(first, stop):
            ways = np.array([-strictness / 2, -np.inf])
            for before in range(first, last):
                gap = peaks[last, STEP] - peaks[before, STEP]
                if peaks[last, IS_OWN] == peaks[before, IS_OWN]:
                    cost = strictness if gap <= 2 * slowest else strictness / 2
                else:
                    cost = strictness if gap < quickest else (gap > slowest) * strictness / 2
                for has in range(2):
                    ways[has] = np.logaddexp(ways[has], ending[before - first, has] - cost)
            if last == peak:
                ways[0], ways[1] = -np.inf, ways[0]
            for has in range(2):
                ending[last - first, has] = ways[has] + peaks[last, HEIGHT]
                totals[has] = np.logaddexp(totals[has], ending[last - first, has])
        odds[number] = totals[1] - totals[0]
    return odds
