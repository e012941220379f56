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
    x, y = pixels[:width] - origin[..., :1], pixels[:height] - origin[..., 1:]
    return x.to(images.dtype), y.to(images.dtype)


def centroid(images: Tensor) -> Tensor:
    """Return the centre of mass `(..., 2)` as x, y in pixels; zero for an empty image.

    It is float64, since small third moments need more digits of it than float32 has.
    """
    columns, rows = images.sum(-2).double(), images.sum(-1).double()
    pixels = torch.arange(max(images.shape[-2:]), dtype=rows.dtype, device=images.device)
    sums = [each @ pixels[: each.shape[-1]] for each in (columns, rows)]
    return torch.stack(sums, -1) / rows.sum(-1, keepdim=True).clamp(min=1e-300)


def central_moments(images: Tensor) -> Tensor:
    """Return moments `(..., 4, 4)` about the centroid.

    The coordinates are centred first: shifting raw moments afterwards cancels every float32 digit.
    """
    return raw_moments(images, centroid(images))


def normalised_moments(central: Tensor) -> Tensor:
    """Make central moments `(..., 4, 4)` independent of scale."""
    powers = torch.arange(4, device=central.device)
    mass = central[..., :1, :1]
    return central / torch.where(mass > 0, mass, 1) ** (1 + (powers[:, None] + powers) / 2)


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
    picked = [moments[..., order - q, q] for order in (2, 3) for q in range(order + 1)]
    return torch.stack(picked, -1)
