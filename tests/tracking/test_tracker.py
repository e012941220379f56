import json
from itertools import pairwise

import numpy as np
import pytest
import torch

from torchspot.errors import InputError
from torchspot.evaluation.tracks import score_tracks
from torchspot.io.recordings import open_recording
from torchspot.recording import ArrayRecording
from torchspot.synthetic.match import squash_match
from torchspot.tracking import Correction, Tracker, Tracks, scene, track
from torchspot.tracking.tracks import Reason

EMPTY = torch.full((64, 128, 3), 126, dtype=torch.uint8)
TIMES = np.arange(100) / 25


def paths(*people):
    """Walk each person through columns at even intervals, over 100 frames."""
    x = np.stack([np.interp(range(100), np.linspace(0, 99, len(xs)), xs) for xs in people], 1)
    return np.dstack([x, np.full_like(x, 30)])


CROSSING = paths([15, 110], [110, 15])
APART = paths([10, 50], [75, 115])


def test_positions_are_the_centroids_of_a_court_that_is_never_empty(walkers, device):
    tracks = track(walkers(APART), players=2, device=device)
    assert (tracks.actors, tracks.channels, tracks.doubts()) == (("1", "2"), ("x", "y"), [])
    np.testing.assert_allclose(tracks.positions(), APART.round(), atol=0.01)


@pytest.mark.parametrize("players", [2, None])
@pytest.mark.parametrize("ends", [(110, 15), (15, 110)], ids=["pass", "turn back"])
def test_appearance_keeps_identity_when_one_hides_the_other(walkers, players, ends):
    truth = paths([15, 40, 62, 62, 62, ends[0]], [110, 85, 62, 62, 62, ends[1]])
    found = track(walkers(truth), players=players, background=EMPTY).positions()
    np.testing.assert_allclose(found[90:], truth[90:], atol=1)


@pytest.mark.parametrize("players", [2, None])
def test_clothes_that_differ_in_part_give_the_names_back(walkers, players):
    """They trade places between two frames, so their paths say that they turned back."""
    truth = paths([15, 58, 15], [110, 68, 110])
    truth[50:] = truth[50:, ::-1]
    frames = walkers(truth, [(20, 20, 20)] * 2).frames
    for frame, x in zip(frames, truth[:, 0, 0].round().astype(int), strict=True):
        frame[18:25, x - 4 : x + 5] = 230
    found = track(ArrayRecording(frames, fps=25), players=players, background=EMPTY).positions()
    np.testing.assert_allclose(found[55:], truth[55:], atol=1)


def test_whoever_comes_in_where_another_left_is_someone_else(walkers):
    tracks = track(walkers(paths([80, 150, 80])), background=EMPTY)
    assert tracks.actors == ("1", "2")


@pytest.mark.parametrize("box", [(3, 9, 40, 100), (10, 35, 100, 109)], ids=["caption", "ghost"])
def test_what_never_stirs_takes_no_players_place(walkers, box):
    truth = paths([10, 60])
    truth[:30] = np.nan
    video = walkers(truth)
    video.frames[:, box[0] : box[1], box[2] : box[3]] = 250
    found = track(video, players=1, background=EMPTY).positions()
    np.testing.assert_allclose(found[40:], truth[40:], atol=1)


@pytest.mark.parametrize("comes", [60, 100])
def test_a_player_who_is_found_late_or_never_is_listed(walkers, comes):
    truth = APART.copy()
    truth[:comes, 1] = np.nan
    (doubt,) = track(walkers(truth), players=2, background=EMPTY).doubts()
    assert doubt[3:] == (("2",), (Reason.UNFOUND,))
    assert doubt.start_frame < 15 and doubt.end_frame == pytest.approx(comes, abs=5)


def test_a_crossing_of_two_who_look_alike_is_listed(walkers):
    (doubt,) = track(walkers(CROSSING, [(0, 0, 0)] * 2), players=2).doubts()
    assert 35 < doubt.start_frame < 50 < doubt.end_frame < 65
    assert Reason.MIXED in doubt.reasons


def test_people_come_and_go_without_a_count(walkers):
    truth = paths([20, 180], [-60, 60])
    found = track(walkers(truth), background=EMPTY).positions()
    assert found.isfinite().all(-1)[[5, 60, 95]].tolist() == [[1, 0], [1, 1], [0, 1]]


def test_a_player_who_leaves_is_listed_and_known_again(walkers):
    truth = APART.copy()
    truth[20:60, 0] = np.nan
    tracks = track(walkers(truth), players=2, background=EMPTY)
    assert tracks.positions()[40:60, 0].isnan().all()
    np.testing.assert_allclose(tracks.positions()[60:], truth[60:], atol=1)
    assert [doubt[3:] for doubt in tracks.doubts()] == [(("1",), (Reason.LOST, Reason.JUMPED))]


def test_corrections_name_and_swap_players_from_their_frame_on(walkers):
    told = [Correction(0, "Ann", 11, 28), Correction(0, "Bo", 75, 30), Correction(50, "Bo", 30, 30)]
    found = track(walkers(APART), players=2, corrections=told).positions(["Ann", "Bo"])
    assert found[0, 0].tolist() == [11, 28]
    np.testing.assert_allclose(found[1:50], APART[1:50], atol=1)
    np.testing.assert_allclose(found[50:], APART[50:, ::-1], atol=1)


