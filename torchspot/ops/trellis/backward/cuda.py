"""The way back as a Triton kernel. One program holds the states of one model of one clip."""

import math

import torch
import triton
import triton.language as tl

from torchspot.ops.trellis.backward import contract
from torchspot.ops.trellis.backward.contract import Gradients, Trace
from torchspot.ops.trellis.contract import BankTooLargeError

MOST_STATES = 2048  # More would not fit the registers of a program.
IMPOSSIBLE = tl.constexpr(-math.inf)
LEAST_SHARE = tl.constexpr(contract.LEAST_SHARE)


def solve(trace: Trace, gradients: Gradients) -> None:
    """Take every clip back through its frames."""
    batch, time, states, models = trace.history.shape
    if states > MOST_STATES:
        raise BankTooLargeError(f"A model of {states} states does not fit one program.")
    lanes = max(32, triton.next_power_of_2(states))
    with torch.cuda.device_of(trace.history):
        _solve[batch, models](
            *trace,
            *gradients,
            time,
            STATES=states,
            MODELS=models,
            LANES=lanes,
            num_warps=min(lanes // 32, 8),
        )


@triton.jit(do_not_specialize=["time"])
def _solve(
    history: tl.tensor,
    arrivals: tl.tensor,
    last_states: tl.tensor,
    lengths: tl.tensor,
    weights: tl.tensor,
    by_emission: tl.tensor,
    by_arrival: tl.tensor,
    time: tl.tensor,
    STATES: tl.constexpr,
    MODELS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    CELLS: tl.constexpr = STATES * MODELS
    stream, model, state = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, LANES)
    real, cell = state < STATES, state * MODELS + model
    weight = tl.load(weights + stream * MODELS + model)
    last = tl.load(last_states + stream * MODELS + model)
    frame = tl.load(lengths + stream) - 1

    arrivals += stream * 3 * CELLS + cell
    stays = tl.load(arrivals, real, IMPOSSIBLE)
    steps = tl.load(arrivals + CELLS, real, IMPOSSIBLE)
    skips = tl.load(arrivals + 2 * CELLS, real, IMPOSSIBLE)
    stayed, stepped, skipped = tl.zeros_like(stays), tl.zeros_like(stays), tl.zeros_like(stays)

    row = (stream * time + frame) * CELLS + cell
    ending = tl.load(history + row, (state == last) & (frame >= 0), IMPOSSIBLE)
    shares = (ending != IMPOSSIBLE).to(stays.dtype)
    while frame > 0:
        tl.store(by_emission + row, shares * weight, real)
        row -= CELLS
        # An impossible move loads nothing, so none reads from before the first state.
        stay = tl.load(history + row, stays != IMPOSSIBLE, 0) + stays
        step = tl.load(history + row - MODELS, steps != IMPOSSIBLE, 0) + steps
        skip = tl.load(history + row - 2 * MODELS, skips != IMPOSSIBLE, 0) + skips
        best = tl.maximum(tl.maximum(stay, step), skip)
        stay, step, skip = tl.exp(stay - best), tl.exp(step - best), tl.exp(skip - best)
        unit = shares / (stay + step + skip)
        stay = tl.where(shares == 0, 0, stay * unit)
        step = tl.where(shares == 0, 0, step * unit)
        skip = tl.where(shares == 0, 0, skip * unit)
        stayed, stepped, skipped = stayed + stay, stepped + step, skipped + skip
        shares = stay + _from_later(step, 1, LANES) + _from_later(skip, 2, LANES)
        shares = tl.where(shares < LEAST_SHARE, 0, shares)
        frame -= 1
    tl.store(by_emission + row, shares * weight, real & (frame == 0))

    by_arrival += stream * 3 * CELLS + cell
    tl.store(by_arrival, stayed * weight, real)
    tl.store(by_arrival + CELLS, stepped * weight, real)
    tl.store(by_arrival + 2 * CELLS, skipped * weight, real)


@triton.jit
def _from_later(flows: tl.tensor, STEP: tl.constexpr, LANES: tl.constexpr) -> tl.tensor:
    later = tl.arange(0, LANES) + STEP
    return tl.where(later < LANES, tl.gather(flows, later % LANES, 0), 0)
