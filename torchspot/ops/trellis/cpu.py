"""The recursion as a Numba kernel. One frame is one flat, vectorised loop over the whole bank."""

import math
from typing import Any

import numba
import numpy as np
from torch import Tensor

from torchspot.ops.jit import jit
from torchspot.ops.trellis.contract import (
    CONSTANT_LENGTH,
    COUPLED,
    ENTER,
    FIRST_FRAME,
    FIXED_WEIGHT,
    PATH_LENGTH,
    SKIP,
    UNNORMALISED,
    Problem,
    Solution,
)
from torchspot.ops.trellis.log_sum import log_sum
from torchspot.ops.trellis.threads import share_streams

Array = Any  # Numba infers the types.
index = np.uintp  # Unsigned indices spare the wrap-around checks that prevent vectorising.

SUM_COST = 5
"""Summing over a state's moves takes this many times as long as picking the best."""

VECTOR = 16
"""Rows are padded to a multiple of this, since a loop's remainder is slow."""


def solve(problem: Problem, solution: Solution) -> None:
    """Advance every stream through its frames."""
    streams = problem.lengths.shape[0]
    work = streams * problem.emissions.shape[1:].numel() * (SUM_COST if problem.summed else 1)
    share_streams(_solve, as_arrays(*problem, *solution), streams, work)


def as_arrays(*values: Any) -> list[Any]:
    """Return the values, with tensors as arrays."""
    return [value.numpy(force=True) if isinstance(value, Tensor) else value for value in values]


@jit
def flat(bank: Array) -> Array:
    """View the last two axes, of states and models, as one."""
    return bank.reshape((*bank.shape[:-2], bank.shape[-2] * bank.shape[-1]))


@numba.njit(inline="always")
def _extend(
    score: Array, age: Array, arrival: Array, emission: Array, constants: Array, normalisation: int
) -> Array:
    impossible, one, constant_length = constants
    if normalisation == UNNORMALISED:
        arrived = score + arrival
        return impossible if arrived == impossible else arrived + emission
    memory = constant_length if normalisation == CONSTANT_LENGTH else np.float32(age)
    arrived = score * memory + arrival  # NaN for an impossible score and no memory.
    extended = (arrived + emission) / (memory + one)
    return extended if arrived > impossible else impossible


@jit
def _whole_vectors(count: Array) -> Array:
    return (count + index(VECTOR - 1)) // index(VECTOR) * index(VECTOR)


