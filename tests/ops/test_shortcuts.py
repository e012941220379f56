import pytest
import torch
from torch.testing import assert_close

from torchspot.ops.shortcuts import FEWEST_LOGARITHMS, FEWEST_MULTIPLICATIONS, log_in_place, product


@pytest.mark.parametrize("time", [0, 3, FEWEST_MULTIPLICATIONS // 50])
def test_the_product_and_its_gradients_are_torchs(time, device):
    rows, weights = (torch.randn(*shape, 5, device=device) for shape in ([2, time], [7]))
    inputs = rows.requires_grad_(), weights.requires_grad_()
    results = product(*inputs), rows @ weights.T
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.square().mean(), inputs) for result in results))


@torch.no_grad()
@pytest.mark.parametrize("size", [3, FEWEST_LOGARITHMS + 1])
def test_the_logarithm_is_torchs(size, device):
    values = torch.rand(size, device=device) + 1e-6
    expected = values.log()
    assert log_in_place(values) is values
    assert_close(values, expected)