def test_a_correction_moves_a_track_off_an_onlooker(walkers):
    truth = paths([10, 30], [60, 80], [100, 120])
    told = [Correction(40, "2", 108, 30)]
    found = track(walkers(truth), players=2, background=EMPTY, corrections=told).positions()
    np.testing.assert_allclose(found[:40], truth[:40, :2], atol=1)
    np.testing.assert_allclose(found[40:], truth[40:, ::2], atol=1)


def test_onlookers_far_from_a_calibrated_court_are_left_out(walkers):
    marks = {
        "front_left": (80, 2),
        "front_right": (118, 2),
        "back_left": (80, 60),
        "back_right": (118, 60),
    }
    tracks = track(walkers(paths([10, 40], [85, 115])), court="squash", marks=marks)
    assert tracks.actors == ("1",)
    assert tracks.positions()[:, 0, 2].min() > 80


@pytest.mark.parametrize("cuts", [range(101), [0, 0, 7, 26, 27, 90, 100]])
def test_the_result_is_the_same_however_the_stream_is_cut(walkers, cuts, device):
    video = walkers(CROSSING)
    tracker = Tracker(players=2, warmup_s=1, drift=7, pixels=500)
    whole, last = tracker(video.frames.to(device), TIMES)
    state, parts = None, []
    for start, stop in pairwise(cuts):
        buffer = video.frames[start:stop].to(device, copy=True)
        part, state = tracker(buffer, TIMES[start:stop], state)
        buffer.zero_()
        parts.append(part)
        assert sum(len(part.frames) for part in parts) == (stop if stop > 25 else 0)
    torch.testing.assert_close(Tracks.joined(parts).positions(), whole.positions(), equal_nan=True)
    assert Tracks.joined(parts).flags == whole.flags
    assert state.background.equal(last.background)
    assert state.threshold.level == last.threshold.level == 20


def test_the_warm_up_is_bounded_in_frames_too(walkers, monkeypatch):
    monkeypatch.setattr(scene, "WARMUP_FRAMES", 60)
    assert len(Tracker()(walkers(APART).frames[:60], TIMES[:60])[0].frames) == 60


def test_the_background_follows_the_light_and_a_flash_is_no_person(walkers):
    truth = paths([10, 115])
    frames = walkers(truth).frames + torch.linspace(0, 55, 100).byte()[:, None, None, None]
    frames[40] = 255
    video = ArrayRecording(frames, fps=10)
    found = track(video, background=EMPTY, drift=5).positions()
    np.testing.assert_allclose(found, truth, atol=1.5)


def test_large_grey_frames_give_their_own_pixels(walkers):
    large = walkers(APART).frames[..., 1].repeat_interleave(3, 1).repeat_interleave(3, 2)
    found = track(ArrayRecording(large, fps=25), max_side=128, background=EMPTY[::2, ::2])
    np.testing.assert_allclose(found.positions(), 3 * APART.round() + 1, atol=0.3)


def test_skipped_frames_keep_their_numbers(walkers):
    frames, tracker = walkers(APART).frames, Tracker(players=2)
    state = tracker.start((64, 128), EMPTY)
    parts = [tracker(frames[a:b], TIMES[a:b], state, a)[0] for a, b in [(2, 10), (14, 20)]]
    recording = Tracks.joined(parts).recording()
    assert recording.frames[:, 0, 0].isnan().nonzero().flatten().tolist() == [0, 1, 10, 11, 12, 13]
    np.testing.assert_allclose(recording.times, TIMES[:20], atol=1e-9)


def test_a_rendered_match_is_followed_in_metres(device):
    match = squash_match(500, seed=7)
    settings = Tracker(players=2, court="squash", marks=match.marks).config()
    found = track(match, device=device, **json.loads(json.dumps(settings))).positions()
    truth = match.tracks.frames
    assert score_tracks(truth[..., 2:], 16, found[..., 2:]).identity >= 0.98
    assert (found - truth)[..., :2].norm(dim=-1).median() < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 0}, "players is 0"),
        ({"court": "squash"}, "both or neither"),
        ({"background": EMPTY[:, :64]}, "background is 64x64"),
        ({"background": EMPTY.float()}, "no image"),
        ({"corrections": [Correction(3, "a", 500, 3)]}, "'a' in frame 3 is at 500"),
        ({"players": 1, "corrections": [Correction(3, n, 5, 3) for n in "ab"]}, "name a, b, but"),
    ],
)
def test_wrong_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        track(ArrayRecording(EMPTY[None], fps=25), **options)


def test_time_must_be_known_and_run_forward():
    with pytest.raises(InputError, match="--fps"):
        track(ArrayRecording(EMPTY[None]))
    _, state = Tracker()(EMPTY[None], [1.0])
    with pytest.raises(InputError, match="no later"):
        Tracker()(EMPTY[None], [1.0], state)


def test_a_refused_chunk_can_be_given_again_and_as_an_array(walkers):
    frames, tracker = walkers(APART).frames, Tracker(players=2)
    state = tracker.start((64, 128), EMPTY)
    with pytest.raises(InputError, match="no image"):
        tracker(frames.float(), TIMES, state)
    tracks, _ = tracker(frames.numpy(), TIMES, state)
    assert tracks.frames.tolist() == [*range(100)]
    np.testing.assert_allclose(tracks.positions(), APART.round(), atol=0.01)


def test_pets(data):
    boxes = open_recording(data / "pets2009_s2l1/tracks.csv").frames
    found = track(open_recording(data / "pets2009_s2l1/video.avi")).positions()
    score = score_tracks(boxes[..., :2], boxes[..., 2:], found)
    assert score.found >= 0.92
    assert score.true >= 0.95
    assert score.idf1 >= 0.85
