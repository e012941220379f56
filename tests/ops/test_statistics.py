import torch
from torch.testing import assert_close

from torchspot.ops.statistics import usable_variance


def test_small_variances_are_kept_and_constant_columns_get_a_positive_one():
    small = 1e-9 * torch.randn(100)
    rounded = torch.full((100,), 9.81)
    rounded[::2] = rounded[::2].nextafter(torch.tensor(10.0))
    variance = usable_variance(torch.stack([small, torch.zeros(100), rounded], 1))
    assert_close(variance[0], small.var(correction=0), rtol=1e-5, atol=0)
    assert (variance[1:] >= 1).all()
