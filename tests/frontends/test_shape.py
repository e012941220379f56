import cv2
import numpy as np
import pytest
import torch

from torchspot.errors import InputError
from torchspot.frontends.mask import MaskFrontEnd
from torchspot.frontends.shape import hu_features

OUTLINE = np.array([[-12, 20], [14, 20], [16, -4], [4, -6], [2, -30], [-6, -30], [-10, -2]])


def silhouettes(angles, scale=1.0, at=(60, 60), size=(144, 192)):
    """A pointing hand that turns clockwise by `angles` as it drifts right."""
    masks = np.zeros((len(angles), *size), np.uint8)
    for number, (mask, angle) in enumerate(zip(masks, angles, strict=True)):
        cos, sin = np.cos(angle), np.sin(angle)
        points = (OUTLINE @ [[cos, sin], [-sin, cos]] + [3 * number, 0]) * scale + at
        cv2.fillPoly(mask, [points.round().astype(np.int32)], 1)
    return torch.from_numpy(masks).bool()


def measure(masks):
    return MaskFrontEnd()(masks[None], np.arange(len(masks)) / 25)[0][0]


def features(masks):
    values = measure(masks)
    return MaskFrontEnd().features(values[1:], values[:-1])


@pytest.mark.parametrize(("order", "count"), [(2, 2), (3, 7)])
def test_hu_features_are_the_papers_equation(order, count, device):
    masks = silhouettes([0, 0.3, 0.6, 0.9, 1.2])
    masks[2] = False
    expected = np.zeros((5, 3 + 2 * count))
    last = None
    for row, mask in zip(expected, masks.byte().numpy(), strict=True):
        found, now = cv2.moments(mask), None
        if area := found["m00"]:
            hu = cv2.HuMoments(found)[:count, 0]
            now = np.r_[area / 192, found["m10"] / area, found["m01"] / area] / 192, hu
            row[3 : 3 + count] = hu
            if last:
                row[:3], row[3 + count :] = now[0] - last[0], hu - last[1]
        last = now
    np.testing.assert_allclose(hu_features(masks.to(device), order).cpu(), expected, rtol=5e-3)


def test_default_features_ignore_place_size_and_resolution_but_not_the_way_of_turning():
    angles = np.linspace(0, 1, 6)
    near = features(silhouettes(angles, 1.6, at=(80, 70)))
    far = features(silhouettes(angles, 7, at=(700, 500), size=(1080, 1440)))
    other_way = features(silhouettes(-angles, 1.6, at=(80, 70)))
    assert (near - far).norm() < 0.2 * (near - other_way).norm()
    assert (near[:, -2] > 2).all() and (other_way[:, -2] < -2).all()


def test_every_encoding_of_a_mask_measures_alike(device):
    masks = silhouettes([0, 0.5]).to(device)
    white = masks.byte() * 255
    video = white[..., None].repeat(1, 1, 1, 3).clamp(1, 250)
    for encoded in (masks.byte(), masks.long(), masks.double(), white, white.float(), video):
        torch.testing.assert_close(measure(encoded), measure(masks))


@pytest.mark.parametrize("order", [None, 2, 3])
def test_empty_speck_and_full_masks_are_finite_and_not_visible(order):
    masks = silhouettes([0] * 4)
    masks[1:3], masks[2, 5, 5], masks[3] = False, True, True
    front_end = MaskFrontEnd(order)
    values = front_end.measure(masks)
    assert front_end.visible(values).tolist() == [True, False, False, False]
    assert front_end.features(values, values.roll(1, 0)).isfinite().all()


def test_interpolating_towards_an_empty_mask_keeps_place_and_shape():
    values = measure(silhouettes([0]))
    faded = MaskFrontEnd().features(values / 100, values / 100)
    torch.testing.assert_close(faded, MaskFrontEnd().features(values, values), atol=1e-3, rtol=0)


def test_wrong_input_is_explained():
    with pytest.raises(InputError, match="black-and-white"):
        measure(torch.randint(256, (2, 48, 64, 3), dtype=torch.uint8))
    with pytest.raises(InputError, match="2 or 3"):
        MaskFrontEnd(hu_order=4)


def test_rounding_in_the_seventh_moment_of_a_symmetric_mask_is_not_magnified():
    half = torch.rand(20, 40, 15) < torch.linspace(0.1, 0.9, 40)[:, None]
    features = hu_features(torch.cat([half, half.flip(2)], 2), order=3)
    third, seventh = features[:, 5], features[:, 9]
    assert (seventh.abs() < 1e-4 * third**2).all()
    assert features[:, 16].abs().max() < 1e-9
