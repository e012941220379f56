import cv2
import numpy as np
import pytest
import torch

from torchspot.ops import moments


def blob(height=144, width=192, at=(90, 70)):
    image = np.zeros((height, width), np.uint8)
    cv2.ellipse(image, at, (40, 28), 25, 0, 360, 1, -1)
    cv2.circle(image, (at[0] + 14, at[1] - 25), 11, 1, -1)
    return image


def hu(images):
    return moments.hu_moments(moments.normalised_moments(moments.central_moments(images)))


@pytest.mark.parametrize("image", [blob(), blob(1080, 1920, at=(1850, 1020))], ids=["144", "1080"])
def test_moments_agree_with_opencv_by_relative_error(image, device):
    expected = cv2.moments(image, binaryImage=True)
    mask = torch.from_numpy(image).to(device, torch.bool)
    central = moments.central_moments(mask)
    ours = {"m": moments.raw_moments(mask), "mu": central}
    ours["nu"] = moments.normalised_moments(central)
    for name, value in expected.items():
        assert ours[name[:-2]][int(name[-2]), int(name[-1])].item() == pytest.approx(value, 2e-3)
    invariants = cv2.HuMoments(expected)[:, 0]
    assert abs(invariants).min() < 1e-10
    np.testing.assert_allclose(hu(mask).cpu(), invariants, rtol=5e-3)


def test_any_leading_axes_equal_single_images(device):
    images = torch.rand(2, 3, 9, 13, device=device, dtype=torch.float64)
    torch.testing.assert_close(hu(images)[1, 2], hu(images[1, 2]), rtol=1e-9, atol=0)


def test_empty_single_pixel_and_full_masks_are_finite(device):
    masks = torch.zeros(3, 1080, 1920, dtype=torch.bool, device=device)
    masks[1, 5, 7] = masks[2] = True
    assert hu(masks).isfinite().all()
    assert not hu(masks[:2]).any()


def test_mirroring_flips_only_the_seventh_invariant():
    mask = torch.from_numpy(blob()).double()
    torch.testing.assert_close(
        hu(mask.flip(1)), hu(mask) * torch.tensor([1] * 6 + [-1]), rtol=1e-6, atol=0
    )
    assert hu(mask.float().maximum(mask.float().flip(1)))[6].abs() < 1e-14
