"""The stand-in refuses what a GPU refuses, or the tests that run on it would show nothing."""

import numpy as np
import pytest
import torch

from tests.mock_gpu import mock_gpu

MISTAKES = {
    "a new tensor": lambda x: x + torch.ones(3),
    "a view of a result": lambda x: (2 * x)[1:] + torch.ones(2),
    "an array": lambda x: torch.cat([x, torch.from_numpy(np.ones(3))]),
    "a module": lambda x: torch.nn.Linear(3, 1)(x),
    "indices": lambda x: torch.ones(3)[x.long()],
    "an assignment": lambda x: x.__setitem__([0, 1], torch.ones(2)),
    "gather": lambda x: x.gather(0, torch.tensor([0])),
    "numpy": lambda x: x.numpy(),
    "a generator": lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
    "whole numbers": lambda x: x.long() @ x.long(),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_are_refused(mistake):
    MISTAKES[mistake](torch.ones(3))
    with mock_gpu() as gpu, pytest.raises((RuntimeError, TypeError), match=r"devices|GPU|CUDA"):
        MISTAKES[mistake](torch.ones(3, device=gpu))


def test_tensors_and_modules_move_both_ways():
    with mock_gpu() as gpu:
        source = torch.ones(3)
        result = torch.nn.Linear(3, 2).to(gpu)(source.to(gpu)) * torch.tensor(2.0)
        assert (source.is_cpu, result.is_cuda, result.device) == (True, True, gpu)
        assert result[[0]].detach().cpu().numpy().shape == (1,)
