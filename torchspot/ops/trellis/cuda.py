"""The recursion as a Triton kernel. One program keeps one stream's bank in registers.

A thread owns a run of consecutive states of one model, as a tuple, and neighbouring threads own
neighbouring models. Most moves then stay within a thread: only the last two states of a run pass to
another. In float32, twelve models of 25 states take one warp and no shared memory.
"""

import math

import torch
import triton
import triton.language as tl

from torchspot.ops.trellis import contract
from torchspot.ops.trellis.contract import BankTooLargeError, Problem, Solution

WARP = 32
MAX_THREADS = 256  # With more, a thread cannot have all 255 registers.
RUN_BYTES = 56  # The scores of one thread. Longer runs would spill its registers.
IMPOSSIBLE = tl.constexpr(-math.inf)


def solve(problem: Problem, solution: Solution) -> None:
    """Advance every stream through its frames."""
    batch, states, models = solution.scores.shape
    columns = triton.next_power_of_2(models)
    runs = triton.cdiv(states * solution.scores.element_size(), RUN_BYTES)
    runs = max(triton.next_power_of_2(runs), WARP // columns)
    if problem.entry != contract.COUPLED:  # Independent models can be shared among programs.
        columns = min(columns, triton.cdiv(MAX_THREADS, runs))
    if runs * columns > MAX_THREADS:  # Programs cannot wait for each other between frames.
        raise BankTooLargeError(f"{models} models of {states} states do not fit one program.")
    with torch.cuda.device_of(solution.scores):
        _solve[batch, triton.cdiv(models, columns)](
            *problem[:6],
            solution.scores.new_full((), problem.beam),  # A Python float would arrive as float32.
            *solution,
            problem.emissions.shape[1],
            *(len(tensor) for tensor in problem[:3]),
            STATES=states,
            MODELS=models,
            RUN=max(2, triton.cdiv(states, runs)),  # A skip must not jump over a whole run.
            RUNS=runs,
            COLUMNS=columns,
            SUMMED=problem.summed,
            NORMALISATION=problem.normalisation,
            ENTRY=problem.entry,
            KEEP_HISTORY=solution.history.numel() > 0,
            KEEP_MOVES=solution.moves.numel() > 0,
            num_warps=runs * columns // WARP,
            enable_fp_fusion=False,  # Ties fall as in the reference only if rounding is the same.
        )


@triton.jit(do_not_specialize=["time", "emission_batch", "arrival_batch", "last_batch"])
def _solve(
    emissions: tl.tensor,
    arrivals: tl.tensor,
    last_states: tl.tensor,
    lengths: tl.tensor,
    entry_weights: tl.tensor,
    constant_lengths: tl.tensor,
    beam: tl.tensor,
    exits: tl.tensor,
    exit_ages: tl.tensor,
    open_ages: tl.tensor,
    history: tl.tensor,
    moves: tl.tensor,
    state_scores: tl.tensor,
    state_ages: tl.tensor,
    time: tl.tensor,
    emission_batch: tl.tensor,
    arrival_batch: tl.tensor,
    last_batch: tl.tensor,
    STATES: tl.constexpr,
    MODELS: tl.constexpr,
    RUN: tl.constexpr,
    RUNS: tl.constexpr,
    COLUMNS: tl.constexpr,
    SUMMED: tl.constexpr,
    NORMALISATION: tl.constexpr,
    ENTRY: tl.constexpr,
    KEEP_HISTORY: tl.constexpr,
    KEEP_MOVES: tl.constexpr,
) -> None:
    CELLS: tl.constexpr = STATES * MODELS
    stream = tl.program_id(0).to(tl.int64)
    thread = tl.arange(0, RUNS * COLUMNS)
    model = tl.program_id(1) * COLUMNS + thread % COLUMNS
    first = thread // COLUMNS * RUN
    cell = first * MODELS + model
    real = model < MODELS

    # These count from the first state of the thread's run.
    stored = tl.where(real, STATES - first, 0)
    last = tl.load(last_states + stream % last_batch * MODELS + model, real, -1) - first

    length = tl.load(lengths + stream)
    weight = tl.load(entry_weights + stream * MODELS + model, real & (first == 0), IMPOSSIBLE)
    constant = tl.load(constant_lengths + stream)
    edge = -tl.load(beam)

    emissions += stream % emission_batch * time * CELLS + cell
    arrivals += stream % arrival_batch * 3 * CELLS + cell
    state_scores += stream * CELLS + cell
    state_ages += stream * CELLS + cell
    stays = _load_run(arrivals, stored, IMPOSSIBLE, RUN, MODELS)
    steps = _load_run(arrivals + CELLS, stored, IMPOSSIBLE, RUN, MODELS)
    skips = _load_run(arrivals + 2 * CELLS, stored, IMPOSSIBLE, RUN, MODELS)
    scores = _load_run(state_scores, stored, IMPOSSIBLE, RUN, MODELS)
    ages = _load_run(state_ages, stored, 1, RUN, MODELS)
    upcoming = _load_run(emissions, tl.where(length > 0, last + 1, 0), 0, RUN, MODELS)

    frame = 0
    while frame < length:  # Triton 3.6 cannot interpret `range(length)` under recent NumPy.
        row = stream * time + frame
        current = upcoming
        emissions += CELLS
        upcoming = _load_run(emissions, tl.where(frame + 1 < length, last + 1, 0), 0, RUN, MODELS)

        old = _with_margin(scores, IMPOSSIBLE, COLUMNS)
        old_ages = _with_margin(ages, 1, COLUMNS)
        scores, ages = (), ()
        ending, ending_age = tl.full(thread.shape, IMPOSSIBLE, edge.dtype), tl.zeros_like(thread)
        for i in tl.static_range(RUN):
            emission = current[i]
            stay = _extend(old[i + 2], old_ages[i + 2], stays[i], emission, constant, NORMALISATION)
            step = _extend(old[i + 1], old_ages[i + 1], steps[i], emission, constant, NORMALISATION)
            skip = _extend(old[i], old_ages[i], skips[i], emission, constant, NORMALISATION)
            score, age, move = stay, old_ages[i + 2], tl.full(thread.shape, contract.STAY, tl.int32)
            score, age, move = _better(score, age, move, step, old_ages[i + 1], contract.NEXT)
            score, age, move = _better(score, age, move, skip, old_ages[i], contract.SKIP)
            if i == 0:
                entering = _enter(weight, emission, constant, frame, NORMALISATION, ENTRY)
                score, age, move = _better(score, age, move, entering, 0, contract.ENTER)
                step = tl.where(first == 0, entering, step)  # Only one can be, so one term serves.
                if NORMALISATION == contract.CONSTANT_LENGTH:
                    age = tl.where(first == 0, 0, age)
            age += 1
            if SUMMED:
                top = tl.where(score == IMPOSSIBLE, 0, score)
                score = top + tl.log(tl.exp(stay - top) + tl.exp(step - top) + tl.exp(skip - top))
            if KEEP_HISTORY:
                tl.store(history + row * CELLS + cell + i * MODELS, score, i < stored)
            if KEEP_MOVES:
                tl.store(moves + row * CELLS + cell + i * MODELS, move, i < stored)
            ending = tl.where(i == last, score, ending)
            ending_age = tl.where(i == last, age, ending_age)
            scores += (score,)
            ages += (age,)

        ending_age = tl.where(ending == IMPOSSIBLE, 0, ending_age)
        ends_here = (last >= 0) & (last < RUN)
        tl.store(exits + row * MODELS + model, ending, ends_here)
        tl.store(exit_ages + row * MODELS + model, ending_age, ends_here)
        if ENTRY == contract.COUPLED:
            gain = tl.maximum(tl.max(ending), 0)  # The background scores zero.
            if SUMMED:
                gain += tl.log(tl.sum(tl.exp(ending - gain)) + tl.exp(-gain))
            absolute, scores, oldest = scores, (), tl.zeros_like(thread)
            for i in tl.static_range(RUN):
                scores += (absolute[i] - gain,)
                oldest = tl.where(scores[i] > edge, tl.maximum(oldest, ages[i]), oldest)
            tl.store(open_ages + row, tl.max(oldest))
        frame += 1

    for i in tl.static_range(RUN):
        tl.store(state_scores + i * MODELS, scores[i], i < stored)
        tl.store(state_ages + i * MODELS, ages[i], i < stored)


@triton.jit
def _load_run(
    start: tl.tensor, count: tl.tensor, fill: tl.constexpr, RUN: tl.constexpr, MODELS: tl.constexpr
) -> tl.tuple:
    run: tl.tuple = ()
    for i in tl.static_range(RUN):
        run += (tl.load(start + i * MODELS, i < count, fill),)
    return run


@triton.jit
def _with_margin(run: tl.tuple, fill: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tuple:
    """Prepend the two states before a run, or `fill` before a model's first."""
    before = tl.arange(0, run[0].shape[0]) - COLUMNS
    earlier = tl.gather(run[len(run) - 2], tl.maximum(before, 0), 0)
    later = tl.gather(run[len(run) - 1], tl.maximum(before, 0), 0)
    margin = tl.where(before < 0, fill, earlier), tl.where(before < 0, fill, later)
    return margin + run


@triton.jit
def _extend(
    score: tl.tensor,
    age: tl.tensor,
    arrival: tl.tensor,
    emission: tl.tensor,
    constant: tl.tensor,
    NORMALISATION: tl.constexpr,
) -> tl.tensor:
    if NORMALISATION == contract.UNNORMALISED:
        arrived = score + arrival
        extended = tl.where(arrived == IMPOSSIBLE, IMPOSSIBLE, arrived + emission)
    else:
        memory = constant if NORMALISATION == contract.CONSTANT_LENGTH else age.to(score.dtype)
        extended = _divide(score * memory + arrival + emission, memory + 1)
    return extended


@triton.jit
def _enter(
    weight: tl.tensor,
    emission: tl.tensor,
    constant: tl.tensor,
    frame: tl.tensor,
    NORMALISATION: tl.constexpr,
    ENTRY: tl.constexpr,
) -> tl.tensor:
    if ENTRY != contract.FIXED_WEIGHT:
        weight += emission
        if NORMALISATION == contract.CONSTANT_LENGTH:
            weight = _divide(weight, constant + 1)
        if ENTRY != contract.COUPLED:
            weight = tl.where((frame == 0) & (ENTRY == contract.FIRST_FRAME), weight, IMPOSSIBLE)
    return weight


@triton.jit
def _better(
    score: tl.tensor,
    age: tl.tensor,
    move: tl.tensor,
    rival: tl.tensor,
    rival_age: tl.tensor,
    rival_move: tl.constexpr,
) -> tl.tuple:
    wins = rival > score  # Ties go to the earlier move, so a path continues.
    return (
        tl.where(wins, rival, score),
        tl.where(wins, rival_age, age),
        tl.where(wins, rival_move, move),
    )


@triton.jit
def _divide(total: tl.tensor, length: tl.tensor) -> tl.tensor:
    """Round exactly, as `/` does only in float64, and keep `-inf` off the GPU's slow path."""
    possible = total > IMPOSSIBLE  # Also false for the NaN of `-inf * 0`.
    total = tl.where(possible, total, 1)
    quotient = tl.div_rn(total, length) if total.dtype == tl.float32 else total / length
    return tl.where(possible, quotient, IMPOSSIBLE)