@jit
def _aligned(count: Array, fill: Array) -> Array:
    """Return an array that starts on a cache line."""
    room = np.full(count + index(VECTOR), fill)
    first = index(-(np.intp(room.ctypes.data) // room.itemsize) % VECTOR)
    return room[first : first + count]


@numba.njit(forceinline=True, error_model="numpy", _nrt=False)  # No reference counts.
def _advance(arrays: Array, place: Array, mode: int, sums: bool, keeps_moves: bool) -> None:
    """Called with literal modes, so that each mode compiles to a loop without branches."""
    scores, ages, moves, frames, weights = arrays
    row, width, then, now, models, constants = place
    for cell in range(width):
        here, emission = then + cell, frames[row + cell]
        before, earlier = here - models, here - models - models
        stay_age, step_age, skip_age = ages[here], ages[before], ages[earlier]
        stay = _extend(scores[here], stay_age, weights[0, cell], emission, constants, mode)
        step = _extend(scores[before], step_age, weights[1, cell], emission, constants, mode)
        skip = _extend(scores[earlier], skip_age, weights[2, cell], emission, constants, mode)
        steps = step > stay
        best, age = (step if steps else stay), (step_age if steps else stay_age)
        skips = skip > best
        best, age = (skip if skips else best), (skip_age if skips else age)
        if keeps_moves:
            moves[cell] = np.int32(SKIP) if skips else np.int32(steps)  # NEXT, or else STAY.
        ages[now + cell] = age + np.int32(1)
        scores[now + cell] = log_sum(stay, step, skip) if sums else best


@jit
def _solve(
    first_stream: int,
    stop_stream: int,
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
    emissions, arrivals, history = flat(emissions), flat(arrivals), flat(history)
    all_moves, state_scores, state_ages = flat(all_moves), flat(state_scores), flat(state_ages)
    real = exits.dtype.type
    impossible, one, edge = real(-math.inf), real(1), real(-beam)
    models, cells = index(exits.shape[2]), index(emissions.shape[2])
    # Frames write to two rows in turn. Offsets, unlike views, need no reference counts. Two
    # impossible states precede each row, so that no move is special.
    margin, padded = _whole_vectors(models + models), _whole_vectors(cells)
    now, then = margin, margin + padded + margin
    scores, ages = _aligned(then + padded, impossible), _aligned(then + padded, np.int32(1))
    weights = _aligned(index(3) * padded, impossible).reshape(3, -1)
    moves, losers = np.zeros(padded, np.int32), np.full(models, impossible)

    for stream in range(first_stream, stop_stream):
        frames = emissions[stream % len(emissions)].ravel()
        arrays = scores, ages, moves, frames, weights
        last = last_states[stream % len(last_states)]
        constants = (impossible, one, constant_lengths[stream])
        for cell in range(cells):
            scores[now + cell] = state_scores[stream, cell]
            ages[now + cell] = state_ages[stream, cell]
        for move in range(3):
            for cell in range(cells):
                weights[move, cell] = arrivals[stream % len(arrivals), move, cell]

        for frame in range(index(lengths[stream])):
            now, then = then, now
            row = frame * cells
            width = padded if row + padded <= index(len(frames)) else cells
            place = row, width, then, now, models, constants
            if summed:
                _advance(arrays, place, UNNORMALISED, sums=True, keeps_moves=True)
            elif all_moves.shape[1]:
                _advance(arrays, place, normalisation, sums=False, keeps_moves=True)
            elif normalisation == UNNORMALISED:
                _advance(arrays, place, UNNORMALISED, sums=False, keeps_moves=False)
            elif normalisation == PATH_LENGTH:
                _advance(arrays, place, PATH_LENGTH, sums=False, keeps_moves=False)
            else:
                _advance(arrays, place, CONSTANT_LENGTH, sums=False, keeps_moves=False)

            if entry != FIRST_FRAME or frame == 0:
                for model in range(models):
                    entering, staying = entry_weights[stream, model], scores[now + model]
                    if entry != FIXED_WEIGHT:
                        entering += frames[row + model]
                        if normalisation == CONSTANT_LENGTH:
                            entering /= constants[2] + one
                    enters = entering > staying
                    losers[model] = staying if enters else entering
                    scores[now + model] = entering if enters else staying
                    ages[now + model] = np.int32(1) if enters else ages[now + model]
                    moves[model] = np.int32(ENTER) if enters else moves[model]
                for model in range(models if summed else index(0)):
                    scores[now + model] = log_sum(scores[now + model], losers[model], impossible)
            if normalisation == CONSTANT_LENGTH:
                for model in range(models):
                    ages[now + model] = 1

            gain = real(0)
            for model in range(models):
                final = now + index(last[model]) * models + model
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
                    history[stream, frame, cell] = scores[now + cell]
            if all_moves.shape[1]:
                for cell in range(cells):
                    all_moves[stream, frame, cell] = moves[cell]

            if entry == COUPLED:
                for cell in range(cells if gain else index(0)):
                    scores[now + cell] -= gain
                oldest = np.int32(0)
                for cell in range(padded):
                    score, age = scores[now + cell], ages[now + cell]
                    oldest = max(oldest, age if score > edge else np.int32(0))
                open_ages[stream, frame] = oldest

        for cell in range(cells):
            state_scores[stream, cell] = scores[now + cell]
            state_ages[stream, cell] = ages[now + cell]
