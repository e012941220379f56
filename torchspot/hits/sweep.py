"""The paper's exhaustive searches and its holdout of the fusion, as batches.

A table has a row for each setting, in frames and pixels, with the share of held-out hits, of other
moments and of both that it gets right: `hit_rate`, `other_rate` and `total_rate`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.evaluation.search import batch_size, grid
from torchspot.hits.scales import RIDGE, image_vectors, path_vectors, window_offsets, with_changes
from torchspot.hits.settings import SWITCHES, CoarseGrid, FineGrid
from torchspot.hits.tape import HitTape, Samples
from torchspot.lazy import pd
from torchspot.ops.projections import (
    best_split,
    class_rates,
    discriminant,
    least_squares,
    span_coordinates,
)
from torchspot.ops.windows import gaussian_smooth
from torchspot.pipeline.settings import Settings, in_frames
from torchspot.progress import Progress, silent

RATES = ["hit_rate", "other_rate", "total_rate"]

LONGEST_S = 20

SHORT_WINDOW = 16
"""A shorter path is often so straight that its angles nearly cancel, and needs double precision.

For longer ones single precision is enough, since the ridge keeps LDA well conditioned.
"""

COPIES = 8
"""About so many arrays of a batch's windows exist at once."""


def settings_table(values: CoarseGrid | FineGrid, fps: float) -> pd.DataFrame:
    """Return each distinct combination of a grid's values, with durations in frames."""
    return pd.DataFrame(grid(**_axes(values, fps)))


