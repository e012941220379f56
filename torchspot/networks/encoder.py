"""A small encoder of image windows, and the ways in which training varies them."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, relu

from torchspot.ops.devices import upload

CODES = 32
"""The values to which a window is reduced."""

WIDTHS = 16, 32, 32
"""The channels of the convolutions, each of which halves the side, until it is `LAST_SIDE`."""

LAST_SIDE = 5


class WindowEncoder(nn.Module):
    """Reduces windows of about -1 to 1 to `CODES` values, with an encoder for each member.

    Members share nothing, so none learns from the fold that it is to be scored on. As in a
    `CausalNetwork`, a member's weights are one chunk of each tensor.

    >>> WindowEncoder(planes=4, side=16, members=3)(torch.randn(2, 50, 3, 4 * 16 * 16)).shape
    torch.Size([2, 50, 3, 32])
    """

    def __init__(self, planes: int, side: int, members: int = 1) -> None:
        super().__init__()
        self.planes, self.side, self.members = planes, side, members
        self.pixels = planes * side * side
        self.layers = nn.ModuleList()
        for width in WIDTHS:
            if side > LAST_SIDE:
                self.layers.append(nn.Conv2d(members * planes, members * width, 3, groups=members))
                planes, side = width, (side + 1) // 2
        self.outlet = nn.Linear(planes * side * side, members * CODES)
        for layer in self.layers:
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")  # type: ignore[arg-type]

    @property
    def hidden(self) -> list[Any]:
        """The convolutions."""
        return [*self.layers]

    def forward(self, windows: Tensor) -> Tensor:
        """Map `(..., members, planes * side * side)` to `(..., members, CODES)`.

        Windows with a member axis of one serve all members.
        """
        own = windows.expand(*windows.shape[:-2], self.members, -1).unbind(-2)
        # With so few channels to a member, separate convolutions are faster than grouped ones.
        codes = torch.stack([self._encoded(*pair) for pair in enumerate(own)], 1)
        return codes.view(*windows.shape[:-2], self.members, CODES)

    def member(self, number: int) -> "WindowEncoder":
        """Return one encoder of the ensemble."""
        with torch.device("meta"):
            single = WindowEncoder(self.planes, self.side)
        weights = {name: t.chunk(self.members)[number] for name, t in self.state_dict().items()}
        single.load_state_dict(weights, assign=True)
        return single

    def _encoded(self, member: int, windows: Tensor) -> Tensor:
        def weights(layer: nn.Module) -> list[Tensor]:
            return [tensor.chunk(self.members)[member] for tensor in layer.parameters()]

        hidden = windows.reshape(-1, self.planes, self.side, self.side)
        hidden = hidden.contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            weight, bias = weights(layer)
            hidden = relu(conv2d(hidden, weight, bias, stride=2, padding=1), inplace=True)
        return linear(hidden.permute(0, 2, 3, 1).flatten(1), *weights(self.outlet))


class Variation(NamedTuple):
    """How far another take of a movement may differ in its windows."""

    shift: float = 0.06  # A share of the side.
    scale: float = 0.15  # The logarithm of a factor, as is the stretch of one side alone.
    stretch: float = 0.07
    turn: float = 8.0  # Degrees.
    mirror: bool = False

    def draw(self, clips: int, generator: torch.Generator, like: Tensor) -> Tensor:
        """Return maps `(clips, 2, 3)` from a window to its variant, in sides from the centre."""
        x, y, scale, stretch, turn, hand = 2 * torch.rand(6, clips, generator=generator) - 1
        angle = turn * math.radians(self.turn)
        across = (self.scale * scale + self.stretch * stretch).exp()
        across = across * hand.sign() if self.mirror else across
        down, cos, sin = (self.scale * scale).exp(), angle.cos(), angle.sin()
        entries = (
            across * cos,
            -down * sin,
            self.shift * x,
            across * sin,
            down * cos,
            self.shift * y,
        )
        return upload(torch.stack(entries, 1).view(clips, 2, 3), like.device, like.dtype)


def varied(windows: Tensor, maps: Tensor, has_flow: bool = True) -> Tensor:
    """Move each clip of `(clips, time, planes, side, side)` by its map from `Variation.draw`.

    With `has_flow`, the last two planes are movement right and down, which turns with the picture.
    """
    from kornia.geometry import warp_affine

    side, linear_part = windows.shape[-1], maps[..., :2]
    offsets = side * maps[..., 2:] + (side - 1) / 2 * (1 - linear_part.sum(-1, keepdim=True))
    in_pixels = torch.cat([linear_part, offsets], -1)
    moved = warp_affine(windows.flatten(1, 2), in_pixels, (side, side)).view(windows.shape)
    if has_flow:
        across, down = linear_part[:, None, :, :, None, None].unbind(3)
        moved[:, :, -2:] = (across * moved[:, :, -2:-1]).addcmul_(down, moved[:, :, -1:])
    return moved
