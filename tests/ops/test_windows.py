import cv2
import numpy as np
import pandas as pd
import torch
from torch.testing import assert_close
from torchvision.transforms.functional import center_crop, resize

from torchspot.ops.windows import (
    aligned_windows,
    bridge,
    cut_windows,
    downsample,
    gaussian_smooth,
    upright,
)


def test_only_short_inner_gaps_are_bridged(device):
    track = torch.randn(30, 2)
    track[[0, 5, 6, 7, 12, 13, 14, 15, 29]] = torch.nan
    expected = torch.tensor(pd.DataFrame(track.numpy()).interpolate(limit_area="inside").to_numpy())
    expected[12:16] = torch.nan
    assert_close(bridge(track.to(device), 3).cpu(), expected, equal_nan=True)


def test_smoothing_spans_three_sigma_and_skips_the_unknown(device):
    track = torch.randn(40, 2).double()
    expected = cv2.GaussianBlur(track.numpy(), (1, 13), 0, sigmaY=2)
    assert_close(gaussian_smooth(track.to(device), 13)[6:-6].cpu(), torch.tensor(expected[6:-6]))
    level = torch.tensor([torch.nan, 3, torch.nan, 3, *3 * [torch.nan]], device=device)[:, None]
    assert_close(gaussian_smooth(level, 5)[:6, 0].cpu(), torch.full((6,), 3.0))
    assert gaussian_smooth(level, 5)[6].isnan()


def test_upright_forgets_place_and_direction_but_not_handedness(device):
    path = torch.randn(9, 2).double().cumsum(0).to(device)
    turn = path.new_tensor([[np.cos(2), np.sin(2)], [-np.sin(2), np.cos(2)]])
    result, mirror = upright(path), path.new_tensor([1, -1])
    assert_close(upright(path @ turn + 5), result)
    assert_close(upright(path * mirror), result * mirror)
    angles = result[:, 1].atan2(result[:, 0])
    assert abs(angles.sin().mean()) < 1e-12 < angles.cos().mean()


def test_a_straight_path_follows_its_chord_and_rest_is_zero():
    steps = torch.arange(-2.0, 3).double()
    line = steps[:, None] * torch.tensor([-3, 4]) + 0.1
    assert_close(upright(line), torch.stack([5 * steps, 0 * steps], 1))
    assert_close(upright(torch.full((7, 2), 0.1).double()), torch.zeros(7, 2).double())


def test_windows_are_slices_and_blank_outside(device):
    images = torch.randint(1, 256, (1, 20, 30), dtype=torch.uint8, device=device)
    centres = torch.tensor([[[10, 6], [29, 0], [torch.nan, 4], [1e9, 4]]], device=device)
    inner, corner, unknown, far = cut_windows(images, centres, 5)[0]
    assert torch.equal(inner, images[0, 4:9, 8:13])
    assert torch.equal(corner[2:, :3], images[0, :3, 27:]) and corner.count_nonzero() == 9
    assert not unknown.any() and not far.any()


def test_alignment_centres_a_body_amid_noise(device):
    image = torch.randint(12, (1, 60, 80), dtype=torch.uint8, device=device)
    image[0, 30:34, 50:56] = 200
    window = aligned_windows(image, torch.tensor([[[44.0, 38]]], device=device), 32)[0, 0]
    assert window[14:18, 13:19].all() and window.count_nonzero() == 24


def test_downsampling_agrees_with_torchvision(device):
    windows = torch.randint(256, (3, 20, 20), dtype=torch.uint8)
    expected = resize(center_crop(windows.float(), 14), 5).flatten(1)
    assert_close(downsample(windows.to(device), 14, 5).cpu(), expected, atol=0.2, rtol=0)
