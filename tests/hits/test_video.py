import copy
from dataclasses import replace

import pytest
import torch

import torchspot
from tests.hits.scenes import FINE, FPS, VIEW, fitted_on_tracks, keys, named, rally
from torchspot import ArrayRecording, Footage, HitDetector, InputError
from torchspot.errors import InputWarning
from torchspot.hits.reading import read_material
from torchspot.hits.settings import HitSettings
from torchspot.report.sights import sights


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
    assert max(late) == pytest.approx(tracking.max_delay)
    assert min(event.emitted_s for event in found) == VIEW["warmup_s"]


@pytest.mark.parametrize("preset", [None, "pers"])
def test_training_on_video_stays_on_the_device(match, preset, device):
    video, tracks, hits = match
    source = Footage(video.frames[:300], tracks.frames[:300]) if preset else video.frames[:300]
    hits = [hit for hit in hits if hit.start_frame < 300]
    hits = [replace(hit, actor=str(int(hit.actor) - 1)) for hit in hits] if preset else hits
    small = {"training_steps": 2, "fine": FINE, "coarse": {"window": 15}, **VIEW}
    detector = HitDetector(25, preset=preset, **small).to(device).fit([source], [hits])
    assert {t.device.type for t in (*detector.parameters(), *detector.buffers())} == {device.type}
    assert {event.actor for event in detector.spot(source, threshold=0)} == {h.actor for h in hits}


def test_an_empty_court_has_no_hits(tracking):
    with pytest.warns(InputWarning, match="found in only 0%"):
        assert tracking.spot(torch.randint(100, 108, (60, 72, 96, 3), dtype=torch.uint8)) == []


def test_a_stream_of_video_and_tracks_equals_a_batch(paper, match, device):
    video, tracks = match[0].frames[:300], match[1].frames[:300]
    paper = copy.deepcopy(paper).to(device)
    stream, found = paper.stream(threshold=0), []
    for images, points in zip(video.split(7), tracks.split(7), strict=True):
        found += stream.push(images, tracks=points)
    expected = paper.spot(Footage(video, tracks), threshold=0)
    assert keys(found + stream.flush()) == keys(expected) != []


def test_a_refused_chunk_leaves_the_stream_as_it_was(paper, match):
    video, tracks = match[0].frames[:300], match[1].frames[:300]
    stream = paper.stream(threshold=0)
    found = stream.push(video[:100], tracks=tracks[:100])
    with pytest.raises(InputError, match="same view"):
        stream.push(video[100:130, :, :50], tracks=tracks[100:130])
    with pytest.raises(InputError, match="must go forward"):
        stream.push(video[70:100], first_frame=70, tracks=tracks[70:100])
    found += stream.push(video[100:], tracks=tracks[100:]) + stream.flush()
    assert keys(found) == keys(paper.spot(Footage(video, tracks), threshold=0)) != []
    with pytest.raises(InputError, match="was flushed"):
        stream.push(video, tracks=tracks)


def test_tracks_that_do_not_fit_the_video_are_refused(paper, tracking, match):
    video, tracks, _ = match
    metres = ArrayRecording(tracks.frames[..., :2] / 2, name="metres.csv")
    slow = ArrayRecording(tracks.frames[::2], fps=12.5)
    for model, wrong, cause in (
        (paper, video, "needs tracks in metres"),
        (paper, tracks, "is no video"),
        (paper, Footage(video.frames[:50], tracks), "has 700 frames, but video has 50"),
        (tracking, Footage(video, metres), r"metres\.csv has no pixels"),
        (tracking, Footage(video, 4 * tracks.frames), "is 192x144, and .* lie outside it"),
        (tracking, Footage(video, slow), "has 12.5 frames a second, but match has 25"),
        (fitted_on_tracks(None), Footage(video, slow), "has 12.5 frames a second"),
        (fitted_on_tracks(None), Footage(video.frames[:50], tracks), "has 700 frames"),
    ):
        with pytest.raises(InputError, match=cause):
            model.spot(wrong)


def blank(frames, fps):
    return ArrayRecording(torch.zeros(frames, 96, 96, dtype=torch.uint8), fps=fps, name="video")


def test_tracks_with_no_time_take_their_videos_and_metres_are_not_drawn():
    detector, positions = fitted_on_tracks(None), rally(200, 1)[0].repeat_interleave(2, 0)
    footage = Footage(blank(400, 2 * FPS), named(positions, "a", "b"))
    expected = detector.spot(footage.tracks, fps=2 * FPS)
    assert keys(detector.spot(footage)) == keys(expected) != []
    assert [sight.points for sight in sights(detector, footage)] == [{}] * 400


def test_tracks_that_end_long_before_their_video_are_doubted():
    with pytest.warns(InputWarning, match="ends after 100 of the 400 frames"):
        fitted_on_tracks(None).spot(Footage(blank(400, FPS), rally(100, 1)[0]))


def test_players_are_counted_in_each_recording_and_not_by_shirt_number():
    (positions, hits), teams = rally(150, 1), [("7", "23"), ("Ann", "Bo")]
    footage = [Footage(blank(150, FPS), named(10 * positions, *team)) for team in teams]
    labels = [[replace(hit, actor=team[int(hit.actor)]) for hit in hits] for team in teams]
    assert (
        read_material(footage, labels, HitSettings(window=8)).trainer.frontends()[0].view.players
        == 2
    )
