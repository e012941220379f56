"""The way back as one torch operator, which picks the kernel for its input's device."""

from torch import Tensor

from torchspot.ops.trellis.backends import solver
from torchspot.ops.trellis.backward.contract import Trace, blank_gradients
from torchspot.ops.trellis.operator import moved, register
from torchspot.ops.trellis.variants import Backward


def _retrace(inputs: list[Tensor], backend: str) -> list[Tensor]:
    """Take a `Trace`'s tensors; return those of its `Gradients`."""
    history, *_, weights = inputs
    variant = Backward(history.shape[2], history.shape[3], weights.dtype, history.dtype)
    solve, place = solver(variant, backend, history.device)
    trace = Trace._make(moved([tensor.contiguous() for tensor in inputs], place))
    gradients = blank_gradients(trace)
    if history.numel():
        solve(trace, gradients)
    return moved([*gradients], history.device)


def _shapes(inputs: list[Tensor], backend: str) -> list[Tensor]:
    return list(blank_gradients(Trace._make(inputs)))


retrace = register("trellis_backward", _retrace, _shapes)
