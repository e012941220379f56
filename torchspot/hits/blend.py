"""A net sport's model, helped by the ready one, which has seen thousands of hits."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor

from torchspot.hits.network import NetworkScorer
from torchspot.hits.scorer import RacketScorer
from torchspot.io.checkpoint import load
from torchspot.training.examples import Examples

READY = "badminton_hits"

RATE_FACTOR = 1.25
"""The ready model bears play that is this many times quicker or slower."""


class BlendScorer(RacketScorer):
    """Averages the hit scores of `own` and of `ready`, which reads paths alone."""

    kind = "blend"

    def __init__(self, own: NetworkScorer, ready: NetworkScorer) -> None:
        super().__init__(own.labels, own.gap, own.fps)
        self.own, self.ready = own, ready
        self.before, self.after = max(own.before, ready.before), max(own.after, ready.after)

    def config(self) -> dict[str, Any]:
        return {"own": self.own.config(), "ready": self.ready.config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(NetworkScorer(**config["own"]), NetworkScorer(**config["ready"]))

    def describe(self) -> dict[str, Any]:
        return self.own.describe() | {"helped_by": READY}

    def encode(self, windows: Tensor) -> Tensor:
        return self.own.encode(windows)

    def posture(self, codes: Tensor) -> Tensor:
        return self.own.posture(codes)

    def forward(self, paths: Tensor, codes: Tensor) -> Tensor:
        def scores(part: NetworkScorer) -> Tensor:
            read = slice(self.before - part.before, paths.shape[1] - self.after + part.after)
            return part(paths[:, read], codes[:, read])

        own = scores(self.own)
        return torch.cat([(own[..., :1] + scores(self.ready)[..., :1]) / 2, own[..., 1:]], -1)


def blends(examples: Examples, scorers: Sequence[NetworkScorer]) -> list[BlendScorer]:
    """Join each scorer with the ready model, unless that cannot read these paths in time."""
    view, settings = getattr(examples.frontend, "view", None), examples.settings
    sees_ends = view and view.ends and not view.calibrated and scorers[0].coarse
    if not sees_ends or settings.ready is False or settings.max_delay:
        return []
    ready = load(READY, examples.device).layers[0].scorer
    if abs(math.log(examples.fps / ready.fps)) > math.log(RATE_FACTOR):
        return []
    return [BlendScorer(scorer, ready) for scorer in scorers]
