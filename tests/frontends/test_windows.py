import cv2
import numpy as np
import pytest
import torch

from tests.waits import Waits
from torchspot.frontends.windows import BRISK, FULL, crops, elongations, rings, windows
from torchspot.ops.flow import optical_flow


def texture(side, right=0.0, down=0.0):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(side, side)), (0, 0), side / 16)
    shift = np.array([[1, 0, right], [0, 1, down]], float)
    moved = cv2.warpAffine(noise, shift, (side, side), borderMode=cv2.BORDER_REFLECT)
    return torch.from_numpy(128 + 50 * moved / noise.std()).float()


def test_crops_are_means_of_slices(device):
    images = torch.rand(2, 3, 40, 50)
    places = torch.tensor([[[15.5, 9.5, 12.0], [torch.nan] * 3], [[99, 99, 12], [31.5, 25.5, 24]]])
    cut = crops(images.to(device), places.to(device), 6).cpu()
    torch.testing.assert_close(
        cut[0, 0], images[0, :, 4:16, 10:22].view(3, 6, 2, 6, 2).mean((2, 4))
    )
    large = images[1, :, 14:38, 20:44].view(3, 6, 4, 6, 4).mean((2, 4))
    torch.testing.assert_close(cut[1, 1], large)
    assert not cut[0, 1].any() and not cut[1, 0].any()


@pytest.mark.parametrize("shift", [(0.5, 0), (-2, 1), (3, -4)])
@pytest.mark.parametrize("side", [32, 40])
def test_flow_finds_a_shift(shift, side):
    flow = optical_flow(texture(side, *shift)[None], texture(side)[None])[0, :, 8:-8, 8:-8]
    error = flow.flatten(1).median(1).values - torch.tensor(shift)
    assert error.norm() < 0.3 * np.hypot(*shift)


def test_windows_hold_marks_and_speed_in_sides_a_second(gpu):
    greys = torch.stack([texture(64, 4), texture(64)])[None].to(gpu)
    marks, places = torch.ones(1, 1, 64, 64).to(gpu), torch.tensor([[[31.5, 31.5, 64]]]).to(gpu)
    with Waits() as waits:
        seen = windows(marks, greys, 0.1, places, 32)
    mark, right, down = seen[0, 0, :, 8:-8, 8:-8].flatten(1).median(1).values.tolist()
    assert not waits.names and mark == FULL and abs(down) < 8
    assert right == pytest.approx(FULL * np.tanh(4 / 64 / 0.1 / BRISK), rel=0.15)


def test_rings_and_elongations_stay_when_a_window_turns(device):
    planes = FULL * torch.rand(4, 16, 16, generator=torch.Generator().manual_seed(0)).to(device)
    planes[0] = FULL * torch.eye(16)
    differs, moves, right, down = planes.rot90(1, (1, 2))  # What went right now goes up.
    turned = torch.stack([differs, moves, down, -right])
    torch.testing.assert_close(rings(turned), rings(planes), atol=1e-3, rtol=0)
    line, blob = elongations(turned).tolist()
    assert line > 0.9 and blob < 0.1


def test_rings_tell_spreading_from_shrinking_and_spinning():
    y, x = torch.meshgrid(*[torch.arange(16) - 7.5] * 2, indexing="ij")
    flows = torch.stack([torch.stack([0 * x, *flow]) for flow in [(x, y), (-x, -y), (-y, x)]])
    shown = rings(flows).unflatten(1, (4, -1))[:, 1:].amin(2) > 0.1
    assert torch.equal(shown, torch.eye(3).bool())
