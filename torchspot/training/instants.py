"""Fitting a layer of instants."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.networks.training import seeded
from torchspot.ops.random import normal
from torchspot.pipeline.confidence import USUAL_THRESHOLD
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import InstantDecoder, PeakRules
from torchspot.pipeline.pooling import CLAMP
from torchspot.pipeline.scorer import Scorer
from torchspot.pipeline.scorers import InstantScorer
from torchspot.progress import Progress
from torchspot.training.calibration import calibrated_instants
from torchspot.training.discriminative import vary
from torchspot.training.examples import Examples
from torchspot.training.held_out import HeldOut, Trial
from torchspot.training.pieces import Geometry, Pieces, member_count
from torchspot.training.tape import Tape

LONGEST_REACH_S = 0.2
"""A peak stands alone within its reach: this, or less where the examples come closer."""

AHEAD, SMOOTHING, BLUR = 5.0, 0.175, 0.3
"""A scorer's look-ahead, the smoothing and the spread of the target, as shares of the reach."""

ROWS_A_REACH = 12

MARGIN = 12
"""The reaches on either side of a segment that a scorer needs to see."""

NONSENSE = 0.06
"""The share of pieces that are replaced by noise about any level, which holds no instant."""


class Timing(NamedTuple):
    """How the delay of an instant is shared out, in rows. `gap` is the longest that is bridged."""

    gap: int
    ahead: int
    rules: PeakRules

    @classmethod
    def of(
        cls,
        examples: Examples,
        reach_s: float,
        stride: int = 1,
        gap_s: float = 0,
        apart_s: float = 0,
    ) -> "Timing":
        """Shrink each part alike until they fit the setting `max_delay`.

        A peak stands alone within its reach, or for `apart_s` if that is longer.
        """
        apart_s = max(apart_s, reach_s)
        rate, max_delay = examples.fps / stride, examples.settings.max_delay
        parts = gap_s, AHEAD * reach_s, apart_s, SMOOTHING * reach_s
        allowed = math.inf if max_delay is None else examples.delay_steps(max_delay) // stride
        if allowed < 1:
            least = math.ceil((examples.frontend.delay + stride) / examples.fps * 1000) / 1000
            raise InputError(
                f"A max_delay of {max_delay:g} s is too short. Allow at least {least} s."
            )
        pace = min(rate, (allowed - 1) / sum(parts))
        gap, ahead, peak, smoothing = (int(seconds * pace + 1e-9) for seconds in parts)
        rules = PeakRules(
            smoothing_before=smoothing,
            smoothing_after=smoothing,
            peak_before=max(1, round(apart_s * rate)),
            peak_after=max(1, peak),
            least_distance=round(apart_s * rate),
        )
        return cls(gap, ahead, rules)


def fit_instants(examples: Examples, progress: Progress) -> Trial:
    """Train an ensemble on the front end's features, at the pace of the examples."""
    settings, fps, reach_s = examples.settings, examples.fps, peak_reach_s(examples)
    stride = settings.stride or max(1, round(reach_s * fps / ROWS_A_REACH))
    _, ahead, rules = Timing.of(examples, reach_s, stride)
    with seeded(settings.seed):
        pooling = examples.pooled(stride, examples.window)
        scorer = InstantScorer(examples.labels, pooling, ahead, member_count(examples))
    unseen = _AnyPieces(examples, scorer.to(examples.device), reach_s).teach(progress)
    return instants_trial(examples, scorer, unseen, rules, reach_s)


def instants_trial(
    examples: Examples, scorer: Scorer, unseen: Sequence[Scorer], rules: PeakRules, reach_s: float
) -> Trial:
    """Return a layer, calibrated if there is a scorer that has not seen each fold."""
    layer = Layer(examples.name, scorer, InstantDecoder(rules=rules))
    least_delay = (layer.least_delay + examples.frontend.delay) / examples.fps
    trial = Trial(examples, layer, USUAL_THRESHOLD, examples.settings.max_delay or least_delay)
    if not unseen:
        return trial
    margin = round(MARGIN * reach_s * examples.fps)
    return calibrated_instants(trial, HeldOut.of_folds(examples, unseen, margin))


def peak_reach_s(examples: Examples, longest_s: float = LONGEST_REACH_S) -> float:
    """Return the seconds within which an instant stands alone."""
    steps = [np.diff([span.start for span in segment.spans]) for segment in examples.segments]
    spacings = np.concatenate([[math.inf], *steps]) / examples.fps
    closest = np.quantile(spacings, 0.02, method="lower")
    return float(max(min(longest_s, 0.6 * closest), 1 / examples.fps))


class _AnyPieces(Pieces):
    """Varies measurements as the front end says, and their features as those of gestures."""

    def __init__(self, examples: Examples, scorer: InstantScorer, reach_s: float) -> None:
        reach, stride, ahead = reach_s * examples.fps, scorer.stride, scorer.ahead
        geometry = Geometry(stride, ahead, ahead + 1, max(BLUR * reach, stride / 2))
        super().__init__(examples, scorer, Tape.of(examples, round(MARGIN * reach)), geometry)
        self.streams //= 2 if examples.frontend.is_sampled else 1  # Windows are dear to vary.

    def inputs(
        self, values: Tensor, places: Tensor, inside: Tensor, pieces: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        frontend, pooling = self.examples.frontend, self.scorer.pooling
        if frontend.window_side:
            values = torch.cat([values, self.tape.images[places.round().long()].flatten(-2)], -1)
        varied = frontend.augment(values.flatten(0, 1), self.generator)
        features = pooling(frontend, varied[:, 1:], varied[:, :1])
        vary(features[..., : len(pooling.mean)], self.examples.scarcity, self.generator)
        features, hop = features.unflatten(0, values.shape[:2]), self.geometry.hop
        own = pieces[..., hop::hop]
        chance, loudness, offset = self.spread(self.uniform(3), own).split(1, -1)
        level = self.spread(
            normal((*self.uniform().shape, features.shape[-1]), 3, self.generator, features), own
        )
        noise = normal(features.shape[2:], 1, self.generator, features) * (5 * loudness - 4).exp()
        is_real = chance >= NONSENSE
        features = features.where(is_real, (offset * level + noise).clamp(-CLAMP, CLAMP))
        return features, is_real[..., 0], is_real[..., 0]
