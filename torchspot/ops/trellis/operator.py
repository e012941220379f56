"""The recursion as one torch operator, which picks the kernel for its input's device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchspot.ops.trellis.backends import solver
from torchspot.ops.trellis.contract import Problem, blank_solution
from torchspot.ops.trellis.variants import Forward


def register(name: str, function: Callable[..., Any], shapes: Callable[..., Any]) -> Any:
    """Do what `torch.library.custom_op` does, without the second that its imports take."""
    qualified = f"torchspot::{name}"
    torch.library.define(qualified, torch.library.infer_schema(function, mutates_args=()))
    torch.library.impl(qualified, "default", function)
    torch.library.register_fake(qualified, shapes)
    return getattr(torch.ops.torchspot, name).default


def direct_recursion(
    inputs: list[Tensor],
    summed: bool,
    normalisation: int,
    entry: int,
    beam: float,
    keep_history: bool,
    keep_moves: bool,
    backend: str,
) -> list[Tensor]:
    """Take a `Problem`'s tensors followed by the state's two; return a `Solution`'s."""
    emissions, arrivals, device = inputs[0], inputs[1], inputs[0].device
    bank = emissions.shape[2], emissions.shape[3], emissions.dtype, arrivals.dtype
    variant = Forward(*bank, summed, normalisation, entry, keep_history, keep_moves)
    solve, place = solver(variant, backend, device)
    *tensors, scores, ages = moved([tensor.contiguous() for tensor in inputs], place)
    problem = Problem._make([*tensors, summed, normalisation, entry, beam])
    solution = blank_solution(problem.emissions, scores, ages, keep_history, keep_moves)
    if solution.exits.numel():
        solve(problem, solution)
    return moved([*solution], device)


def moved(tensors: list[Tensor], device: torch.device) -> list[Tensor]:
    """Take tensors that share a device to another."""
    return tensors if tensors[0].device == device else [tensor.to(device) for tensor in tensors]


def _shapes(
    inputs: list[Tensor],
    summed: bool,
    normalisation: int,
    entry: int,
    beam: float,
    keep_history: bool,
    keep_moves: bool,
    backend: str,
) -> list[Tensor]:
    return list(blank_solution(inputs[0], inputs[-2], inputs[-1], keep_history, keep_moves))


recursion = register("trellis", direct_recursion, _shapes)
