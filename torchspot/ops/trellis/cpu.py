"""The recursion as a Numba kernel. One frame is one flat, vectorised loop over the whole bank."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch

from torchspot.ops.jit import jit
from torchspot.ops.trellis.contract import (
    CONSTANT_LENGTH,
    COUPLED,
    ENTER,
    FIRST_FRAME,
    FIXED_WEIGHT,
    PATH_LENGTH,
    UNNORMALISED,
    Problem,
    Solution,
)
from torchspot.ops.trellis.log_sum import log_sum

Array = Any  # Numba infers the types.
index = np.uintp  # Unsigned indices spare the wrap-around checks that prevent vectorising.

WORK_A_THREAD = 1 << 20
"""The states to advance that are worth starting a thread for. Summing one is worth `SUM_COST`."""
SUM_COST = 10


def solve(problem: Problem, solution: Solution) -> None:
    """Advance every stream through its frames."""
    emissions, arrivals, *settings = (tensor.numpy(force=True) for tensor in problem[:6])
    outputs = [tensor.numpy() for tensor in solution]
    flat = [
        a.reshape(*a.shape[:-2], emissions[0, 0].size) for a in (emissions, arrivals, *outputs[3:])
    ]
    arguments: list[Any] = [*flat[:2], *settings, *problem[6:], *outputs[:3], *flat[2:]]
    streams = len(problem.lengths)
    work = streams * emissions[0].size * (SUM_COST if problem.summed else 1)
    threads = max(1, min(torch.get_num_threads(), streams, work // WORK_A_THREAD))
    if threads == 1:
        _solve(0, 1, *arguments)
        return
    # A pool that outlived the call would hang a forked worker.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(_solve, first, threads, *arguments) for first in range(1, threads)]
        _solve(0, threads, *arguments)
        for other in others:
            other.result()


@numba.njit(inline="always")
def _extend(score: Array, age: Array, step: Array, constants: Array, normalisation: int) -> Array:
    arrival, emission = step
    impossible, one, constant_length = constants
    if normalisation == UNNORMALISED:
        extended = score + arrival + emission
    else:
        memory = constant_length if normalisation == CONSTANT_LENGTH else np.float32(age)
        extended = (score * memory + arrival + emission) / (memory + one)
    return impossible if (score == impossible) | (arrival == impossible) else extended


@numba.njit(inline="always")
def _advance(
    old: Array,
    new: Array,
    emissions: Array,
    arrivals: Array,
    models: Array,
    constants: Array,
    normalisation: int,
    summed: bool,
) -> None:
    """Called with literal modes, so that each mode compiles to a loop without branches."""
    scores, ages = old
    new_scores, new_ages, moves = new
    for cell in range(index(len(emissions))):
        emission = emissions[cell]
        here, before = cell + models + models, cell + models
        stay = _extend(
            scores[here], ages[here], (arrivals[0, cell], emission), constants, normalisation
        )
        step = _extend(
            scores[before], ages[before], (arrivals[1, cell], emission), constants, normalisation
        )
        skip = _extend(
            scores[cell], ages[cell], (arrivals[2, cell], emission), constants, normalisation
        )
        stay_age, step_age, skip_age = ages[here], ages[before], ages[cell]
        steps = step > stay
        best = step if steps else stay
        age = step_age if steps else stay_age
        skips = skip > best
        best = skip if skips else best
        age = skip_age if skips else age
        moves[cell] = np.int32(2) if skips else np.int32(steps)
        new_ages[here] = age + np.int32(1)
        new_scores[here] = log_sum(stay, step, skip) if summed else best


@jit
def _solve(
    first_stream: int,
    stream_step: int,
    emissions: Array,
    arrivals: Array,
    last_states: Array,
    lengths: Array,
    entry_weights: Array,
    constant_lengths: Array,
    summed: bool,
    normalisation: int,
    entry: int,
    beam: float,
    exits: Array,
    exit_ages: Array,
    open_ages: Array,
    history: Array,
    all_moves: Array,
    state_scores: Array,
    state_ages: Array,
) -> None:
    real = emissions.dtype.type
    impossible, one, edge = real(-math.inf), real(1), real(-beam)
    models, cells = index(exits.shape[2]), index(emissions.shape[2])
    margin = models + models  # Two impossible states precede the first, so that no move is special.
    scores = np.full(margin + cells, impossible)
    ages = np.ones(margin + cells, np.int32)
    new_scores, new_ages, moves = scores.copy(), ages.copy(), np.empty(cells, np.int32)
    losers = np.full(models, impossible)

    for stream in range(first_stream, len(lengths), stream_step):
        frames = emissions[stream % len(emissions)]
        weights = arrivals[stream % len(arrivals)]
        last = last_states[stream % len(last_states)]
        constants = (impossible, one, constant_lengths[stream])
        for cell in range(cells):
            scores[margin + cell] = state_scores[stream, cell]
            ages[margin + cell] = state_ages[stream, cell]

        for frame in range(lengths[stream]):
            old, new, row = (scores, ages), (new_scores, new_ages, moves), frames[frame]
            if summed:
                _advance(old, new, row, weights, models, constants, UNNORMALISED, True)
            elif normalisation == UNNORMALISED:
                _advance(old, new, row, weights, models, constants, UNNORMALISED, False)
            elif normalisation == PATH_LENGTH:
                _advance(old, new, row, weights, models, constants, PATH_LENGTH, False)
            else:
                _advance(old, new, row, weights, models, constants, CONSTANT_LENGTH, False)
            scores, new_scores, ages, new_ages = new_scores, scores, new_ages, ages

            if entry != FIRST_FRAME or frame == 0:
                for model in range(models):
                    entering, staying = entry_weights[stream, model], scores[margin + model]
                    if entry != FIXED_WEIGHT:
                        entering += row[model]
                        if normalisation == CONSTANT_LENGTH:
                            entering /= constants[2] + one
                    enters = entering > staying
                    losers[model] = staying if enters else entering
                    scores[margin + model] = entering if enters else staying
                    ages[margin + model] = np.int32(1) if enters else ages[margin + model]
                    moves[model] = np.int32(ENTER) if enters else moves[model]
                for model in range(models if summed else index(0)):
                    first = margin + model
                    scores[first] = log_sum(scores[first], losers[model], impossible)
            if normalisation == CONSTANT_LENGTH:
                for model in range(models):
                    ages[margin + model] = 1

            gain = real(0)
            for model in range(models):
                final = margin + index(last[model]) * models + model
                score = scores[final]
                exits[stream, frame, model] = score
                exit_ages[stream, frame, model] = ages[final] if score > impossible else 0
                gain = max(gain, score)
            if summed and entry == COUPLED:
                gain = real(0)
                for model in range(models):
                    gain = real(log_sum(gain, exits[stream, frame, model], impossible))
            if history.shape[1]:
                for cell in range(cells):
                    history[stream, frame, cell] = scores[margin + cell]
            if all_moves.shape[1]:
                for cell in range(cells):
                    all_moves[stream, frame, cell] = moves[cell]

            if entry == COUPLED:
                oldest = np.int32(0)
                for cell in range(margin, margin + cells):
                    score, age = scores[cell] - gain, ages[cell]
                    scores[cell] = score
                    oldest = max(oldest, age if score > edge else np.int32(0))
                open_ages[stream, frame] = oldest

        for cell in range(cells):
            state_scores[stream, cell] = scores[margin + cell]
            state_ages[stream, cell] = ages[margin + cell]
