from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import torchspot
from tests.gestures import toys
from torchspot import ArrayRecording, InputError, InputWarning
from torchspot.frontends.pose import PoseFrontEnd

BODY = 20 * torch.randn(7, 3, generator=torch.Generator().manual_seed(0))


def poses(signal=toys.SIGNAL, coordinates=2):
    """Return a drifting body in pixels, whose first two points move with the signal."""
    points = (300 + BODY).repeat(len(signal), 1, 1)
    points[:, :2] += 8 * torch.stack([signal, signal.roll(1, 1)], 1)
    points += 30 * (torch.arange(len(signal))[:, None, None] / torch.tensor([50, 70, 90])).sin()
    return points[..., :coordinates]


def with_confidence(points):
    return torch.cat([points, torch.full_like(points[..., :1], 0.9)], -1)


def fitted(frames):
    frontend = PoseFrontEnd()
    frontend.fit([ArrayRecording(frames)])
    return frontend


@given(st.sampled_from([2, 3]), st.floats(-3, 3), st.floats(-2, 2))
def test_features_are_independent_of_place_and_size(coordinates, log_size, shift):
    frames = poses(coordinates=coordinates)
    frontend, moved = fitted(frames), (frames + 100 * shift) * 10**log_size
    assert_close(frontend.extract(moved, 25), frontend.extract(frames, 25), rtol=0, atol=1e-4)


@pytest.mark.parametrize("points", [1, 7])
def test_the_movement_of_the_whole_is_kept(points):
    frontend = fitted(poses()[:, :points])
    sliding = poses()[0, :points] + torch.arange(9)[:, None, None] * torch.tensor([2, -1])
    velocity = frontend.extract(sliding, 25)[1:, :2]
    assert (velocity[:, 0] > 0.01).all()
    assert_close(velocity[:, 0], -2 * velocity[:, 1])


@pytest.mark.parametrize("coordinates", [2, 3])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("confident", [False, True])
def test_every_layout_gives_the_same_features(coordinates, flat, confident):
    plain = poses(coordinates=coordinates)[:, :6]  # Rows of 12, 18 and 24 split in several ways.
    frames = with_confidence(plain) if confident else plain
    frames = frames.flatten(1) if flat else frames
    assert_close(fitted(frames).extract(frames, 25), fitted(plain).extract(plain, 25))


@pytest.mark.parametrize("lost", [[torch.nan] * 3, [0.0, 0, 0.9], [5.0, 5, 0.01]], ids=str)
def test_a_missing_point_moves_with_the_body(lost):
    frontend = fitted(with_confidence(poses()))
    rigid = with_confidence(poses(0 * toys.SIGNAL))
    holed = rigid.clone()
    holed[10:40, 2] = holed[30:50, 5] = torch.tensor(lost)
    assert_close(frontend.extract(holed, 25), frontend.extract(rigid, 25), rtol=0, atol=1e-4)


@pytest.mark.parametrize("size", [1, 7])
def test_gaps_are_bridged_alike_in_any_chunks(size, device):
    frames = poses()[:60].masked_fill(torch.rand(60, 7, 1) < 0.3, torch.nan)
    frames[:3] = frames[20:40] = torch.nan
    frontend, frames, times = fitted(frames).to(device), frames[None].to(device), np.arange(60) / 25
    state, parts = None, []
    for first in range(0, 60, size):
        part, state = frontend(frames[:, first : first + size], times[first : first + size], state)
        parts.append(part)
    whole = frontend(frames, times)[0]
    assert_close(torch.cat(parts, 1), whole, rtol=0, atol=1e-4)
    unseen = (~frontend.visible(whole)[0]).nonzero().flatten()
    assert unseen.tolist() == [0, 1, 2, *range(32, 40)]
    assert frontend.augment(whole, torch.Generator().manual_seed(0)).isfinite().all()


def test_what_is_no_pose_of_this_skeleton_is_refused():
    with pytest.raises(InputError, match="trained on 6 points of 2 values"):
        fitted(poses()[:, :6]).extract(poses(coordinates=3)[:, :4], 25)
    with pytest.raises(InputError, match="--features signal"):
        fitted(torch.randn(9, 7))
    with pytest.raises(InputError, match="No point is ever known"):
        fitted(torch.zeros(9, 7, 2))


@pytest.fixture(scope="module")
def spotter():
    """Trained on the second of two actors, while the first is out of sight."""
    frames = torch.stack([torch.nan * poses(toys.TRAINING), poses(toys.TRAINING)], 1)
    return toys.fit([frames], [[replace(event, actor="1") for event in toys.LABELS]])


@pytest.mark.parametrize("size", [0.5, 3])
def test_the_rounding_of_rigid_bones_does_not_hide_gestures(spotter, size):
    toys.assert_found(spotter.spot(size * poses() + 1000), toys.TRUTH)


@pytest.mark.filterwarnings("ignore:.*No point is ever visible")
def test_each_actor_is_a_stream_of_their_own(spotter):
    actors = {"ann": poses(), "bo": 0.5 * poses(toys.SIGNAL.roll(20, 0)), "gone": 0 * poses()}
    events = spotter.spot(ArrayRecording(torch.stack([*actors.values()], 1), actors=actors))
    toys.assert_found([event for event in events if event.actor == "ann"], toys.TRUTH)
    assert [event.actor for event in events] == ["ann", "bo"] * 4
    for actor, frames in actors.items():
        own = [replace(event, actor=None) for event in events if event.actor == actor]
        toys.assert_same(own, spotter.spot(frames))


@pytest.mark.parametrize("nothing", [0, torch.nan])
def test_an_empty_scene_holds_no_event(spotter, nothing):
    with pytest.warns(InputWarning, match="No point is ever visible"):
        assert spotter.spot(nothing * poses(), threshold=0) == []


def test_a_checkpoint_keeps_the_skeleton_and_is_refused_if_that_is_broken(spotter, tmp_path):
    torchspot.save(spotter, path := tmp_path / "pose.safetensors")
    loaded = torchspot.load(path)
    assert loaded.spot(poses()) == spotter.spot(poses())
    toys.assert_same(loaded.double().spot(poses()), spotter.spot(poses()))
    loaded.frontend.pairs[0, 0] = 7
    torchspot.save(loaded, path)
    with pytest.raises(InputError, match="damaged"):
        torchspot.load(path)
