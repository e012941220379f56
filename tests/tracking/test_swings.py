import numpy as np
import pytest
import torch

from torchspot.tracking.swings import RINGS, Swings


def cut(images, differences, places, widest):
    return Swings(sized=True).cut(
        [*images], differences, np.arange(len(images)) / 25, places, widest
    )


@pytest.mark.parametrize("centre", [(40.3, 30.6), (2, 3), (88, 58.5), (torch.nan, torch.nan)])
def test_patches_give_what_whole_pictures_do(centre):
    images = torch.randint(256, (4, 60, 90, 3), dtype=torch.uint8)
    places = torch.tensor([[*centre, 27.5], [60, 20, 20]]).expand(4, -1, -1)
    patched, whole = (cut(images, images[..., 0], places, widest) for widest in (27.5, 999))
    torch.testing.assert_close(patched, whole, atol=1, rtol=1e-4)


def test_a_racket_outweighs_a_body_of_three_times_its_area():
    differences, places = torch.zeros(2, 32, 32, dtype=torch.uint8), torch.tensor([15.5, 15.5, 32])
    differences[0, 16, 18:30] = differences[1, 13:19, 20:26] = 255
    images = torch.zeros(2, 32, 32, 3, dtype=torch.uint8)
    racket, body = cut(images, differences, places.expand(2, 1, 3), 32)[:, 0, :RINGS].sum(1)
    assert racket > 3 * body > 0
