"""Which values make a point: by the user's word, by names, or by numbers that leave no doubt."""

import pytest
import torch

from tests.gestures import toys
from torchspot import ArrayRecording, GestureSpotter, InputError
from torchspot.frontends.layout import point_layout

BODY = 0.3 + 0.4 * torch.rand(12, 3, generator=torch.Generator().manual_seed(0))


def rows(layout, sway=0.0, size=1.0, signal=toys.TRAINING):
    """Twelve points within 0 to `size`, a count whose rows split into 2, 3 and 4 alike."""
    generator = torch.Generator().manual_seed(1)
    points = BODY + 0.002 * torch.randn(len(signal), 12, 3, generator=generator)
    points[:, 0] += 0.02 * signal
    points += sway * (torch.arange(len(signal))[:, None, None] / torch.tensor([20, 31, 47])).sin()
    confidence = 0.9 + 0.01 * torch.rand(len(signal), 12, 1, generator=generator)
    values = torch.cat([size * points, confidence], -1)
    return values[..., ["xyzc".index(axis) for axis in layout]].flatten(1)


def layout_of(frames, channels=None, given=None):
    return point_layout(frames, ArrayRecording(frames, channels=channels, name="a.csv"), given)


@pytest.mark.parametrize("style", ["p{0}_{1}", "{1}{0}", "Joint{0}.{2}", "LeftHip{2}{0}", "{1}"])
@pytest.mark.parametrize("layout", ["xy", "xyz", "xyc", "xyzc"])
def test_names_settle_a_body_that_hardly_sways(layout, style):
    words = [axis.replace("c", "visibility") for axis in layout]
    names = [style.format(point, word, word.title()) for point in range(12) for word in words]
    assert layout_of(rows(layout), names) == layout
    assert layout_of(rows(layout).unflatten(1, (12, -1)), words) == layout


@pytest.mark.parametrize("layout", ["xy", "xyz", "xyc", "xyzc"])
@pytest.mark.parametrize("size", [1, 500])
@pytest.mark.parametrize("sway", [0, 0.002, 0.1])
def test_numbers_give_the_right_layout_or_a_question(layout, size, sway):
    frames = rows(layout, sway, size)
    plain = size > 1 and (sway == 0.1 or "c" in layout)
    try:
        assert layout_of(frames) == layout
    except InputError as error:
        assert not plain and "pose_layout" in str(error) and repr(layout) in str(error)


def test_the_setting_answers_the_question_and_chooses_pose():
    with pytest.raises(InputError, match=r"recording 0: .* pose_layout: 'xy' or 'xyz'"):
        toys.fit([rows("xy", size=500)], [toys.LABELS], features="pose")
    spotter = GestureSpotter(toys.FPS, emissions="gaussian", pose_layout="xy")
    spotter.fit([rows("xy", size=500)], [toys.LABELS])
    moved = rows("xy", size=500, signal=toys.SIGNAL) + torch.tensor([90, -40]).repeat(12)
    toys.assert_found(spotter.spot(moved), toys.TRUTH)


def test_a_layout_that_the_frames_cannot_have_is_refused():
    with pytest.raises(InputError, match=r"a\.csv: .*\(12, 2\).*'xyz'.*could have 'xy'"):
        layout_of(rows("xy").unflatten(1, (12, 2)), given="xyz")


def test_metres_in_front_of_a_camera_and_a_depth_of_zero_are_no_confidence():
    points = rows("xyz").unflatten(1, (12, 3))
    assert layout_of(points - torch.tensor([0.6, 0.6, 0])) == "xyz"
    assert layout_of(points * torch.tensor([500, 500, 0])) == "xyz"


def test_bones_that_keep_their_length_show_a_depth_between_0_and_1():
    bones = torch.nn.functional.normalize(torch.randn(300, 8, 3), dim=2)
    points = 0.5 + 0.04 * bones.cumsum(1)
    assert layout_of(points) == "xyz"
    points[..., 2] = torch.rand(8) / 2 + torch.rand(300, 8) / 10
    with pytest.raises(InputError, match="'xyz' or 'xyc'"):
        layout_of(points)