def sweep_coarse(
    tape: HitTape, settings: pd.DataFrame, fold: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """Rate each row of the coarse scale's parameters on a fold, after training on the rest."""
    settings = settings.assign(chord=settings.get("chord", 0))
    samples, trained = _split(tape, fold)
    reach = int((settings.smoothing // 2 + settings.window // 2 + settings.delay.abs()).max())
    offsets = samples.places.new_tensor(range(-reach, reach + 1))
    paths = tape.around(tape.paths[:, :2], samples.places, offsets).double()
    # With the samples innermost, every step is vectorised however short a window is.
    paths = (paths - paths.nanmean(1, keepdim=True)).permute(2, 1, 0).contiguous()
    widths, numbers = np.unique(settings.smoothing, return_inverse=True)
    smoothed = torch.cat([gaussian_smooth(paths, width) for width in widths.tolist()], 1)
    centres = offsets.new_tensor(numbers * len(offsets) + reach + settings.delay.to_numpy(int))
    table = _Table(settings, "Searching the coarse scale", progress)
    for (window, chord), rows in table.alike("window", "chord"):
        if window >= SHORT_WINDOW:  # They come in order of length.
            smoothed = smoothed.float()
        every = smoothed.unfold(1, window, 1).permute(1, 0, 3, 2)
        values_each = COPIES * 2 * window * max(len(samples.places), 2 * window)
        for batch in _batches(rows, values_each, tape):
            windows = every.index_select(0, centres[batch] - window // 2).transpose(1, 3)
            table.fill(batch, _rates(path_vectors(windows, bool(chord)), samples, trained))
    return table.result()


def sweep_fine(
    tape: HitTape, settings: pd.DataFrame, fold: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """Rate each row of the fine scale's parameters on a fold, after training on the rest.

    Two sequences' inner product is the sum of their frames', so lengths and delays share that work.
    """
    if tape.images.shape[1] == 0:
        raise InputError("The fine scale needs video, and the recordings are tracks alone.")
    settings = settings.assign(change=settings.get("change", 0))
    samples, trained = _split(tape, fold)
    hits = int(samples.is_hit[:trained].sum())
    table = _Table(settings, "Searching the fine scale", progress)
    windows = list(map(window_offsets, settings.length, settings.delay))
    used = sorted({at - back for window in windows for at in window for back in (0, 1)})
    parts = tape.around(tape.images, samples.places, samples.places.new_tensor(used)).split(8)
    for (crop, size, change), rows in table.alike("crop", "size", "change"):
        frames = torch.cat([image_vectors(part, crop, size) for part in parts]).transpose(0, 1)
        frames = with_changes(frames, frames.roll(1, 0)) if change else frames
        frames = frames.double() - frames.mean(1, keepdim=True)
        for batch in _batches(rows, len(samples.places) * hits, tape):
            inside = frames.new_tensor([[at in windows[row] for at in used] for row in batch])
            gram = frames.new_zeros(len(batch), len(samples.places) * hits)
            for block in inside.any(0).nonzero()[:, 0].split(len(batch)):
                gram.addmm_(inside[:, block], (frames[block] @ frames[block, :hits].mT).flatten(1))
            coordinates = span_coordinates(gram.unflatten(1, (-1, hits)))
            table.fill(batch, _rates(coordinates, samples, trained))
    return table.result()


def fusion_holdout(
    scores: Tensor, is_hit: Tensor, share: float = 0.2, repeats: int = 100, seed: int = 0
) -> Tensor:
    """Fuse `(samples, scales)` on a random share, and rate the rest: `(repeats, 2)`, hits first."""
    draws = torch.rand(repeats, len(scores), generator=torch.Generator().manual_seed(seed))
    count = round(share * len(scores))
    learnt, tested = draws.argsort().to(scores.device).tensor_split([count], 1)
    scores = scores.double()
    weights, biases = least_squares(scores[learnt], 2 * is_hit[learnt, None].double() - 1)
    return class_rates((scores[tested] @ weights + biases)[..., 0] > 0, is_hit[tested])


class _Table:
    """Rates that arrive batch by batch, in any order."""

    def __init__(self, settings: pd.DataFrame, task: str, progress: Progress) -> None:
        self._settings, self._task, self._progress = settings, task, progress
        self._rates, self._done = np.empty((len(settings), len(RATES))), 0

    def alike(self, *names: str) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield each combination of these settings' values, and the places of its rows."""
        groups: dict[Any, Any] = self._settings.groupby(list(names)).indices
        return (([*map(int, values)], rows) for values, rows in sorted(groups.items()))

    def fill(self, rows: np.ndarray, rates: Tensor) -> None:
        self._rates[rows] = rates.cpu().numpy()
        self._done += len(rows)
        self._progress(self._task, self._done, len(self._rates))

    def result(self) -> pd.DataFrame:
        rates = dict(zip(RATES, self._rates.T, strict=True))
        return self._settings.assign(**rates)


def _axes(values: Settings, fps: float) -> dict[str, list[int]]:
    axes = {}
    for name, given in values:
        frames = {in_frames(value, fps) for value in given}
        if name not in ("crop", "size") and max(map(abs, frames)) > LONGEST_S * fps:
            raise InputError(f"The setting {name} is {given}. Keep it within {LONGEST_S} s.")
        is_extent = name not in ("delay", *SWITCHES)
        axes[name] = sorted({max(1, count) for count in frames} if is_extent else frames)
    return axes


def _split(tape: HitTape, fold: int) -> tuple[Samples, int]:
    """Order the samples as the hits to train on, the other moments to train on, and the fold."""
    held_out = tape.samples.folds == fold
    return tape.samples.where(held_out.byte().argsort(stable=True)), int((~held_out).sum())


def _batches(rows: np.ndarray, values_each: int, tape: HitTape) -> Iterator[np.ndarray]:
    size = batch_size(values_each, tape.paths.device)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _rates(vectors: Tensor, samples: Samples, trained: int) -> Tensor:
    """Fit LDA and its threshold to the first of `(settings, samples, size)`, and rate the rest."""
    known, unseen = samples.is_hit.tensor_split([trained])
    weights, _ = discriminant(vectors[:, :trained], known, ridge=RIDGE)
    scores = (weights.diff().mT @ vectors.mT)[:, 0]
    decisions = scores[:, trained:] > best_split(scores[:, :trained], known)[:, None]
    total = (decisions == unseen).double().mean(1, keepdim=True)
    return torch.cat([class_rates(decisions, unseen), total], 1)
