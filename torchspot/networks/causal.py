"""A small causal network, as an ensemble whose members run in the same convolutions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from torchspot.networks.encoder import CODES, WindowEncoder

NetworkState = list[Tensor]
"""The latest inputs of each layer."""


class CausalNetwork(nn.Module):
    """Residual dilated convolutions. An output depends on the last `2 ** (layers + 1) - 1` inputs.

    Before its first frame, a stream is taken to have held still. With a `window` of planes and
    side, the last inputs are its pixels, and each member learns to encode them.

    >>> network = CausalNetwork(inputs=6, outputs=2, members=3)
    >>> network(torch.randn(4, 50, 3, 6))[0].shape
    torch.Size([4, 50, 3, 2])
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        members: int = 1,
        width: int = 64,
        layers: int = 6,
        window: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.inputs, self.members, self.width, self.window = inputs, members, width, tuple(window)
        self.encoder = WindowEncoder(window[0], window[1], members) if window else None
        inputs += CODES - self.encoder.pixels if self.encoder else 0
        channels = members * width
        # 2-D convolutions, since only those have the channels-last kernels that are fast on CPUs.
        # On a kernel of one, a dilation changes nothing but selects those on one thread too.
        self.inlet = nn.Conv2d(members * inputs, channels, 1, dilation=2, groups=members)
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, (1, 3), dilation=(1, 2**layer), groups=members)
            for layer in range(layers)
        )
        self.outlet = nn.Conv2d(channels, members * outputs, 1, dilation=2, groups=members)
        self.to(memory_format=torch.channels_last)

    @property
    def hidden(self) -> list[Any]:
        """All convolutions but the last."""
        return [self.inlet, *self.layers, *(self.encoder.layers if self.encoder else ())]

    def forward(
        self, inputs: Tensor, state: NetworkState | None = None, dropout: Tensor | None = None
    ) -> tuple[Tensor, NetworkState]:
        """Map `(batch, time, members, inputs)` to `(batch, time, members, outputs)`.

        Inputs with a member axis of one serve all members. `dropout`,
        `(layers, batch, members * width)`, scales each layer's channels in training.
        """
        inputs = inputs.expand(-1, -1, self.members, -1)
        if self.encoder is not None:
            codes = self.encoder(inputs[..., -self.encoder.pixels :])
            if dropout is not None:  # Any layer's draws will do.
                codes = codes * dropout[-1, :, None].unflatten(2, (self.members, -1))[..., :CODES]
            inputs = torch.cat([inputs[..., : -self.encoder.pixels], codes], 3)
        hidden = relu(_convolve(self.inlet, inputs.flatten(2)))
        new_state = []
        for number, layer in enumerate(self.layers):
            reach = 2 ** (number + 1)
            past = hidden[:, :1].expand(-1, reach, -1) if state is None else state[number]
            rows = torch.cat([past, hidden], 1)
            new_state.append(rows[:, -reach:].detach().clone())
            change = relu(_convolve(layer, rows), inplace=not torch.is_grad_enabled())
            if dropout is None:
                hidden = hidden + change
            else:
                hidden = hidden.addcmul(change, dropout[number, :, None].to(change.dtype))
        outputs = _convolve(self.outlet, hidden)
        return outputs.unflatten(2, (self.members, -1)), new_state

    def member(self, number: int) -> "CausalNetwork":
        """Return one network of the ensemble."""
        sizes = self.inputs, self.outlet.out_channels // self.members
        with torch.device("meta"):
            single = CausalNetwork(*sizes, 1, self.width, len(self.layers), self.window)
        weights = {n: t.chunk(self.members)[number].clone() for n, t in self.state_dict().items()}
        single.load_state_dict(weights, assign=True)
        return single


def _convolve(layer: Any, rows: Tensor) -> Tensor:
    """Apply a convolution to `(batch, time, channels)`, without padding."""
    weight, groups, dilation = layer.weight, layer.groups, layer.dilation[1]
    reach = dilation * (weight.shape[3] - 1)
    # For one live frame, setting a convolution up costs several times the product itself. And cuDNN
    # rounds to TF32, so that a GPU's scores would differ from a CPU's in the third digit.
    single = rows.shape[:2] == (1, reach + 1)
    if not single and (rows.is_cpu or torch.is_grad_enabled()):
        return layer(rows[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
    windows = rows.unflatten(2, (groups, -1)).unfold(1, reach + 1, 1)[..., ::dilation]
    taps = windows.permute(2, 0, 1, 4, 3).flatten(3).flatten(1, 2)
    weights = weight.permute(0, 2, 3, 1).reshape(groups, -1, taps.shape[2])
    product = torch.baddbmm(layer.bias.view(groups, 1, -1), taps, weights.mT)
    return product.transpose(0, 1).reshape(*windows.shape[:2], -1)
