"""Quicker ways to plain results on a CPU. Each names the row of the benchmark that pays for it.

A graph that torch compiles or exports gets the plain way.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from torchspot.ops.devices import eager_on_cpu

FEWEST_MULTIPLICATIONS = 1_500_000
"""For fewer, setting a convolution up takes longer than the product."""

FEWEST_LOGARITHMS = 100_000


def product(rows: Tensor, weights: Tensor) -> Tensor:
    """Return `rows @ weights.mT`. For "Features to events, Gaussian emissions".

    As a convolution it uses the widest vectors of every CPU, which torch's BLAS does not.
    """
    suits = eager_on_cpu(rows) and rows.dtype == torch.float32 and weights.ndim == 2
    if not suits or rows.numel() * len(weights) <= FEWEST_MULTIPLICATIONS:
        return rows @ weights.mT
    image = rows.reshape(1, 1, -1, rows.shape[-1]).permute(0, 3, 1, 2)
    # The dilation changes nothing, but without it one thread is given the BLAS after all.
    channels = conv2d(image, weights[..., None, None], dilation=2)
    return channels.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)


def inner_products(rows: Tensor) -> Tensor:
    """Return `rows @ rows.mT`. For "settings of the coarse scale".

    NumPy sees that each result in a batch is symmetric, and computes half of it. But with several
    threads, its own would fight torch's for the cores.
    """
    suits = eager_on_cpu(rows) and torch.get_num_threads() == 1
    if not suits or rows.requires_grad or rows.ndim == 2:
        return rows @ rows.mT
    return torch.from_numpy(rows.numpy() @ rows.numpy().swapaxes(-1, -2))


def log_in_place(values: Tensor) -> Tensor:
    """Do what `log_` does. For "Features to events", the preset and neural emissions.

    NumPy's logarithm is twice as fast as torch's on CPUs that are not Intel's.
    """
    if not eager_on_cpu(values) or torch.is_grad_enabled() or values.numel() <= FEWEST_LOGARITHMS:
        return values.log_()
    np.log(values.numpy(), out=values.numpy())
    return values


def inner_medians(images: Tensor) -> Tensor:
    """Return the 3x3 medians within the border of bytes `(..., height, width)`. For "Tracking".

    OpenCV is three times as fast as torch's sorting network, and takes them as one tall image.
    """
    import cv2

    tall = torch.from_numpy(cv2.medianBlur(images.flatten(0, -2).numpy(), 3))
    return tall.view_as(images)[..., 1:-1, 1:-1]
