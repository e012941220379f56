"""Pieces of play, varied as other cameras, trackers and players might vary them."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchspot.frontends.windows import FULL
from torchspot.hits.network import RECEPTIVE_FIELD, NetworkScorer, joined
from torchspot.hits.tape import HitTape
from torchspot.networks.encoder import Variation, varied
from torchspot.networks.training import fast_precision
from torchspot.ops.random import dropout_mask, normal
from torchspot.ops.statistics import usable_variance
from torchspot.progress import Progress
from torchspot.tracking.swings import RINGS
from torchspot.training.examples import Examples
from torchspot.training.pieces import Geometry, Pieces

GAIN, SHIFT, NOISE = 0.08, 0.08, 0.3
"""How far a piece varies: its size as a logarithm, its place and its features in spreads."""

CAMERA_GAIN, CAMERA_SHIFT = 0.2, 0.6
"""The same for pixels of a video, which change with the camera."""

ALONE = 0.03
"""The share of pieces whose opponent is dropped."""

VARIATION = Variation(shift=0.1, scale=0.2, stretch=0.1, turn=12.0, mirror=True)

PATH_STEPS, WINDOW_STEPS = 700, 450
"""The least steps of training. A hit shows only faintly in paths, so they take longer to learn."""

WINDOW_STREAMS = 2
"""Windows cost far more than paths, so a batch of them is smaller."""

CODE_DROPOUT, DROPOUT_RUN = 0.2, 16
"""The share of a window's codes that is dropped, for so many inputs at a time."""

EARLY_S, WAIT_S, SWING_S = 2.0, 4.0, 0.1
"""A first hit this early gets so long a wait before it, made of what precedes its swing."""

ROWS = "values", "instants", "counted", "lanes", "folds"

LEAST_PACE = 1e-3


