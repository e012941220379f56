"""`record` in a process of its own, ended in every way."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import torchspot
from tests.cli.processes import WAYS, Command
from torchspot.events import counted_frames
from torchspot.gestures.prompts import shuffled_prompts
from torchspot.io.labels.log import LabelLog
from torchspot.io.video.timed import GrowingVideo

OPTIONS = "right", "down", "--seconds", 0.8, "--countdown", 0.2, "--seed", 4
PROMPTS = shuffled_prompts(["right", "down"], 8, 0.8, 0.2, seed=4)
MOVES = [(p.label, p.start_s + 0.1, p.stop_s - 0.1) for p in PROMPTS if p.label]


def record_until(way, camera, folder):
    """End the command when the second prompt shows, and return its status and what it printed."""
    options = "--camera", camera, "--out", folder, "--subject", way
    with Command("record", *OPTIONS, *options) as command:
        command.wait_for("2/24")
        command.end(way, room=max(video.stat().st_size for video in folder.glob("*.mp4")) + 500)
        return command.status(), command.shown.decode()


@pytest.fixture(scope="module")
def ended(tmp_path_factory, film):
    """All sessions run at once, and in one folder."""
    camera = film(tmp_path_factory.mktemp("camera") / "a.mp4", MOVES, 20)
    folder = tmp_path_factory.mktemp("takes")
    with ThreadPoolExecutor(len(WAYS)) as pool:
        results = pool.map(lambda way: record_until(way, camera, folder), WAYS)
    return folder, dict(zip(WAYS, results, strict=True))


@pytest.mark.parametrize("way", WAYS)
def test_the_video_and_the_finished_gestures_are_kept(ended, way):
    folder, results = ended
    files = torchspot.read_labels(folder / "labels.csv")
    assert sorted(folder.glob("*.mp4")) == sorted(file.path for file in files)
    (file,) = (file for file in files if file.subject == way)
    times = np.concatenate([c.times for c in torchspot.open_recording(file.path).chunks()])
    gestures = [event for event in file.events if not event.is_marker]
    assert gestures and [e.label for e in gestures] == [m[0] for m in MOVES[: len(gestures)]]
    assert np.allclose([gestures[0].start_s, gestures[0].end_s], MOVES[0][1:], atol=0.16)
    counted = times[counted_frames(file.events, len(times))]
    for _, start, stop in MOVES[len(gestures) :]:
        assert not ((counted > start) & (counted < stop)).any(), "A gesture counts as background."
    assert any(event.label == "_labelled" for event in file.events) == (way == "SIGKILL")
    if way != "closed terminal":
        assert results[way][0] == {"SIGKILL": -9, "full disk": 2}.get(way, 0)
    assert (f"{file.path} cannot be written" in results[way][1]) == (way == "full disk")


def test_a_growing_video_opens_after_every_frame_with_each_ones_own_time(tmp_path):
    video, times = GrowingVideo(tmp_path / "a.mp4"), [5, 5.033, 5.1, 5.6, 5.62, 5.7]

    def assert_holds(count):
        recording = torchspot.open_recording(video.path)
        frames = np.concatenate([chunk.frames for chunk in recording.chunks()])
        assert np.allclose(frames.mean((1, 2, 3)), 40 * np.arange(count), atol=3)
        assert np.allclose(recording.times + 5, times[:count], atol=1e-4) and video.frames == count

    def frames():
        for number, time in enumerate(times):
            if number > 1:
                assert_holds(number - 1)
            yield time, np.full((17, 33, 3), 40 * number, np.uint8)

    video.write(frames())
    assert_holds(len(times))
    assert b"moof" not in video.path.read_bytes() and [*tmp_path.iterdir()] == [video.path]


def test_sessions_that_write_at_once_lose_none_of_each_others_rows(tmp_path):
    def session(_):
        table = LabelLog(tmp_path / "labels.csv")
        video = table.new_file("take-{:03}.mp4")
        for count in range(1, 9):
            table.put(video, [torchspot.Event("a", 2 * n, 2 * n + 1) for n in range(count)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(session, range(4)))
    files = torchspot.read_labels(tmp_path / "labels.csv", check_recordings=False)
    assert [len(file.events) for file in files] == [8] * 4
    assert len([*tmp_path.iterdir()]) == 5
