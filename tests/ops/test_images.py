import cv2
import numpy as np
import torch

from torchspot.ops.images import binary_median, largest_component, shrink


def test_shrinking_averages_fine_detail(device):
    stripes = torch.zeros(2, 3, 90, 160, 3, dtype=torch.uint8, device=device)
    stripes[..., ::2, 0] = 200
    small = shrink(stripes, 32)
    assert small.shape == (2, 3, 18, 32, 3)
    assert (small[..., 0].int() - 100).abs().max() < 10
    assert not small[..., 1:].any()
    assert shrink(small, 64) is small


def test_median_agrees_with_opencv(device):
    mask = torch.rand(20, 31) > 0.5
    expected = cv2.medianBlur(np.pad(mask.byte().numpy(), 1), 3)[1:-1, 1:-1]
    np.testing.assert_array_equal(binary_median(mask.to(device)).cpu(), expected)


def test_largest_component_treats_each_mask_alone(device):
    masks = torch.rand(2, 5, 12, 17) > 0.65
    masks[0, 2] = False
    original = masks.clone()
    kept = largest_component(masks.to(device)).cpu()
    assert torch.equal(masks, original)
    for mask, ours in zip(masks.flatten(0, 1), kept.flatten(0, 1), strict=True):
        areas = cv2.connectedComponentsWithStats(mask.byte().numpy())[2][1:, cv2.CC_STAT_AREA]
        assert ours.sum() == max(areas, default=0)
        assert torch.equal(ours, largest_component(mask))


def test_weights_choose_among_regions_that_are_large_enough():
    mask = torch.tensor([[1, 1, 1, 1, 0, 1, 1, 0, 1]]).bool()
    weights = torch.tensor([[0, 0, 0, 1, 0, 1, 1, 0, 9.0]])
    assert largest_component(mask, weights, 0.5).nonzero()[:, 1].tolist() == [5, 6]
    assert not largest_component(mask, -weights).any()
