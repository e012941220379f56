"""The default scorer: an ensemble of small networks that see both players at every scale."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.frontends.windows import FULL
from torchspot.hits.scorer import RacketScorer
from torchspot.networks.causal import CausalNetwork
from torchspot.networks.encoder import CODES, WindowEncoder
from torchspot.tracking.swings import HARMONICS, RINGS

LAYERS = 5
INPUTS_A_SECOND = 15

RECEPTIVE_FIELD = 2 ** (LAYERS + 1) - 2
"""The inputs before its latest that a network sees."""


class NetworkScorer(RacketScorer):
    """Takes an input every `hop` steps, and judges the moment `ahead` inputs before the latest.

    `coarse` and `fine` say whether it reads paths and `ring_harmonics`. With a `window`, its planes
    and side, each network also has an encoder of its own.
    """

    kind = "racket"

    centre: Tensor
    spread: Tensor
    pace: Tensor

    def __init__(
        self,
        labels: Sequence[str],
        gap: int,
        fps: float,
        members: int,
        hop: int,
        ahead: int,
        coarse: bool,
        fine: bool = False,
        window: Sequence[int] | None = None,
    ) -> None:
        super().__init__(labels, gap, fps)
        self.hop, self.ahead = hop, ahead
        self.coarse, self.fine, self.window = coarse, fine, window and list(window)
        self.before, self.after = (RECEPTIVE_FIELD + 1 - ahead) * hop, ahead * hop
        inputs = 2 + coarse * (5 + 4 * hop) + fine * 8 * RINGS + 1
        inputs += CODES * bool(window)
        self.encoder = WindowEncoder(window[0], window[1], members) if window else None
        self.network = CausalNetwork(inputs, self.width, members, layers=LAYERS)
        self.register_buffer("centre", torch.zeros(2 + fine * HARMONICS))
        self.register_buffer("spread", torch.ones(len(self.centre)))
        self.register_buffer("pace", torch.ones(()))

    def config(self) -> dict[str, Any]:
        names = "hop", "ahead", "coarse", "fine", "window"
        return (
            super().config()
            | {"members": self.network.members}
            | {name: getattr(self, name) for name in names}
        )

    def describe(self) -> dict[str, Any]:
        return {"scales": ["coarse"] * self.coarse + ["fine"] * bool(self.fine or self.window)}

    def encode(self, windows: Tensor) -> Tensor:
        if self.encoder is None:
            return windows
        rings, pixels = windows[..., :HARMONICS], windows[..., None, HARMONICS:]
        return torch.cat([rings, self.encoder(pixels.nan_to_num() / FULL).flatten(-2)], -1)

    def posture(self, codes: Tensor) -> Tensor:
        return codes[..., :HARMONICS]

    def standardised(self, paths: Tensor, codes: Tensor) -> Tensor:
        """Join paths and any rings among the codes, in units of the training data's spread."""
        codes = codes[..., : HARMONICS * self.fine]
        centre, spread = (torch.cat([x[:2], x]) for x in (self.centre, self.spread))
        return (torch.cat([paths, codes], -1) - centre) / spread

    def features(self, values: Tensor, every: int = 1) -> Tensor:
        """Describe the `hop` steps up to `every` step of standardised `(..., time, values)`."""
        windows = values.unfold(-2, self.hop + 1, every)
        latest = windows[..., -1]
        parts = [latest[..., 0:4:2].isfinite()]
        if self.coarse:
            apart = (latest[..., :2] - latest[..., 2:4]).norm(dim=-1, keepdim=True)
            # Trackers jump, and the inverse sine keeps a jump from drowning the moves around it.
            moves = (windows[..., :4, :].diff() / self.pace).asinh().flatten(-2)
            parts += [latest[..., :4], apart, moves]
        if self.fine:
            masses, *waves = windows[..., 4:, :: self.hop].split([RINGS, *2 * [2 * RINGS]], -2)
            earlier, now = torch.complex(*waves).unbind(-1)
            turn, size = now * earlier.conj(), now.abs()
            parts += [masses[..., 1], 2 * masses.diff()[..., 0], size, 2 * (now - earlier).abs()]
            parts += [turn.imag.asinh()]
        return torch.cat(parts, -1).nan_to_num().clamp(-6, 6)

    def forward(self, paths: Tensor, codes: Tensor) -> Tensor:
        # The last feature says that the play is mirrored, which it is only in training.
        features = pad(self.features(self.standardised(paths, codes)), (0, 1))[:, :, None]
        if self.encoder is not None:
            learnt = codes[:, self.hop :, HARMONICS:].nan_to_num().unflatten(-1, (-1, CODES))
            features = joined(features, learnt)
        count = features.shape[1]
        # Each phase of the hop is a stream of its own, so every step gets a score.
        features = pad(features, (0, 0, 0, 0, 0, -count % self.hop))
        phases = features.unflatten(1, (-1, self.hop)).transpose(1, 2).flatten(0, 1)
        outputs = self.network(phases)[0].mean(2)
        steps = outputs.unflatten(0, (-1, self.hop)).transpose(1, 2).flatten(1, 2)
        return steps[:, RECEPTIVE_FIELD * self.hop : count]


def joined(features: Tensor, codes: Tensor) -> Tensor:
    """Put `(batch, time, members, CODES)` after features, where the player's place is known."""
    features = features.expand(*codes.shape[:-1], -1)
    return torch.cat([features, codes * features[..., :1]], -1)
