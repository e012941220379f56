import warnings

import numpy as np
import pytest
import torch

from tests.frontends.films import FPS, film, pacing, shake
from tests.waits import Waits
from torchspot import ArrayRecording, Event
from torchspot.frontends.camera import View
from torchspot.frontends.hand import HandFrontEnd
from torchspot.frontends.motion import MotionFrontEnd
from torchspot.frontends.subject import PATH, SubjectFrontEnd
from torchspot.frontends.video import float_planes

NOBODY = (0, 0, 0)


def measured(frames, fps=FPS, **config):
    values, state = SubjectFrontEnd(**config)(frames[None], np.arange(len(frames)) / fps)
    return values[0], state


def features(frames):
    return SubjectFrontEnd().extract(frames, FPS)[15:]


def likeness(one, other):
    return float(torch.corrcoef(torch.stack([one.flatten(), other.flatten()]))[0, 1])


def doubts(frontend, frames):
    reader = frontend.reader(torch.device("cpu"), None, None)
    reader.push(frames[None], np.arange(len(frames)) / FPS, 0)
    return " ".join(reader.doubts())


def test_the_camera_is_found_to_a_fifth_of_a_pixel():
    camera = shake(12, 3) * (1, 1, 0)
    images = float_planes(film(pacing(12), camera), 96)[None]
    moves, is_other = View(images[:, 0]).moves(images, torch.zeros(1, 4))
    np.testing.assert_allclose(-48 * moves[0, :, 2:], camera[:, :2], atol=0.2)
    assert not is_other.any()


def test_a_subject_on_a_blank_wall_is_not_taken_for_the_camera():
    frames = torch.zeros(2, 72, 96, 3, dtype=torch.uint8)
    frames[0, 20:, 30:60] = frames[1, 20:, 32:62] = film([NOBODY])[0, :52, :30]
    images = float_planes(frames, 96)[None]
    moves, is_other = View(images[:, 0]).moves(images, torch.zeros(1, 4))
    assert not moves.any() and not is_other.any()


@pytest.mark.parametrize(("x", "y", "height"), [(25, 22, 16), (66, 44, 32)])
def test_the_window_finds_the_subject_and_their_size(x, y, height):
    _, state = measured(film(pacing(30, x, y, height)))
    right, down, side = (96 * state.follower.recent.places[0, -1]).tolist()
    assert np.hypot(right + 47.5 - x, down + 35.5 - y) < height / 4
    assert 1.2 * height < side < 2.2 * height


@pytest.mark.parametrize(
    "other",
    [
        lambda: film(pacing(30, 28, 48)),
        lambda: film(pacing(30, height=28)),
        lambda: film(pacing(30), shake(30)),
        lambda: film(pacing(30), seed=1),
    ],
    ids=["moved", "nearer", "shaken", "another room"],
)
def test_features_depend_on_the_movement_and_not_on_the_view(other):
    usual = features(film(pacing(30)))
    bobbing = features(film([(48, x - 12, height) for x, _, height in pacing(30)]))
    assert likeness(usual, features(other())) > 0.9 > likeness(usual, bobbing) + 0.1


def test_the_path_is_in_window_sides_a_second():
    values, state = measured(film([NOBODY] + [(10 + 2 * n, 36, 24) for n in range(30)]))
    right, down = (
        values[-1, :2].atanh() / 2 * 96 * state.follower.recent.places[0, -1, 2]
    ).tolist()
    assert right == pytest.approx(2 * FPS, rel=0.15) and abs(down) < 2


def test_an_empty_room_shows_nothing_even_to_a_shaking_camera():
    values, _ = measured(film([NOBODY] * 20, shake(20)))
    assert not SubjectFrontEnd().visible(values).any()


def test_it_starts_afresh_after_a_cut_without_a_word():
    second = film([NOBODY] * 8 + pacing(30, 30), seed=1)
    frames = torch.cat([film(pacing(30, 70)), second])
    assert likeness(features(frames)[-15:], features(second)[-15:]) > 0.98
    assert doubts(SubjectFrontEnd(), frames) == ""


def test_a_ghost_fades_and_the_subject_stays_for_the_longest_example():
    figures = [(15, 36, 20)] + pacing(20, 75)[1:] + [(75, 36, 20)] * 160
    frames, frontend = film(figures), SubjectFrontEnd()
    seen = frontend.sight(frames[None], np.arange(len(frames)) / FPS)[0][0]
    assert seen[100, 36, 75] == 1 and seen[100, 36, 15] == 0 and seen[-1, 36, 75] < 1
    frontend.learn([ArrayRecording(frames, fps=FPS)], [[Event("lie", 0, 179)]], None)
    assert frontend.sight(frames[None], np.arange(len(frames)) / FPS)[0][0, -1, 36, 75] == 1


def test_a_faster_camera_gives_the_same():
    frames = film(pacing(30))
    slow, fast = measured(frames)[0], measured(frames.repeat_interleave(4, 0), 4 * FPS)[0]
    assert likeness(slow[10:, PATH:], fast[42::4, PATH:]) > 0.9


def test_shaken_and_cut_streams_do_not_depend_on_chunks_or_on_each_other(gpu):
    shaken = torch.cat([film(pacing(12), shake(12)), film(pacing(12), seed=1)])
    frames, times = torch.stack([shaken, film(pacing(24))]), np.arange(24) / 25
    frontend, state = SubjectFrontEnd(), None
    alone = torch.cat([frontend(own[None], times)[0] for own in frames])
    on_gpu = frames.to(gpu)
    for part in map(slice, range(0, 24, 5), range(5, 29, 5)):
        with Waits() as waits:
            values, state = frontend(on_gpu[:, part], times[part], state)
        assert not waits.names
        torch.testing.assert_close(values.cpu(), alone[:, part], atol=0.05, rtol=0)
    assert len(state.follower.recent.times) <= 4


@pytest.mark.parametrize("frontend", [SubjectFrontEnd(), MotionFrontEnd(), HandFrontEnd()])
def test_a_panning_camera_is_named(frontend):
    pan = np.outer(np.arange(60) * 1.5, (1, 0, 0))
    assert "camera kept moving" in doubts(frontend, film(pacing(60), pan))
    assert "camera" not in doubts(frontend, film(pacing(30, height=50)))


def test_only_the_subject_features_bear_a_shake():
    frames = film(pacing(50), shake(50))
    assert doubts(SubjectFrontEnd(), frames) == ""
    assert "--features subject" in doubts(MotionFrontEnd(), frames)


def test_motion_features_know_the_views_of_their_training():
    frontend, aside = MotionFrontEnd(), np.tile((14, 0, 0), (10, 1))
    with warnings.catch_warnings(action="error"):
        frontend.fit([ArrayRecording(film(pacing(2), seed=seed)) for seed in (0, 1, 0)])
    assert frontend.config() == {"views": 2}
    assert doubts(frontend, film(pacing(10), seed=1) // 2) == ""
    assert "not a view" in doubts(frontend, film(pacing(10), aside))
    assert "not a view" in doubts(frontend, film(pacing(10), seed=2))
    assert doubts(MotionFrontEnd(), film(pacing(10), seed=2)) == ""


@pytest.mark.parametrize("brightness", [20, 120])
def test_noise_is_no_camera_move(brightness):
    frames = (brightness + 6 * torch.randn(30, 48, 64, 3)).clamp(0, 255).byte()
    assert doubts(MotionFrontEnd(), frames) == doubts(SubjectFrontEnd(), frames) == ""
