"""The recursion inside torch's own machinery."""

import multiprocessing

import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

from tests.ops.trellis.cases import bank, with_gradients
from torchspot.ops.trellis import forward_score, functional, gradient, trellis
from torchspot.ops.trellis.backward.operator import retrace
from torchspot.ops.trellis.operator import recursion


@pytest.mark.parametrize("keep", [False, True])
def test_opcheck(keep, real_device, monkeypatch):
    def checked(*arguments):
        torch.library.opcheck(recursion, arguments)
        return recursion(*arguments)

    monkeypatch.setattr(functional, "recursion", checked)
    inputs = bank(2, 5, 3, 4, torch.float32, real_device)
    trellis(*inputs, entry="coupled", keep_history=keep, keep_backpointers=keep)


def test_opcheck_of_the_way_back(real_device, monkeypatch):
    calls = []
    monkeypatch.setattr(gradient, "retrace", lambda *call: calls.append(call) or retrace(*call))
    with_gradients(forward_score, *bank(2, 5, 3, 4, torch.float32, real_device))
    assert set(torch.library.opcheck(retrace, *calls).values()) == {"SUCCESS"}


def test_compiles_as_one_graph_with_its_backward(real_device):
    inputs = [tensor.requires_grad_() for tensor in bank(2, 7, 3, 4, torch.float32, real_device)]
    options = {"lengths": torch.tensor([7, 4]), "state_counts": torch.tensor([4, 1, 2])}
    compiled = torch.compile(forward_score, fullgraph=True, backend="aot_eager")
    actual, expected = compiled(*inputs, **options), forward_score(*inputs, **options)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(scores.sum(), inputs) for scores in (actual, expected)))


def test_autocast_keeps_float32(real_device):
    features, transitions = bank(2, 50, 3, 4, torch.float32, real_device)
    layer = torch.nn.Linear(4, 4, device=real_device)
    with torch.autocast(real_device.type, torch.bfloat16):
        emissions = layer(features)
        scores = forward_score(emissions, transitions)
        best = trellis(emissions, transitions).scores
    assert emissions.dtype == torch.bfloat16
    assert_close(scores, forward_score(emissions.float(), transitions))
    assert_close(best, trellis(emissions.float(), transitions).scores)
    assert scores.dtype == best.dtype == torch.float32
    scores.sum().backward()
    assert layer.weight.grad.isfinite().all()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_runs_in_a_forked_worker():
    inputs = bank(2, 9, 3, 4)
    expected = forward_score(*inputs)  # The kernel has run in the parent before the fork.
    loader = DataLoader(
        [inputs],
        collate_fn=lambda batch: forward_score(*batch[0]),
        num_workers=1,
        multiprocessing_context="fork",
        timeout=30,
    )
    assert_close(list(loader), [expected])
