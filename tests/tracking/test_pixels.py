from itertools import permutations

import cv2
import numpy as np
import pytest
import torch

from torchspot.tracking import background, blobs
from torchspot.tracking.assignment import assign
from torchspot.tracking.sizes import BodySize
from torchspot.tracking.threshold import MovingThreshold


def noise(*shape, device="cpu"):
    return torch.randint(256, shape, dtype=torch.uint8).to(device)


def pixels_of(mask):
    return np.ascontiguousarray(np.pad(np.argwhere(mask), [(0, 0), (1, 2)]))


@pytest.mark.parametrize("count", [1, 2, 8, 31])
def test_background_is_the_median(count, device):
    frames = noise(count, 5, 7, 3, device=device)
    assert background.estimate_background(frames).equal(frames.median(0).values)


def test_changed_pixels_agree_with_thresholding_then_filtering_in_opencv(device):
    frames, empty = noise(3, 21, 17, 3), noise(21, 17, 3)
    differences = background.difference(frames.to(device), empty.to(device))
    found = background.changed_pixels(frames.to(device), differences, 130).cpu().numpy()
    masks = [cv2.absdiff(frame, empty.numpy()).max(-1) > 130 for frame in frames.numpy()]
    filtered = [cv2.medianBlur(np.pad(mask, 1).view(np.uint8), 3)[1:-1, 1:-1] for mask in masks]
    assert len(found) > 100
    np.testing.assert_array_equal(found[:, :3], np.argwhere(filtered))


def test_blobs_agree_with_opencv():
    coarse = np.random.default_rng(0).random((20, 30)) < 0.3
    mask = coarse.repeat(blobs.CELL, 0).repeat(blobs.CELL, 1)
    _, _, stats, centroids = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    pixels = pixels_of(mask)
    shapes, _ = blobs.measure(pixels, *blobs.label_blobs(pixels))
    expected = np.c_[centroids, stats[:, cv2.CC_STAT_AREA]][1:]
    np.testing.assert_allclose(sorted(shapes[:, [0, 1, 4]].tolist()), sorted(expected.tolist()))


def test_a_merged_blob_is_split_by_the_previous_positions():
    pixels = pixels_of(np.ones((20, 20), bool))
    bodies = np.array([[16, 8, 3, 6], [3, 11, 3, 6]], float)
    owners, _ = blobs.split(pixels, bodies, np.zeros((2, background.COLOURS)))
    centres = blobs.measure(pixels, owners, 2)[0][:, :2]
    np.testing.assert_allclose(centres, [[14.5, 9.5], [4.5, 9.5]], atol=0.6)


def test_threshold_steps_by_one_to_the_target_count_and_keeps_its_bounds():
    differences, threshold = np.arange(100), MovingThreshold(40, target=49)
    levels = [threshold.update(int((differences > threshold.level).sum())) for _ in range(12)]
    assert levels == [*range(41, 51), 50, 50]
    assert min(threshold.update(0) for _ in range(99)) == 20


def test_threshold_learns_its_target_from_typical_frames_only():
    threshold = MovingThreshold(40)
    for _ in range(50):
        assert threshold.update(0) == threshold.update(300, typical=True) == 40
    assert threshold.target == 300


def test_body_size_follows_perspective_despite_pairs_and_specks():
    rows = np.linspace(50, 250, 90)
    height = rows / 15
    seen = np.c_[0 * rows, rows, height / 3, height, 4 * height**2]
    seen[::5, [2, 4]] *= 2
    seen[1::5, 2:] = 1, 1, 14
    size = BodySize()
    size.learn(seen)
    np.testing.assert_allclose(size.at(210), [14 / 3, 14, 4 * 14**2], rtol=0.1)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (3, 3), (2, 5), (4, 2)])
def test_assignment_is_the_cheapest_of_all(shape):
    rows, columns = shape
    for costs in np.random.default_rng(0).normal(size=(5, *shape)).round(1):
        chosen = assign(costs, -0.5)
        padded = np.c_[costs, np.full((rows, rows), -0.5)]
        assert len(set(chosen[chosen >= 0])) == (chosen >= 0).sum()
        every = permutations(range(columns + rows), rows)
        best = min(padded[range(rows), list(pairing)].sum() for pairing in every)
        assert padded[range(rows), chosen].sum() == pytest.approx(best)
