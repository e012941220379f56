"""The way back as a Numba kernel."""

import math

import numpy as np

from torchspot.ops.jit import jit
from torchspot.ops.trellis.backward.contract import LEAST_SHARE, Gradients, Trace
from torchspot.ops.trellis.cpu import SUM_COST, Array, as_arrays, flat, index
from torchspot.ops.trellis.log_sum import softmax
from torchspot.ops.trellis.threads import share_streams


def solve(trace: Trace, gradients: Gradients) -> None:
    """Take every clip back through its frames."""
    arguments = as_arrays(*trace, *gradients)
    share_streams(_solve, arguments, len(trace.lengths), trace.history.numel() * SUM_COST)


@jit
def _solve(
    first_stream: int,
    stop_stream: int,
    history: Array,
    arrivals: Array,
    last_states: Array,
    lengths: Array,
    weights: Array,
    by_emission: Array,
    by_arrival: Array,
) -> None:
    history, arrivals = flat(history), flat(arrivals)
    by_emission, by_arrival = flat(by_emission), flat(by_arrival)
    models, cells = index(weights.shape[1]), index(history.shape[2])
    margin = models + models  # States that do not exist, so that no move is special.
    scores, flows = np.full(margin + cells, -math.inf), np.zeros((3, cells + margin))
    shares, weight = np.empty(cells), np.empty(cells)

    for stream in range(first_stream, stop_stream):
        shares[:] = 0
        for model in range(models if lengths[stream] else index(0)):
            last = index(last_states[stream, model]) * models + model
            shares[last] = history[stream, lengths[stream] - 1, last] != -math.inf
        for cell in range(cells):
            weight[cell] = weights[stream, cell % models]

        for frame in range(lengths[stream] - 1, -1, -1):
            for cell in range(cells):
                by_emission[stream, frame, cell] = shares[cell] * weight[cell]
            if frame == 0:
                break
            for cell in range(cells):
                scores[margin + cell] = history[stream, frame - 1, cell]
            _split(shares, scores, arrivals[stream], models, flows[0], flows[1], flows[2])
            for move in range(3):
                for cell in range(cells):
                    by_arrival[stream, move, cell] += flows[move, cell] * weight[cell]
            for cell in range(cells):
                total = flows[0, cell] + flows[1, cell + models] + flows[2, cell + margin]
                shares[cell] = 0 if total < LEAST_SHARE else total


@jit
def _split(
    shares: Array,
    scores: Array,
    arrivals: Array,
    models: Array,
    stays: Array,
    steps: Array,
    skips: Array,
) -> None:
    for cell in range(index(len(shares))):
        stay = _candidate(scores[cell + models + models], arrivals[0, cell])
        step = _candidate(scores[cell + models], arrivals[1, cell])
        skip = _candidate(scores[cell], arrivals[2, cell])
        stay, step, skip = softmax(stay, step, skip)
        share = shares[cell]  # Where it is zero, the state may be unreachable and its split NaN.
        stays[cell] = 0 if share == 0 else stay * share
        steps[cell] = 0 if share == 0 else step * share
        skips[cell] = 0 if share == 0 else skip * share


@jit
def _candidate(score: Array, arrival: Array) -> Array:
    return arrival if arrival == -math.inf else score + arrival
