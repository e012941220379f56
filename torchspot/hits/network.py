"""The default scorer: an ensemble of small networks that see both players at every scale."""

from typing import Any

import torch
from torch import Tensor

from torchspot.hits.scorer import Scorer
from torchspot.networks.causal import CausalNetwork

SIDE = 24
"""Windows are kept at this many pixels a side."""

RINGS = 8
LAYERS = 5
STEPS_A_SECOND = 15

RECEPTIVE_FIELD = 2 ** (LAYERS + 1) - 2
"""The steps before its latest input that a network sees."""


class NetworkScorer(Scorer):
    """Reads a step every `stride` ticks, and judges the moment `ahead` steps before the latest.

    `coarse` and `fine` say whether it reads paths and windows.
    """

    centre: Tensor
    spread: Tensor
    pace: Tensor

    def __init__(
        self, labels: int, members: int, stride: int, ahead: int, coarse: bool, fine: bool
    ) -> None:
        super().__init__()
        self.stride, self.ahead = stride, ahead
        self.coarse, self.fine = coarse, fine
        self.before, self.after = (RECEPTIVE_FIELD + 1 - ahead) * stride, ahead * stride
        inputs = 2 + coarse * (5 + 4 * stride) + fine * 8 * RINGS + 1
        self.network = CausalNetwork(inputs, 1 + labels, members, layers=LAYERS)
        self.register_buffer("centre", torch.zeros(2 + fine * 5 * RINGS))
        self.register_buffer("spread", torch.ones(len(self.centre)))
        self.register_buffer("pace", torch.ones(()))

    def config(self) -> dict[str, Any]:
        names = "stride", "ahead", "coarse", "fine"
        return {"members": self.network.members} | {name: getattr(self, name) for name in names}

    def describe(self) -> list[str]:
        return ["coarse"] * self.coarse + ["fine"] * self.fine

    def usual_places(self) -> tuple[Tensor, Tensor] | None:
        return (self.centre[:2], self.spread[:2]) if self.coarse else None

    def encode(self, images: Tensor) -> Tensor:
        """Describe each window by the angular harmonics of its rings: real parts, then imaginary.

        A turn of the player changes only their phases, and a swing makes those of outer rings run.
        """
        if not self.fine:
            return images.flatten(-2).float()
        axis = torch.linspace(-RINGS, RINGS, SIDE, device=images.device)
        points = torch.complex(axis[None], axis[:, None]).reshape(-1, 1)
        rings = (1 - (points.abs() - torch.arange(RINGS, device=images.device)).abs()).relu()
        waves = torch.cat([rings * points.sgn(), rings * points.sgn().square()], 1)
        # The root lets a faint racket count beside a bright shirt.
        return images.flatten(-2).float().sqrt() @ torch.cat([rings, waves.real, waves.imag], 1)

    def standardised(self, paths: Tensor, codes: Tensor) -> Tensor:
        """Join `(..., 4)` and `(..., values)`, in units of the training data's spread."""
        centre, spread = (torch.cat([x[:2], x]) for x in (self.centre, self.spread))
        return (torch.cat([paths, codes], -1) - centre) / spread

    def features(self, values: Tensor, every: int = 1) -> Tensor:
        """Describe the `stride` ticks up to `every` tick of standardised `(..., time, values)`."""
        windows = values.unfold(-2, self.stride + 1, every)
        latest = windows[..., -1]
        parts = [latest[..., 0:4:2].isfinite()]
        if self.coarse:
            apart = (latest[..., :2] - latest[..., 2:4]).norm(dim=-1, keepdim=True)
            # Trackers jump, and the inverse sine keeps a jump from drowning the steps around it.
            steps = (windows[..., :4, :].diff() / self.pace).asinh().flatten(-2)
            parts += [latest[..., :4], apart, steps]
        if self.fine:
            masses, *waves = windows[..., 4:, :: self.stride].split([RINGS, *2 * [2 * RINGS]], -2)
            earlier, now = torch.complex(*waves).unbind(-1)
            turn, size = now * earlier.conj(), now.abs()
            parts += [masses[..., 1], 2 * masses.diff()[..., 0], size, 2 * (now - earlier).abs()]
            parts += [turn.imag.asinh()]
        return torch.cat(parts, -1).nan_to_num().clamp(-6, 6)

    def forward(self, paths: Tensor, codes: Tensor) -> Tensor:
        features = self.features(self.standardised(paths, codes))
        count = features.shape[1]
        # Each phase of the stride is a stream of its own, so every tick gets a score.
        features = torch.nn.functional.pad(features, (0, 1, 0, -count % self.stride))
        phases = features.unflatten(1, (-1, self.stride)).transpose(1, 2).flatten(0, 1)
        outputs = self.network(phases[:, :, None])[0].mean(2)
        ticks = outputs.unflatten(0, (-1, self.stride)).transpose(1, 2).flatten(1, 2)
        return ticks[:, RECEPTIVE_FIELD * self.stride : count]
