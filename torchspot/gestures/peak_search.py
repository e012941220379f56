"""Morguet and Lang's decisions under many settings at once.

Trellis, smoothing, peaks and the last two rules each run once for each distinct value of what
they depend on, with those values as the batch.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.evaluation.search import batch_size, distinct
from torchspot.evaluation.tally import Intervals, tally
from torchspot.gestures.decoder import Ranges, normalised_trellis
from torchspot.hmm.bank import HMMBank
from torchspot.lazy import pd
from torchspot.ops.peaks import Peaks, far_enough, find_peaks, smooth
from torchspot.pipeline.peaks import NEVER
from torchspot.progress import Progress, silent
from torchspot.training.segments import Span

CHUNK = 4096
REACHES = ["smoothing_before", "smoothing_after", "peak_before", "peak_after"]

APART = 2**32
"""Streams are numbered this many frames apart, so that no rule and no match spans two."""


class FeatureStream(NamedTuple):
    """A stream's features `(time, features)`, what is visible `(time,)`, and its examples."""

    features: Tensor
    visible: Tensor
    spans: Sequence[Span]


class Emitted:
    """Streams with a bank's emissions, which every setting shares."""

    @torch.no_grad()
    def __init__(self, bank: HMMBank, streams: Iterable[FeatureStream]) -> None:
        self.bank, self.streams = bank, list(streams)
        self.emissions = [
            [bank.log_likelihoods(chunk[None]) for chunk in stream.features.split(CHUNK)]
            for stream in self.streams
        ]
        self.lengths = np.array([len(stream.features) for stream in self.streams])
        rows = [
            (bank.labels.index(label), APART * n + start, APART * n + stop - 1)
            for n, stream in enumerate(self.streams)
            for label, start, stop in stream.spans
        ]
        table = np.array(rows, int).reshape(-1, 3)
        self.truth = Intervals(table[:, 0], table[:, 1:])

    def scores(self, own_lengths: bool, weights: Tensor, lengths: Tensor, gap: int) -> Tensor:
        """Return `(settings, time, models)`, with `gap` frames of `-inf` after each stream."""
        parts, topology = [], self.bank.topology()
        for chunks, stream in zip(self.emissions, self.streams, strict=True):
            state = None
            for chunk, visible in zip(chunks, stream.visible[None].split(CHUNK, 1), strict=True):
                output = normalised_trellis(
                    topology, chunk, visible, state, own_lengths, weights[:, None], lengths
                )
                parts.append(output.scores)
                state = output.state
            parts.append(chunk.new_full((len(weights), gap, chunk.shape[2]), -math.inf))
        return torch.cat(parts, 1)

    def numbered(self, frames: np.ndarray, gap: int) -> np.ndarray:
        """Turn places in `scores` into the frames that `truth` counts in."""
        starts = np.append(0, (self.lengths + gap).cumsum())
        stream = starts.searchsorted(frames, "right") - 1
        return frames - starts[stream] + APART * stream


@torch.no_grad()
def search_peaks(
    settings: pd.DataFrame,
    training: Emitted,
    tested: Emitted,
    tolerance: float,
    progress: Progress = silent,
) -> np.ndarray:
    """Return `tally`'s counts `(settings, 4)` on `tested`, with score ranges from `training`.

    The columns are those of `PaperSettings`, with durations in frames.
    """
    column = {str(name): values.to_numpy() for name, values in settings.items()}
    device, models = tested.bank.state_counts.device, len(tested.bank.labels)
    gap = 1 + int(settings[REACHES].to_numpy().max(initial=0))
    sides = [training] if tested is training else [training, tested]
    size = batch_size(models * max(int((side.lengths + gap).sum()) for side in sides), device)
    counts, done = np.zeros((len(settings), 4), int), 0

    def tensors(values: np.ndarray) -> Sequence[Tensor]:
        return torch.from_numpy(values).to(device).unbind(1)

    def after(rows: np.ndarray, places: np.ndarray, *names: str) -> Iterable:
        return distinct(rows, [places, *(column[name][rows] for name in names)], size)

    for own_lengths in (False, True):
        rows = np.flatnonzero((column["normalisation"] == "N2") == own_lengths)
        weights = column["entry_weight"][rows] * own_lengths
        lengths = column["constant_length"][rows] * (not own_lengths)
        for paths in distinct(rows, [weights, lengths], size):
            weight, length = tensors(paths.values)
            scores = [side.scores(own_lengths, weight, length, gap) for side in sides]
            for means in after(paths.rows, paths.places, *REACHES[:2]):
                source, back, ahead = tensors(means.values)
                smoothed = [smooth(side[source], back, ahead) for side in scores]
                ranges = score_ranges(smoothed[0])
                for rules in after(means.rows, means.places, *REACHES[2:]):
                    source, back, ahead = tensors(rules.values)
                    counts[rules.rows] = _decided(
                        find_peaks(smoothed[-1][source], back, ahead),
                        ranges[rules.values[:, 0]],
                        rules.places,
                        1 - column["relative_threshold"][rules.rows],
                        column["least_distance"][rules.rows],
                        (tested, gap, tolerance),
                    )
                    done += len(rules.rows)
                    progress("Searching the decisions", done, len(counts))
    return counts


def score_ranges(smoothed: Tensor) -> np.ndarray:
    """Return each model's lowest and highest finite score, as `(settings, models, 2)`."""
    high = smoothed.amax(1).nan_to_num(neginf=0.0)
    low = smoothed.nan_to_num(neginf=math.inf).amin(1).minimum(high)
    return torch.stack([low, high], -1).double().cpu().numpy()


def _decided(
    peaks: Peaks,
    ranges: np.ndarray,
    places: np.ndarray,
    thresholds: np.ndarray,
    distances: np.ndarray,
    against: tuple[Emitted, int, float],
) -> np.ndarray:
    """Apply R2 and R4 to a batch's peaks for each row that has a place in it, and count."""
    tested, gap, tolerance = against
    streams, frames, models, heights = (part.cpu().numpy() for part in peaks)
    frames, own = tested.numbered(frames, gap), Ranges.of(ranges[streams, models])
    found = Intervals(models, np.stack([frames, frames], 1))
    chances, batch = own.confidences(heights), len(ranges)
    counts = np.empty((len(places), 4), int)
    size = batch_size(len(frames), torch.device("cpu"))
    for values, rows, variants in distinct(np.arange(len(places)), [thresholds, distances], size):
        kept = heights > own.scores(values[:, :1]).astype(heights.dtype)
        variant, peak = kept.nonzero()
        least = values[:, 1].astype(int).repeat(batch)
        lanes, latest = variant * batch + streams[peak], np.full(len(least), NEVER)
        kept[variant, peak] = far_enough(lanes, frames[peak], least, latest)
        tallied = tally(tested.truth, found, chances, streams, kept, batch, tolerance)
        counts[rows] = tallied[variants, places[rows]]
    return counts
