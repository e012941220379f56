"""The way back as one torch operator, which picks the kernel for its input's device."""

import torch
from torch import Tensor

from torchspot.ops.trellis.backward.contract import Gradients, Trace
from torchspot.ops.trellis.operator import register, solver


def _blank(inputs: list[Tensor], backend: str) -> list[Tensor]:
    trace = Trace._make(inputs)
    return [
        trace.weights.new_zeros(trace.history.shape),
        torch.zeros_like(trace.arrivals, memory_format=torch.contiguous_format),
    ]


def _retrace(inputs: list[Tensor], backend: str) -> list[Tensor]:
    """Take a `Trace`'s tensors; return those of its `Gradients`."""
    trace = Trace._make(tensor.contiguous() for tensor in inputs)
    gradients = _blank(inputs, backend)
    if trace.history.numel():
        solver(__package__, backend, trace.history.device)(trace, Gradients._make(gradients))
    return gradients


retrace = register("trellis_backward", _retrace, _blank)
