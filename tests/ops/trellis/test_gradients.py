"""The gradient of `forward_score`."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.ops.trellis.cases import bank, padded, paths, with_gradients
from torchspot.ops.trellis import forward_score


@pytest.mark.parametrize("states", [1, 2, 4])
def test_gradcheck_with_nan_padding(states, device):
    counts = torch.tensor([[4, 1], [2, 3]], device=device).clamp_max(states)
    lengths = torch.tensor([3, 5], device=device)
    inputs = padded(*bank(2, 5, 2, states, device=device), counts, lengths)
    assert torch.autograd.gradcheck(
        lambda *inputs: forward_score(*inputs, state_counts=counts, lengths=lengths),
        [tensor.requires_grad_() for tensor in inputs],
    )


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_gradients_equal_autograd_through_an_enumeration(backend, device):
    def enumerated(emissions, transitions):
        ways = paths(emissions[0, :, 0], transitions[0, 0], 0, 5)
        total = torch.stack([score for score, _ in ways]).logsumexp(0)
        return total + emissions[:, 0, :, 0]

    emissions, transitions = bank(1, 6, 1, 4, device=device)
    emissions[0, 2, 0, 1] = transitions[0, 0, 0, 2] = -math.inf
    actual = with_gradients(forward_score, emissions, transitions, backend=backend)
    assert_close(actual, with_gradients(enumerated, emissions, transitions))


def test_padded_clips_equal_separate_runs(device):
    emissions, transitions = bank(2, 7, 2, 3, device=device)
    emissions[0, 3:] = math.nan
    lengths = torch.tensor([3, 7])
    together = with_gradients(forward_score, emissions, transitions[0], lengths=lengths)
    short = with_gradients(forward_score, emissions[:1, :3], transitions[0])
    long = with_gradients(forward_score, emissions[1:], transitions[0])
    assert_close(together[0], torch.cat([short[0], long[0]]))
    assert_close([together[1][:1, :3], together[1][1:]], [short[1], long[1]])
    assert_close(together[2], short[2] + long[2])
    assert not together[1][0, 3:].any()


def test_one_clip_serves_a_batch_of_transitions(device):
    emissions, transitions = bank(3, 5, 2, 3, device=device)
    repeated = with_gradients(
        lambda clip, moves: forward_score(clip.repeat(3, 1, 1, 1), moves),
        emissions[:1],
        transitions,
    )
    assert_close(with_gradients(forward_score, emissions[:1], transitions), repeated)


@pytest.mark.parametrize(("time", "length"), [(0, 0), (4, 0), (4, 1), (3, 3)])
def test_impossible_clips_have_zero_gradients(time, length, device):
    inputs = bank(1, time, 2, 7, device=device)
    scores, *gradients = with_gradients(forward_score, *inputs, lengths=torch.tensor([length]))
    assert (scores == -math.inf).all()
    assert not any(gradient.any() for gradient in gradients)


def test_float32_gradients_are_accurate_on_a_long_clip(device):
    emissions, transitions = bank(1, 3000, 2, 9, torch.float32, device)
    emissions -= 40  # As for a few dozen Gaussian features.
    exact = with_gradients(forward_score, emissions.double(), transitions.double())
    actual = with_gradients(forward_score, emissions, transitions)
    assert_close(actual, [tensor.float() for tensor in exact], rtol=1e-4, atol=1e-4)


def test_second_derivatives_are_refused():
    emissions, transitions = bank(1, 4, 1, 2)
    loss = forward_score(emissions.requires_grad_(), transitions).square()
    (gradient,) = torch.autograd.grad(loss, emissions, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        gradient.sum().backward()
