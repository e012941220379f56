"""Counting the calls that would make the host wait for a GPU."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

WAITS = {"item", "tolist", "cpu", "nonzero", "__bool__", "__int__", "__float__", "__index__"}

READS_VALUES = {
    *("numpy", "equal", "allclose", "masked_select", "unique", "unique_consecutive", "bincount"),
    *("argwhere", "inverse", "linalg_inv", "linalg_solve", "linalg_cholesky", "linalg_eigh"),
    *("linalg_svd", "matrix_exp", "linalg_matrix_exp"),
}
"""Their CUDA kernels hand a size, a norm or an error code to the host."""


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names, self.values_to_host = Counter(), 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names[function.__name__] += 1
        self.values_to_host += args[0].numel() if function.__name__ == "cpu" else 0
        return function(*args, **kwargs or {})


class Waits(TorchFunctionMode):
    """Lists the calls that stall the host until a GPU, real or mock, has caught up."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        result = function(*args, **kwargs)
        if _stalls(name, args, kwargs, result):
            self.names.append(name)
        return result


def _stalls(name, args, kwargs, result):
    if name in ("to", "cuda", "type_as", "tensor", "as_tensor", "asarray"):
        return _copy_stalls(args[0], result, kwargs)
    if name == "new_tensor":
        return _copy_stalls(args[1], result, kwargs)
    if name == "copy_":
        return _copy_stalls(args[1], args[0], kwargs)
    if not any(map(_on_gpu, tree_leaves(args))):
        return False
    if name in ("__getitem__", "__setitem__"):
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        filled_from_host = any(isinstance(v, Tensor) and v.ndim and v.is_cpu for v in args[2:])
        return filled_from_host or any(map(_index_stalls, indices))
    if name == "repeat_interleave":
        return isinstance(args[-1], Tensor) and "output_size" not in kwargs
    return name in WAITS | READS_VALUES or (name == "where" and len(args) == 1)


def _copy_stalls(source, target, kwargs):
    """Only an upload from pinned memory, with nothing to convert on the way, is asynchronous."""
    if _on_gpu(source) == _on_gpu(target):
        return False
    ready = isinstance(source, Tensor) and source.is_pinned() and source.is_contiguous()
    return not (ready and source.dtype == target.dtype and kwargs.get("non_blocking"))


def _index_stalls(index):
    """A list is uploaded, a mask is counted, and a scalar is read."""
    if isinstance(index, Tensor):
        return index.is_cuda != (index.ndim > 0) or index.dtype == torch.bool
    return isinstance(index, list | np.ndarray)


def _on_gpu(value):
    return isinstance(value, Tensor) and value.is_cuda
