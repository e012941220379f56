"""The recursion as a plain torch loop. It defines what the kernels compute, on any device."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.ops.trellis import contract
from torchspot.ops.trellis.contract import Problem, Solution


def solve(problem: Problem, solution: Solution) -> None:
    """Advance every stream through its frames."""
    scores, ages = solution.scores.clone(), solution.ages.clone()
    last_states = problem.last_states.long().expand(len(scores), -1)[:, None]
    for frame in range(problem.emissions.shape[1]):
        new_scores, new_ages, moves = _advance(problem, frame, scores, ages)
        exits = new_scores.gather(1, last_states)[:, 0]
        exit_ages = new_ages.gather(1, last_states)[:, 0].masked_fill(exits == -math.inf, 0)
        live = frame < problem.lengths

        outputs = [(solution.exits, exits), (solution.exit_ages, exit_ages)]
        if solution.history.shape[1]:
            outputs.append((solution.history, new_scores))
        if solution.moves.shape[1]:
            outputs.append((solution.moves, moves))
        if problem.entry == contract.COUPLED:
            endings = pad(exits, (1, 0))  # The background scores zero.
            best = endings.logsumexp(1) if problem.summed else endings.amax(1)
            new_scores = new_scores - best[:, None, None]
            open_ages = (new_ages * (new_scores > -problem.beam)).amax((1, 2))
            outputs.append((solution.open_ages, open_ages))
        for output, values in outputs:
            output[live, frame] = values[live].to(output.dtype)

        scores = torch.where(live[:, None, None], new_scores, scores)
        ages = torch.where(live[:, None, None], new_ages, ages)
    solution.scores.copy_(scores)
    solution.ages.copy_(ages)


def _advance(
    problem: Problem, frame: int, scores: Tensor, ages: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each state's score, age and move after one more frame."""
    emissions = problem.emissions[:, frame]
    sources = torch.stack([shifted(scores, move, -math.inf) for move in range(3)], 1)
    source_ages = torch.stack([shifted(ages, move, 1) for move in range(3)], 1)

    memory: Tensor | float = 1.0
    divisor: Tensor | float = 1.0
    entry_divisor: Tensor | float = 1.0
    if problem.normalisation == contract.CONSTANT_LENGTH:
        memory = problem.constant_lengths[:, None, None, None]
        divisor, entry_divisor = memory + 1, problem.constant_lengths[:, None] + 1
    elif problem.normalisation == contract.PATH_LENGTH:
        memory, divisor = source_ages, source_ages + 1
    candidates = (sources * memory + problem.arrivals + emissions[:, None]) / divisor
    impossible = (sources == -math.inf) | (problem.arrivals == -math.inf)
    candidates = candidates.masked_fill(impossible, -math.inf)

    entering = torch.full_like(scores, -math.inf)
    if problem.entry == contract.FIXED_WEIGHT:
        entering[:, 0] = problem.entry_weights
    elif problem.entry == contract.COUPLED or (problem.entry, frame) == (contract.FIRST_FRAME, 0):
        entering[:, 0] = (problem.entry_weights + emissions[:, 0]) / entry_divisor
    candidates = torch.cat([candidates, entering[:, None]], 1)

    best, moves = candidates.max(1)  # Ties go to the first move, so a path continues.
    ages = pad(source_ages, (0, 0, 0, 0, 0, 1)).gather(1, moves[:, None])[:, 0] + 1
    if problem.normalisation == contract.CONSTANT_LENGTH:
        ages[:, 0] = 1
    return candidates.logsumexp(1) if problem.summed else best, ages, moves


def shifted(values: Tensor, states: int, fill: float) -> Tensor:
    """Give each state the value of the one that lies `states` before it."""
    return pad(values, (0, 0, states, 0), value=fill)[:, : values.shape[1]]
