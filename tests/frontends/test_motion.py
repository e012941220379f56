import numpy as np
import pytest
import torch

from torchspot.frontends.motion import MotionFrontEnd


def room(frames):
    return (60 + 80 * torch.rand(48, 64)).repeat(frames, 1, 1)


def grids(frames, fps=10):
    images = frames.clamp(0, 255).byte()[None]
    return MotionFrontEnd()(images, np.arange(len(frames)) / fps)[0].view(-1, 2, 12, 16)


@pytest.mark.parametrize("noise", [3, 10])
def test_noise_and_flicker_give_zeros(noise):
    frames = room(30) * (1 + 0.05 * torch.randn(30, 1, 1)) + noise * torch.randn(30, 48, 64)
    assert not MotionFrontEnd().visible(grids(frames).flatten(1)).any()


def test_a_pose_held_for_seconds_stays_and_its_movement_does_not():
    frames = room(80)
    frames[10:70, 8:16, 20:28] = 250
    against_rest, movement = grids(frames).unbind(1)
    assert (against_rest[10:70, 2:4, 5:7] == 1).all()
    assert against_rest.sum() == 60 * 4
    assert movement.flatten(1).any(1).nonzero().flatten().tolist() == [10, 70]


@pytest.mark.parametrize("frames_changed", [slice(0, 5), slice(5, None)], ids=["left", "placed"])
def test_the_scene_at_rest_recovers(frames_changed):
    frames = room(110)
    frames[frames_changed, 10:30, 10:30] = 250
    changed = grids(frames).flatten(1).any(1)
    assert changed[5:60].all() and not changed[95:].any()


def test_a_change_of_exposure_gives_zeros():
    frames = room(120)
    frames[10:] *= 1.6
    assert not grids(frames).any()


def test_movement_does_not_depend_on_the_frame_rate():
    frames = torch.zeros(50, 48, 64)
    for number, frame in enumerate(frames):
        frame[10:30, number : number + 12] = 200
    torch.testing.assert_close(grids(frames, 50)[::5], grids(frames[::5], 10))
