import cv2
import numpy as np
import pytest
import torch

from torchspot.errors import InputError
from torchspot.frontends.segmentation import HandSegmenter

FPS = 10
SKIN, WALL = (215, 160, 130), (90, 120, 130)


def film(places, *, head=False, light=1.0, wall=WALL, skin=SKIN, noise=3):
    """Frames of a hand at each place (or none) on an unevenly lit wall, and its true masks."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:72j, -1:1:96j]
    frames = np.tile((1 - 0.15 * (x**2 + y**2))[..., None] * wall, (len(places), 1, 1, 1))
    masks = np.zeros(frames.shape[:3], np.uint8)
    for number, (frame, mask, place) in enumerate(zip(frames, masks, places, strict=True)):
        if head:
            sway = round(np.sin(number / 3))
            cv2.ellipse(frame, (62, 72), (28, 22), 0, 0, 360, (40, 50, 110), -1)
            cv2.ellipse(frame, (62 + sway, 24), (16, 18), 0, 0, 360, (45, 30, 25), -1)
            cv2.ellipse(frame, (62 + sway, 31), (14, 18), 0, 0, 360, (208, 156, 128), -1)
        if place is not None:
            cv2.circle(mask, place, 8, 1, -1)
            cv2.line(mask, place, (place[0] + 3, place[1] - 16), 1, 3)
            frame[mask > 0] = skin
    frames = rng.normal(frames * np.reshape(light, (-1, 1, 1, 1)), noise)
    return torch.from_numpy(frames.clip(0, 255)).byte(), torch.from_numpy(masks).bool()


def segment(frames, segmenter=None):
    return (segmenter or HandSegmenter())(frames[None], np.arange(len(frames)) / FPS)[0][0].cpu()


def overlap(masks, truth):
    return ((masks & truth).sum((1, 2)) / (masks | truth).sum((1, 2))).min()


def waving(frames, x=20):
    return [(x + round(9 * np.sin(frame / 2)), 44) for frame in range(frames)]


@pytest.mark.parametrize(
    ("wall", "skin"),
    [(WALL, SKIN), ((8, 10, 4), (55, 25, 70)), ((235, 235, 230), (110, 70, 50)), (SKIN, WALL)],
    ids=["plain", "dim", "dark skin", "glove"],
)
def test_finds_a_hand_of_any_colour_off_centre(wall, skin, device):
    frames, truth = film(waving(12), wall=wall, skin=skin, noise=2)
    assert overlap(segment(frames.to(device)), truth) > 0.85


@pytest.mark.parametrize("wall", [WALL, SKIN, (0, 0, 0), (12, 10, 8), (255, 255, 255)])
@pytest.mark.parametrize("noise", [0, 3, 8])
def test_an_empty_scene_gives_empty_masks(wall, noise):
    assert not segment(film([None] * 40, wall=wall, noise=noise)[0]).any()


def test_a_hand_that_comes_later_is_found_at_once_and_lost_when_it_leaves():
    places = [None] * 12 + [(x, 50) for x in range(4, 60, 4)] + [None] * 10
    frames, truth = film(places)
    masks = segment(frames)
    assert overlap(masks[12:26], truth[12:26]) > 0.85
    assert not masks[:12].any() and not masks[26:].any()


def test_follows_light_that_drifts():
    frames, truth = film(waving(60), light=np.linspace(1.1, 0.3, 60))
    assert overlap(segment(frames), truth) > 0.85


def test_measures_the_hand_and_not_a_larger_face(device):
    frames, truth = film(waving(20) + waving(20)[-1:] * 30 + [None] * 15, head=True)
    masks = segment(frames.to(device))
    assert overlap(masks[3:50], truth[3:50]) > 0.85
    assert not masks[50:].any()


def test_learns_from_a_box_or_from_masks(device):
    frames, truth = film(waving(8), skin=(40, 200, 60), head=True)
    frames = frames.to(device)
    by_box = HandSegmenter.from_box(frames[0], [10, 25, 21, 29])
    restored = HandSegmenter(self_calibrating=False).to(device)
    restored.load_state_dict(HandSegmenter.from_masks(frames[:2], truth[:2]).state_dict())
    assert overlap(segment(frames, by_box), truth) > 0.9
    assert overlap(segment(frames, restored), truth) > 0.9


@pytest.mark.parametrize(
    ("box", "cause"),
    [([90, 5, 20, 20], "96x72"), ([1, 2, 3], "x, y, width"), ([55, 20, 20, 30], "same colours")],
)
def test_a_wrong_box_is_explained(box, cause):
    with pytest.raises(InputError, match=cause):
        HandSegmenter.from_box(film(waving(1))[0][0], box)


def test_masks_without_a_hand_are_refused():
    with pytest.raises(InputError, match="both hand and background"):
        HandSegmenter.from_masks(*film([None]))
