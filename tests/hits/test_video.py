import copy

import pytest
import torch

import torchspot
from tests.hits.scenes import VIEW, keys
from torchspot import ArrayRecording, Footage, HitDetector, InputError


@pytest.fixture(scope="module")
def tracking(match):
    video, _, hits = match
    return HitDetector(training_steps=150, **VIEW).fit([video], [hits])


def test_windows_follow_each_player(material):
    images = material.tape.images.float()
    middle = images[:, 30:50, 30:50].mean((1, 2))
    assert (middle > 3 * images[:, :10].mean((1, 2))).float().mean() > 0.9


def test_video_alone_is_tracked_first(tracking, match, device, tmp_path):
    video, _, hits = match
    torchspot.save(tracking, tmp_path / "video.safetensors")
    found = torchspot.load(tmp_path / "video.safetensors", device).spot(video)
    assert torchspot.score([torchspot.Comparison(hits, found, fps=25)]).total.f1 > 0.7
    late = [event.emitted_s - event.end_s for event in found if event.end_s > VIEW["warmup_s"]]
    assert max(late) == pytest.approx(tracking.least_delay)
    assert min(event.emitted_s for event in found) == VIEW["warmup_s"]


def test_an_empty_court_has_no_hits(tracking):
    assert tracking.spot(torch.randint(100, 108, (60, 72, 96, 3), dtype=torch.uint8)) == []


def test_a_stream_of_video_and_tracks_equals_a_batch(paper, match, device):
    video, tracks = match[0].frames[:300], match[1].frames[:300]
    paper = copy.deepcopy(paper).to(device)
    stream, found = paper.stream(threshold=0), []
    for images, points in zip(video.split(7), tracks.split(7), strict=True):
        found += stream.push(images, tracks=points)
    expected = paper.spot(Footage(video, tracks), threshold=0)
    assert keys(found + stream.flush()) == keys(expected) != []


def test_tracks_that_do_not_fit_the_video_are_refused(paper, tracking, match):
    video, tracks, _ = match
    metres = ArrayRecording(tracks.frames[..., :2] / 2, name="metres.csv")
    for model, wrong, cause in (
        (paper, video, "needs tracks in metres"),
        (paper, tracks, "is no video"),
        (paper, Footage(video.frames[:50], tracks), "has 700 frames, but video has 50"),
        (tracking, Footage(video, metres), r"metres\.csv has no pixels"),
    ):
        with pytest.raises(InputError, match=cause):
            model.spot(wrong)
