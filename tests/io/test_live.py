import os
import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pytest

from torchspot.errors import DamagedRecordingError, InputError, InputWarning
from torchspot.io.live import CameraRecording, RowRecording, is_live, open_source


class FakeCamera:
    """Gives one blue frame, then the others once `go` is set."""

    def __init__(self, frames):
        self.left, self.go, self.released = frames, threading.Event(), threading.Event()
        self.started = False

    def read(self):
        if self.started:
            self.go.wait(5)
        self.started, self.left = True, self.left - 1
        return self.left >= 0, np.full((8, 16, 3), (255, 0, 0), np.uint8)

    def release(self):
        self.released.set()


def test_slow_reader_gets_the_newest_frames(monkeypatch):
    camera = FakeCamera(50)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: camera)
    chunks = CameraRecording(0, backlog=4).chunks(max_side=4)
    assert next(chunks).frames.tolist() == [[[[0, 0, 255]] * 4] * 2]
    camera.go.set()
    assert camera.released.wait(5)
    frames, times, first = next(chunks)
    assert (first, len(frames)) == (46, 4)
    assert (np.diff(times) > 0).all()
    with pytest.raises(DamagedRecordingError, match="camera:0 stopped"):
        next(chunks)


def test_the_camera_is_opened_on_the_calling_thread(monkeypatch):
    threads, camera = [], FakeCamera(1)
    camera.go.set()
    monkeypatch.setattr(
        cv2, "VideoCapture", lambda number: threads.append(threading.current_thread()) or camera
    )
    next(CameraRecording(0).chunks())
    assert threads == [threading.current_thread()] and camera.released.wait(5)


def test_missing_camera(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: FakeCamera(0))
    with pytest.raises(InputError, match="camera:3 gives no picture"):
        next(open_source("camera:3").chunks())


def test_file_plays_at_its_own_pace(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((11, 2)))
    start = time.perf_counter()
    chunks = list(open_source(f"camera:{tmp_path / 'a.npy'}", 100).chunks())
    assert time.perf_counter() - start >= 0.1
    assert np.concatenate([c.times for c in chunks]).tolist() == [i / 100 for i in range(11)]


def test_each_row_is_given_out_before_the_next_arrives():
    output, feed = os.pipe()
    with os.fdopen(output) as stream, os.fdopen(feed, "w", buffering=1) as writer:
        writer.write("time_ms;x\n100;1,5\n")
        recording = RowRecording(stream)
        chunks = recording.chunks()
        assert (recording.channels, next(chunks).frames.tolist()) == (("x",), [[1.5]])
        writer.write("120;2\n")
        frames, times, first = next(chunks)
        assert (frames.tolist(), times.tolist(), first) == ([[2]], [0.02], 1)


def test_a_stream_goes_on_after_a_bad_row():
    def lines():
        yield from ["time_s,a\n", *(f"{n},{n % 2}\n" for n in range(40))]
        assert begun.wait(60)
        yield from ["I2C timeout\n", "40,ovf\n", "41,5\n"]

    begun = threading.Event()
    stream = RowRecording(lines())
    begun.set()
    with pytest.warns(InputWarning, match="standard input, row 4[23]"):
        frames = np.concatenate([chunk.frames for chunk in stream.chunks()])
    np.testing.assert_array_equal(frames[39:, 0], [1, np.nan, 5])


def test_exit_while_standard_input_is_open():
    code = "from torchspot.io.live import open_source; c = open_source('-').chunks(); next(c)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"1,2\n")
        process.stdin.flush()
        assert process.wait(60) == 0


def test_live_names():
    assert [is_live(name) for name in ("-", "camera:0", "camera.mp4")] == [True, True, False]
