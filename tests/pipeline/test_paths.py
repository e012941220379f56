"""The online tracer against an offline search over all segmentations."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchspot.ops.trellis import trellis
from torchspot.pipeline.paths import Candidates, PathTracer

ENTRY, TIME = -1.0, 40


def problem(seed):
    generator = torch.Generator().manual_seed(seed)
    emissions = 2 * torch.randn(1, TIME, 2, 3, generator=generator).double() - 0.3
    return emissions, torch.randn(2, 3, 3, generator=generator).double().log_softmax(2)


def offline(emissions, transitions):
    """Return the model, start, end and score of each event in the best explanation."""
    best = [(0.0, [])] + [(-math.inf, [])] * TIME
    for start in range(TIME):
        total, events = best[start]
        best[start + 1] = max(best[start + 1], best[start])
        for model, moves in enumerate(transitions.tolist()):
            scores = [ENTRY, -math.inf, -math.inf]
            for end, emitted in enumerate(emissions[0, start:, model].tolist(), start):
                scores = [score + own for score, own in zip(scores, emitted, strict=True)]
                event = model, start, end, scores[2]
                best[end + 1] = max(best[end + 1], (total + scores[2], [*events, event]))
                scores = [max(scores[j] + moves[j][i - j] for j in range(i + 1)) for i in range(3)]
    return best[-1][1]


def online(emissions, transitions, size, max_wait=TIME, patient=False):
    tracer, state, found = PathTracer(1, max_wait, TIME), None, []
    for chunk in emissions.split(size, 1):
        output = trellis(chunk, transitions, state, entry="coupled", entry_weight=ENTRY, beam=1e9)
        if patient:
            output.open_ages.fill_(TIME)
        found.append(tracer.push(output))
        state = output.state
    found.append(tracer.undecided())
    return Candidates._make(map(np.concatenate, zip(*found, strict=True)))


@given(st.integers(0, 999), st.sampled_from([1, 7, TIME]))
def test_waiting_for_the_end_gives_the_best_explanation(seed, size):
    found = online(*problem(seed), size, patient=True)
    actual = np.column_stack([found.models, found.starts, found.ends, found.scores])
    assert actual == pytest.approx(np.reshape(offline(*problem(seed)), (-1, 4)), abs=1e-4)


def test_early_decisions_never_overlap_and_seldom_differ_from_the_best_explanation():
    agreeing, waits = [], []
    for seed in range(60, 100):
        found = online(*problem(seed), TIME)
        assert (found.starts[1:] > found.ends[:-1]).all()
        decided = set(zip(found.models, found.starts, found.ends, strict=True))
        agreeing += [event[:3] in decided for event in offline(*problem(seed))]
        waits += list(found.decided - found.ends)
    assert np.mean(agreeing) > 0.98
    assert np.median(waits) < 8


@given(st.integers(0, 999), st.integers(1, 5))
def test_a_deadline_holds_however_the_stream_is_cut(seed, max_wait):
    whole, single = (online(*problem(seed), size, max_wait) for size in (TIME, 1))
    np.testing.assert_array_equal(whole, single)
    assert (whole.decided - whole.ends <= max_wait).all()
    assert (np.diff(whole.ends) > 0).all()
