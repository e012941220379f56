"""A stand-in for a GPU, so that tensors on the wrong device are caught on any machine.

Tensors that are asked for on "cuda" stay in main memory, with a mark on their storage. Marked
tensors say that they are on CUDA, and are refused wherever a real one would be. The arithmetic is
the CPU's, so this shows nothing about a GPU's kernels, rounding or speed.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from types import EllipsisType
from unittest.mock import Mock

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._foreach_utils import _group_tensors_by_device_and_dtype
from torch.utils._pytree import tree_leaves, tree_map

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")

PROPERTIES = {Tensor.device: GPU, Tensor.is_cuda: True, Tensor.is_cpu: False}
ON_HOST_ONLY = {"numpy", "__array__", "pin_memory"}
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
FOLLOWS_FIRST = {"copy_", "expand_as", "view_as", "tensor_split", "new_tensor", "__deepcopy__"}
UNCHECKED = {"__set__", "backward", "grad", "apply", "_has_compatible_shallow_copy_type"}
FLOATS_ONLY = {"matmul", "__matmul__", "mm", "bmm", "einsum", "conv1d", "conv2d", "interpolate"}


def on_gpu(value):
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "on_mock_gpu")


def _marked(value):
    if isinstance(value, Tensor) and not value.is_meta:
        value.untyped_storage().on_mock_gpu = True
    return value


def _pinned(tensor):
    copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor)
    copy.untyped_storage().pinned_for_mock_gpu = True
    return copy


def _names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class MockGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__" and function.__self__ in PROPERTIES and on_gpu(args[0]):
            return PROPERTIES[function.__self__]
        if name == "_parse_to" and args and on_gpu(args[0]):
            return function(GPU, args[0].dtype)
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name in ("cpu", "cuda"):
            return _moved(args[0], name)
        if name == "to":
            return _moved(*args, **kwargs)
        if name == "record_stream" and on_gpu(args[0]):
            return None
        if name == "pin_memory" and not on_gpu(args[0]):
            return _pinned(args[0])
        if name == "is_pinned":
            return hasattr(args[0].untyped_storage(), "pinned_for_mock_gpu")

        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(on_gpu, tensors[:1] if name in FOLLOWS_FIRST | INDEXING else tensors))
        if (device := kwargs.get("device")) is not None:
            if name in ("as_tensor", "tensor") and isinstance(args[0], Tensor):
                return _moved(args[0], device, kwargs.get("dtype"))
            there = _names_gpu(device)
            kwargs = kwargs | {"device": CPU} if there else kwargs
        if name not in UNCHECKED:
            _check(name, args, kwargs, tensors, there)
        result = function(*args, **kwargs)
        if name == "as_tensor" and there:  # It would share a NumPy array's memory.
            result = result.clone()
        if there:
            for leaf in result if isinstance(result, tuple | list) else [result]:
                _marked(leaf)
        return result


def _moved(tensor, *args, **kwargs):
    """Do what `Tensor.to` does."""
    given = [*args, kwargs.get("device")]
    places = [place for place in given if isinstance(place, Tensor | str | torch.device)]
    there = on_gpu(places[0]) or _names_gpu(places[0]) if places else on_gpu(tensor)
    args, kwargs = tree_map(lambda value: CPU if _names_gpu(value) else value, (args, kwargs))
    result = tensor.to(*args, **kwargs | ({"copy": True} if there != on_gpu(tensor) else {}))
    return _marked(result) if there else result


def _check(name, args, kwargs, tensors, there):
    """Raise where CUDA would."""
    if name in INDEXING:  # Indices may be on the host, and a slice may be filled from there.
        if not there and any(map(on_gpu, tree_leaves(args[1]))):
            raise RuntimeError(f"{name}: a CPU tensor has indices on the GPU.")
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        sliced = all(isinstance(index, int | slice | EllipsisType | None) for index in indices)
        tensors = [] if sliced else [args[0], *args[2:3]]
        tensors = [tensor for tensor in tensors if isinstance(tensor, Tensor)]
    elif name in FOLLOWS_FIRST:
        return
    if name.endswith("_") and tensors and not name.endswith("__") and not on_gpu(tensors[0]):
        tensors = [tensors[0].view(-1) if tensors[0].ndim == 0 else tensors[0], *tensors[1:]]
    if any(map(on_gpu, tensors)) and any(t.ndim and not on_gpu(t) for t in tensors):
        raise RuntimeError(f"{name}: the tensors are on different devices.")
    if there and name in ON_HOST_ONLY and not kwargs.get("force"):
        raise TypeError(f"{name}: the tensor is on the GPU.")
    if there and kwargs.get("generator") is not None:
        raise RuntimeError(f"{name}: a CPU generator cannot fill a tensor on the GPU.")
    if there and name in FLOATS_ONLY and not tensors[0].is_floating_point():
        raise NotImplementedError(f"{name}: CUDA has no kernel for {tensors[0].dtype}.")


@contextmanager
def mock_gpu():
    """Let "cuda" name the stand-in, with as much of `torch.cuda` as torchspot calls."""
    answers = {
        "Stream": Mock(),
        "current_stream": torch.Stream("cpu"),
        "stream": nullcontext(),
        "device": nullcontext(),
        "is_bf16_supported": False,
        "memory_reserved": 0,
        "memory_allocated": 0,
        "max_memory_allocated": 0,
        "reset_peak_memory_stats": None,
        "mem_get_info": (1 << 30, 1 << 30),
    }
    with pytest.MonkeyPatch.context() as patch, MockGpu():
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, Mock(return_value=answer))
        pool = partial(ThreadPoolExecutor, initializer=MockGpu().__enter__)  # A mode is a thread's.
        patch.setattr("torchspot.pipeline.feeding.ThreadPoolExecutor", pool)
        patch.setattr("torch.nn.utils.clip_grad._group_tensors_by_device_and_dtype", _grouped)
        yield GPU


def _grouped(tensors):
    """Torch groups gradients in C++, which sees through the mock."""
    groups = _group_tensors_by_device_and_dtype(tensors).items()
    return {(group[0][0][0].device, dtype): group for (_, dtype), group in groups}