class PathPieces(Pieces):
    """Has nothing but absence between pieces."""

    least_steps = PATH_STEPS

    def __init__(
        self, examples: Examples, scorer: NetworkScorer, tape: HitTape, blur: float
    ) -> None:
        pause = max(scorer.ahead, RECEPTIVE_FIELD - scorer.ahead) + 1
        super().__init__(examples, scorer, tape, Geometry(scorer.hop, scorer.ahead, pause, blur))
        view = getattr(examples.frontend, "view", None)
        in_pixels = view and not view.calibrated
        self._gain, self._shift = (CAMERA_GAIN, CAMERA_SHIFT) if in_pixels else (GAIN, SHIFT)

    def teach(self, progress: Progress) -> list[Any]:
        """First fit the scorer's units to the tape."""
        scorer, tape = self.scorer, self.tape
        values = tape.values[tape.values[:, 0].isfinite()]
        values = torch.cat([values[:, :2], values[:, 4 : 2 + len(scorer.centre)].nan_to_num()], 1)
        scorer.centre, variance = values.mean(0), usable_variance(values)
        # The two parts of a position or of a harmonic share a unit, which keeps angles as they are.
        for pair in (variance[:2], variance[2 + RINGS :]):
            pair.copy_(pair.view(2, len(pair) // 2).mean(0).repeat(2))
        scorer.centre[2 + RINGS :], scorer.spread = 0, variance.sqrt()
        moves = (tape.values[:, :2].diff(dim=0) / scorer.spread[:2]).norm(dim=1)
        scorer.pace = moves.nanmedian().nan_to_num().clamp_min(LEAST_PACE)
        return super().teach(progress)

    def inputs(
        self, values: Tensor, places: Tensor, inside: Tensor, pieces: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        return self.path_inputs(values, inside, pieces, self.uniform(1) < 0.5)

    def path_inputs(
        self, values: Tensor, inside: Tensor, pieces: Tensor, mirror: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return `inputs`, given which pieces to `mirror`."""
        scorer = self.scorer
        values = scorer.standardised(values[..., :4], values[..., 4:])
        values = values.masked_fill_(~inside[..., None], math.nan)
        gains = (self._gain * (2 * self.uniform(2) - 1)).exp()
        gains[..., :1] *= 1 - 2 * mirror
        shifts = (self._shift * (2 * self.uniform(2) - 1)).repeat(1, 1, 1, 2)
        shifts[..., 2:].masked_fill_(self.uniform(1) < ALONE, math.nan)
        values[..., :4] *= self.spread(gains.repeat(1, 1, 1, 2), pieces)
        values[..., :4] += self.spread(shifts, pieces)
        features, own = scorer.features(values, scorer.hop), pieces[..., scorer.hop :: scorer.hop]
        noise, seen = normal(features.shape[2:], NOISE, self.generator, features), features[..., :1]
        features[..., 2:] += noise[:, 2:] * self.spread(self.uniform(1), own) * seen
        # The network is told of a mirror, so it need not assume that the play is symmetric. A
        # mirror may turn one label into another, though.
        mirrored = self.spread(mirror, own) * seen
        return torch.cat([features, mirrored], -1), torch.ones_like(own), mirrored[..., 0] == 0


class WindowPieces(PathPieces):
    """Adds the codes of the player's windows, which are varied alike along each stream."""

    streams, least_steps = WINDOW_STREAMS, WINDOW_STEPS

    def __init__(
        self, examples: Examples, scorer: NetworkScorer, tape: HitTape, blur: float
    ) -> None:
        self._images, self._rows = tape.images, _with_waits(examples, tape)
        rows = {name: getattr(tape, name)[self._rows] for name in ROWS}
        super().__init__(examples, scorer, replace(tape, **rows), blur)

    def inputs(
        self, values: Tensor, places: Tensor, inside: Tensor, pieces: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        encoder, hop, streams = self.scorer.encoder, self.scorer.hop, values.shape[:2]
        assert encoder is not None
        maps = VARIATION.draw(streams.numel(), self.generator, values)
        is_mirror = maps[:, 0, 0] * maps[:, 1, 1] < maps[:, 0, 1] * maps[:, 1, 0]
        mirror = is_mirror.view(*streams, 1, 1).expand_as(self.uniform(1))
        features, is_real, is_named = self.path_inputs(values, inside, pieces, mirror)
        windows = self._images[self._rows[places[..., hop::hop].round().long().flatten(0, 1)]]
        windows = windows.unflatten(2, (encoder.planes, -1)).to(values.dtype).div_(FULL)
        windows = varied(windows, maps).flatten(2).unflatten(0, streams)
        with fast_precision(windows.device):
            codes = encoder(windows.transpose(1, 2)).transpose(1, 2)
        shape = (*streams, codes.shape[2] // DROPOUT_RUN, 1, codes.shape[3])
        kept = dropout_mask(shape, CODE_DROPOUT, self.generator, features)
        codes = (codes.unflatten(2, (-1, DROPOUT_RUN)) * kept).flatten(2, 3)
        return joined(features, codes), is_real, is_named


def _with_waits(examples: Examples, tape: HitTape) -> Tensor:
    """Return the tape's places, with a wait before each recording that starts just before a serve.

    Pieces seldom reach the start of a lane, so such serves would hardly be learnt. The wait sways
    through the frames before the serve.
    """
    firsts: dict[object, float] = defaultdict(lambda: math.inf)
    for one in (one for one in examples.segments if one.spans):
        firsts[one.source] = min(firsts[one.source], one.start + one.spans[0].start)
    lanes = dict.fromkeys((one.source, one.actor) for one in examples.segments)
    rows, start = [], 0
    for (source, _), length in zip(lanes, tape.lanes.bincount().tolist(), strict=True):
        if 0 < (calm := min(firsts[source], length) - SWING_S * tape.fps) < EARLY_S * tape.fps:
            phases = np.arange(-round(WAIT_S * tape.fps), 0) / max(calm, tape.fps / 2) * np.pi
            rows.append(start + (calm * (1 - np.cos(phases)) / 2).astype(int))
        rows.append(start + np.arange(length))
        start += length
    return torch.from_numpy(np.concatenate(rows)).to(tape.lanes.device)
