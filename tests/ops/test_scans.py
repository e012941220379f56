import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from torchspot.frontends.gaps import Bridge, bridge_points
from torchspot.ops.peaks import smooth
from torchspot.ops.scans import latest_true, running_sum
from torchspot.ops.windows import bridge


@pytest.mark.parametrize("dim", [0, 1, -2, -1])
def test_scans_equal_numpy(dim, device):
    marks = np.random.default_rng(0).random((3, 7, 4, 2)) < 0.3
    given = torch.from_numpy(marks).to(device)
    latest = np.maximum.accumulate(np.indices(marks.shape)[dim] * marks, dim)
    assert np.array_equal(latest_true(given, dim).cpu(), latest)
    assert np.array_equal(running_sum(given, dim, torch.int32).cpu(), marks.cumsum(dim))


def test_time_is_scanned_as_the_last_axis(gpu):
    class Scans(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__.startswith("cum"):
                axes.append(args[1] % args[0].ndim - args[0].ndim)
            return function(*args, **kwargs or {})

    points, axes = torch.randn(1, 9, 4, 3, device=gpu).log(), []
    with Scans():
        bridge_points(points, points.isfinite().all(-1), Bridge.at_rest(points[0, 0], 1))
        bridge(points[:, :, 0], 2)
        smooth(points[:, :, 0], 2, 1)
    assert len(axes) >= 6 and set(axes) == {-1}
