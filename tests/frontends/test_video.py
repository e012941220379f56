"""What holds for all front ends for images."""

import copy
import json

import numpy as np
import pytest
import torch

from torchspot.errors import InputError
from torchspot.frontends.choice import video_kinds
from torchspot.frontends.hand import HandFrontEnd
from torchspot.frontends.mask import MaskFrontEnd
from torchspot.frontends.motion import MotionFrontEnd
from torchspot.recording import ArrayRecording

FRAMES = 30
TIMES = 3.3 + np.random.default_rng(0).uniform(0.02, 0.2, FRAMES).cumsum()
FRONT_ENDS = {
    "hand": HandFrontEnd,
    "hand-box": lambda: HandFrontEnd(hu_order=2, box=[16, 36, 28, 48]),
    "mask": MaskFrontEnd,
    "motion": MotionFrontEnd,
}


def masks():
    drawn = torch.zeros(FRAMES, 96, 128, dtype=torch.bool)
    for number, mask in enumerate(drawn):
        mask[40:80, 20 + 2 * number : 40 + 2 * number] = True
    return drawn


def video(wall=(70, 100, 110)):
    frames = torch.where(masks()[..., None], torch.tensor([220, 160, 130]), torch.as_tensor(wall))
    return (frames + torch.randint(6, frames.shape)).byte()


@pytest.fixture(params=FRONT_ENDS)
def fitted(request, device):
    """A front end and two streams for it."""
    front_end = FRONT_ENDS[request.param]()
    frames = masks() if request.param == "mask" else video()
    front_end.fit([ArrayRecording(frames)])
    return front_end.to(device), torch.stack([frames, frames.flip(0, 1)]).to(device)


@pytest.mark.parametrize("size", [1, 7])
def test_chunks_of_one_stream_equal_a_whole_batch(fitted, size):
    front_end, frames = fitted
    whole, _ = front_end(frames, TIMES)
    assert whole.dtype == torch.float32 and front_end.visible(whole[:, 1:]).all()
    state = None
    for start in range(0, FRAMES, size):
        part = slice(start, start + size)
        values, state = front_end(frames[1:, part], TIMES[part], state)
        torch.testing.assert_close(values, whole[1:, part])


def test_copies_and_checkpoints_measure_alike(fitted):
    front_end, frames = fitted
    restored = type(front_end)(**json.loads(json.dumps(front_end.config()))).to(frames.device)
    restored.load_state_dict(front_end.state_dict())
    for other in (restored, copy.deepcopy(front_end)):
        assert torch.equal(other(frames, TIMES)[0], front_end(frames, TIMES)[0])


def test_augmenting_is_seeded_and_mild(fitted):
    front_end, frames = fitted
    values, _ = front_end(frames, TIMES)
    values[:, 0] = 0
    varied, again = (front_end.augment(values, torch.Generator().manual_seed(1)) for _ in range(2))
    assert torch.equal(varied, again)
    assert 0 < (varied - values).norm() < 0.6 * values.norm()
    assert torch.equal(front_end.visible(varied), front_end.visible(values))


@pytest.mark.parametrize("shape", [(6,), (21, 3), (3, 48, 64)], ids=["signal", "pose", "planes"])
def test_other_frames_are_refused(fitted, shape):
    with pytest.raises(InputError, match="choose"):
        fitted[0](torch.zeros(1, FRAMES, *shape, dtype=torch.uint8), TIMES)


@pytest.mark.parametrize("front_end", [HandFrontEnd(), MotionFrontEnd()], ids=["hand", "motion"])
def test_float_frames_and_a_change_of_shape_are_explained(front_end):
    frames = video()[None]
    with pytest.raises(InputError, match="0-255"):
        front_end(frames / 255, TIMES)
    with pytest.raises(InputError, match="changed shape"):
        front_end(frames[:, :, :50], TIMES + 10, front_end(frames, TIMES)[1])


def test_a_wrong_box_names_the_recording():
    with pytest.raises(InputError, match=r"take\.mp4: The box"):
        HandFrontEnd(box=[500, 0, 9, 9]).fit([ArrayRecording(video(), name="take.mp4")])


@pytest.mark.parametrize(
    ("frames", "kinds"),
    [
        (masks, ["mask"]),
        (lambda: masks()[..., None].repeat(1, 1, 1, 3).byte() * 255, ["mask"]),
        (video, ["hand", "subject", "motion"]),
        (lambda: video(wall=(0, 0, 0)), ["hand", "subject", "motion"]),
        (lambda: video()[..., 0], ["subject", "motion"]),
        (lambda: video()[:1].repeat(FRAMES, 1, 1, 1), ["subject", "motion"]),
        (lambda: video(wall=torch.randint(200, (96, 128, 1))), ["subject", "motion"]),
    ],
    ids=["masks", "mask video", "hand", "hand on black", "grey", "still", "cluttered"],
)
def test_choice_of_kinds(frames, kinds):
    assert video_kinds([ArrayRecording(frames())]) == kinds


@pytest.mark.parametrize("greys", [(187, 87), (87, 187), (0, 150), (64, 255), (192, 0)])
@pytest.mark.parametrize("noise", [1, 4])
def test_depth_of_two_greys_is_no_mask(greys, noise):
    depth = torch.where(masks(), greys[1] - noise, greys[0]).clamp_min(0)
    depth += torch.randint(noise, depth.shape)
    assert video_kinds([ArrayRecording(depth.byte())]) == ["subject", "motion"]
