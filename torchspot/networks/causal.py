"""A small causal network, as an ensemble whose members run in the same convolutions."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torchspot.networks.encoder import CODES, WindowEncoder

NetworkState = tuple[list["_Convolution"], list[Tensor]]
"""The layers, ready to run, and the latest inputs of each."""


class CausalNetwork(nn.Module):
    """Residual dilated convolutions. An output depends on up to `2 ** (layers + 1) - 1` inputs.

    Two `taps` reach about as far as three, at two thirds of the cost, by skipping some inputs.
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
        taps: int = 3,
    ) -> None:
        super().__init__()
        self.inputs, self.members, self.width, self.window = inputs, members, width, tuple(window)
        self.encoder = WindowEncoder(window[0], window[1], members) if window else None
        inputs += CODES - self.encoder.pixels if self.encoder else 0
        self.taps, channels = taps, members * width
        dilations = (2**layer if taps == 3 else 2 ** (layer + 1) - 1 for layer in range(layers))
        # 2-D convolutions, since only those have the channels-last kernels that are fast on CPUs.
        # On a kernel of one, a dilation changes nothing but selects those on one thread too.
        self.inlet = nn.Conv2d(members * inputs, channels, 1, dilation=2, groups=members)
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, (1, taps), dilation=(1, dilation), groups=members)
            for dilation in dilations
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
        ready, pasts = state or ([*map(_Convolution, [self.inlet, *self.layers, self.outlet])], [])
        inlet, *layers, outlet = ready
        hidden = inlet(inputs.flatten(2)).relu_()
        latest, time, learns = [], hidden.shape[1], torch.is_grad_enabled()
        for number, layer in enumerate(layers):
            past = pasts[number] if pasts else hidden[:, :1].expand(-1, layer.reach, -1)
            rows = torch.cat([past, hidden], 1)
            kept = rows[:, time:]
            latest.append(kept if time == 1 and not learns else kept.detach().clone())
            change = layer(rows).relu_()
            if dropout is not None:
                hidden = hidden.addcmul(change, dropout[number, :, None].to(change.dtype))
            else:
                hidden = hidden + change if learns else change.add_(hidden)
        return outlet(hidden).unflatten(2, (self.members, -1)), (ready, latest)

    def member(self, number: int) -> "CausalNetwork":
        """Return one network of the ensemble."""
        sizes = self.inputs, self.outlet.out_channels // self.members
        with torch.device("meta"):
            single = CausalNetwork(*sizes, 1, self.width, len(self.layers), self.window, self.taps)
        weights = {n: t.chunk(self.members)[number].clone() for n, t in self.state_dict().items()}
        single.load_state_dict(weights, assign=True)
        return single

    def widened(self, like: slice, count: int) -> "CausalNetwork":
        """Return a copy with `count` more outputs, which follow some and begin as their mean."""
        wide = copy.deepcopy(self).requires_grad_()
        wide.outlet.out_channels += self.members * count
        for name, tensor in self.outlet.named_parameters():
            rows = tensor.detach().unflatten(0, (self.members, -1))
            more = rows[:, like].mean(1, keepdim=True).repeat_interleave(count, 1)
            rows = torch.cat([rows[:, : like.stop], more, rows[:, like.stop :]], 1)
            setattr(wide.outlet, name, nn.Parameter(rows.flatten(0, 1)))
        return wide


class _Convolution:
    """A layer that takes `(batch, time, channels)` and adds no padding.

    For one live frame, setting a convolution up costs several times the product itself. And cuDNN
    rounds to TF32, so that a GPU's scores would differ from a CPU's in the third digit. Both
    therefore take a matrix product.
    """

    def __init__(self, layer: Any) -> None:
        self._layer, self._groups, self._dilation = layer, layer.groups, layer.dilation[1]
        _, width, _, taps = layer.weight.shape
        self.reach = self._dilation * (taps - 1)
        channels = self._groups * width
        self._single = (self._groups, taps, width), (width, self._dilation * channels, 1)
        self._least_values = (self.reach + 1) * channels
        self._bias = layer.bias.view(self._groups, 1, -1)
        self._matrix = layer.weight.permute(0, 2, 3, 1).reshape(self._groups, -1, taps * width).mT

    def __call__(self, rows: Tensor) -> Tensor:
        if not torch.compiler.is_compiling() and rows.numel() == self._least_values:
            taps = rows.contiguous().as_strided(*self._single) if self.reach else rows
            product = torch.baddbmm(self._bias, taps.reshape(self._groups, 1, -1), self._matrix)
            return product.view(1, 1, -1) if self._groups > 1 else product
        if rows.is_cpu or torch.is_grad_enabled():
            return self._layer(rows[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        windows = rows.unflatten(2, (self._groups, -1)).unfold(1, self.reach + 1, 1)
        taps = windows[..., :: self._dilation].permute(2, 0, 1, 4, 3).flatten(3).flatten(1, 2)
        product = torch.baddbmm(self._bias, taps, self._matrix)
        return product.transpose(0, 1).reshape(*windows.shape[:2], -1)
