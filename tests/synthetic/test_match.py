import numpy as np
import pytest
import torch

from torchspot.synthetic.match import squash_match


@pytest.fixture(scope="module")
def match():
    return squash_match(20_000, seed=0)


def test_a_match_has_the_papers_size_and_its_hits_lie_in_rallies(match):
    for actor in match.tracks.actors:
        assert 130 < sum(hit.actor == actor for hit in match.events) < 180
    assert {hit.label for hit in match.events} == {"forehand", "backhand"}
    for hit in match.events:
        assert any(r.start_frame <= hit.start_frame <= r.end_frame for r in match.rallies)


def test_players_touch_and_stay_on_court(match):
    places = match.tracks.frames[..., :2].numpy()
    assert 0.3 < np.linalg.norm(places[:, 0] - places[:, 1], axis=-1).min() < 0.5
    assert ((places > 0) & (places < [6.4, 9.75])).all()


def test_every_read_gives_the_same_frames():
    chunks = torch.cat([chunk.frames for chunk in squash_match(30, seed=1).chunks()])
    assert chunks[7:20].equal(squash_match(30, seed=1).frames(7, 20))


def test_tracks_point_at_the_players_and_only_noise_is_elsewhere(match):
    for frame in range(0, 20_000, 2_000):
        change = (match.frames(frame, frame + 1)[0].int() - match.background).abs().amax(-1)
        points = match.tracks.frames[frame, :, 2:].round().int().tolist()
        assert all(change[y, x] > 30 for x, y in points)
        for x, y in points:
            change[max(y - 50, 0) : y + 50, max(x - 50, 0) : x + 50] = 0
        assert 0 < change.max() < 20
