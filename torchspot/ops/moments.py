"""Image moments to order 3. Entry `[..., p, q]` weights each pixel by `x**p * y**q`."""

import torch
from torch import Tensor


def raw_moments(images: Tensor, origin: Tensor | None = None, order: int = 3) -> Tensor:
    """Return moments `(..., order + 1, order + 1)` of `(..., height, width)` about `origin` (x, y).

    >>> raw_moments(torch.tensor([[0, 1, 1]]), order=1).tolist()
    [[2.0, 0.0], [3.0, 0.0]]
    """
    images = images.to(torch.promote_types(images.dtype, torch.float32))
    x, y = pixel_offsets(images, images.new_zeros(2) if origin is None else origin)
    x, y = (torch.stack([axis**power for power in range(order + 1)], -2) for axis in (x, y))
    return x @ (y @ images).mT


def pixel_offsets(images: Tensor, origin: Tensor) -> tuple[Tensor, Tensor]:
    """Return each column's `(..., width)` and row's `(..., height)` offset from `(..., 2)`."""
    height, width = images.shape[-2:]
    pixels = torch.arange(max(height, width), device=images.device)
    return pixels[:width] - origin[..., :1], pixels[:height] - origin[..., 1:]


def centroid(images: Tensor) -> Tensor:
    """Return the centre of mass `(..., 2)` as x, y in pixels; zero for an empty image."""
    moments = raw_moments(images, order=1)
    return moments[..., [1, 0], [0, 1]] / _mass(moments)[..., 0]


def central_moments(images: Tensor) -> Tensor:
    """Return moments `(..., 4, 4)` about the centroid.

    The coordinates are centred first: shifting raw moments afterwards cancels every float32 digit.
    """
    return raw_moments(images, centroid(images))


def normalised_moments(central: Tensor) -> Tensor:
    """Make central moments `(..., 4, 4)` independent of scale."""
    powers = torch.arange(4, device=central.device)
    return central / _mass(central) ** (1 + (powers[:, None] + powers) / 2)


def hu_moments(normalised: Tensor, order: int = 3) -> Tensor:
    """Return Hu's invariants of normalised moments: `(..., 2)` to order 2, `(..., 7)` to order 3.

    >>> square = torch.ones(60, 60)
    >>> hu_moments(normalised_moments(central_moments(square)), order=2).round(decimals=3)
    tensor([0.1670, 0.0000])
    """
    n20, n11, n02, n30, n21, n12, n03 = shape_moments(normalised).unbind(-1)
    # Turning the image multiplies these by a phase to the power 1, 2 and 3, which products cancel.
    once = torch.complex(n30 + n12, n21 + n03)
    twice = torch.complex(n20 - n02, 2 * n11)
    thrice = torch.complex(n30 - 3 * n12, 3 * n21 - n03)
    invariants = [n20 + n02, twice.abs() ** 2]
    if order > 2:
        skew, lean = thrice * once.conj() ** 3, twice * once.conj() ** 2
        invariants += [thrice.abs() ** 2, once.abs() ** 2, skew.real, lean.real, skew.imag]
    return torch.stack(invariants, -1)


def shape_moments(moments: Tensor) -> Tensor:
    """Pick the moments of orders 2 and 3, `(..., 7)`: 20, 11, 02, 30, 21, 12, 03."""
    return moments[..., [2, 1, 0, 3, 2, 1, 0], [0, 1, 2, 0, 1, 2, 3]]


def _mass(moments: Tensor) -> Tensor:
    mass = moments[..., :1, :1]
    return torch.where(mass > 0, mass, 1)
