"""The recursion as one torch operator, which picks the kernel for its input's device."""

import math
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from torchspot.ops.trellis.contract import Problem, Solution


def solver(package: str, backend: str, device: torch.device) -> Callable[..., None]:
    """Return a package's named implementation, or for "auto" its fastest one on a device."""
    if backend == "auto":
        has_kernel = device.type == "cpu" or (device.type == "cuda" and find_spec("triton"))
        backend = device.type if has_kernel else "reference"
    return import_module(f"{package}.{backend}").solve


def register(name: str, function: Callable[..., Any], shapes: Callable[..., Any]) -> Any:
    """Do what `torch.library.custom_op` does, without the second that its imports take."""
    qualified = f"torchspot::{name}"
    torch.library.define(qualified, torch.library.infer_schema(function, mutates_args=()))
    torch.library.impl(qualified, "default", function)
    torch.library.register_fake(qualified, shapes)
    return getattr(torch.ops.torchspot, name).default


def blank_solution(
    emissions: Tensor, scores: Tensor, ages: Tensor, keep_history: bool, keep_moves: bool
) -> Solution:
    """Allocate the outputs, holding the values of frames that no path reaches."""
    batch, states, models = scores.shape
    time = emissions.shape[1]
    return Solution(
        exits=scores.new_full((batch, time, models), -math.inf),
        exit_ages=ages.new_zeros(batch, time, models),
        open_ages=ages.new_zeros(batch, time),
        history=scores.new_full((batch, time if keep_history else 0, states, models), -math.inf),
        moves=ages.new_zeros(batch, time if keep_moves else 0, states, models, dtype=torch.uint8),
        scores=scores.clone(memory_format=torch.contiguous_format),
        ages=ages.clone(memory_format=torch.contiguous_format),
    )


def _recursion(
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
    *tensors, scores, ages = (tensor.contiguous() for tensor in inputs)
    problem = Problem._make([*tensors, summed, normalisation, entry, beam])
    solution = blank_solution(problem.emissions, scores, ages, keep_history, keep_moves)
    if solution.exits.numel():
        solver(__package__, backend, scores.device)(problem, solution)
    return list(solution)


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


recursion = register("trellis", _recursion, _shapes)
