"""Frames from the middle of a video are those that reading from its start gives."""

from contextlib import suppress
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from torchspot.errors import DamagedRecordingError
from torchspot.io.recordings import open_recording

OPEN_GOP = {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}
ALT_REF = {"auto-alt-ref": "1", "lag-in-frames": "16"}
FILES = {
    "a.mp4": ("libx264", OPEN_GOP),
    "a.mkv": ("libx264", {}),
    "a.ts": ("mpeg2video", {"bf": "2"}),
    "a.mpg": ("mpeg2video", {"bf": "2"}),
    "a.avi": ("mpeg4", {"bf": "2"}),
    "b.avi": ("libx264", OPEN_GOP),
    "c.avi": ("mjpeg", {}),
    "a.h264": ("libx264", OPEN_GOP),
    "a.webm": ("libvpx", ALT_REF),
}


def encode(path, codec, options, count=150):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options | {"g": "24"})
        stream.codec_context.width, stream.codec_context.height = 80, 16
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(count):
            stripes = (255 * (number >> np.arange(10) & 1)).astype(np.uint8).repeat(8)
            frame = av.VideoFrame.from_ndarray(np.tile(stripes, (16, 1)), "gray")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbers(frames):
    """Each frame's number, beside the one that it shows."""
    found = []
    with suppress(DamagedRecordingError):
        for number, _, image in frames:
            stripes = image.reshape(16, 80, -1)[8, 4::8, 0] > 128
            found.append((number, int(stripes @ 2 ** np.arange(10))))
    return found


@pytest.mark.parametrize("name", FILES)
def test_any_frame_is_found_without_reading_from_the_start(tmp_path, monkeypatch, name):
    video = open_recording(encode(tmp_path / name, *FILES[name]), 25)
    for first in (0, 7, 44, 47, 48, 71, 94, 120, 149):
        if first == 44 and name != "a.webm":
            monkeypatch.setattr(video, "frames", None)
        expected = [(number, number) for number in range(first, 150)][:5]
        assert numbers(islice(video.frames_from(first), 5)) == expected


def test_appended_and_cut_off_files(tmp_path):
    part = encode(tmp_path / "part.ts", "libx264", {}, 100).read_bytes()
    (tmp_path / "twice.ts").write_bytes(2 * part)
    whole = encode(tmp_path / "a.mkv", "libx264", {}).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: 3 * len(whole) // 4])
    for name, first in (("twice.ts", 160), ("twice.ts", 98), ("cut.mkv", 60)):
        video = open_recording(tmp_path / name)
        assert numbers(video.frames_from(first)) == numbers(video.frames())[first:] != []


def test_a_folder_of_images(tmp_path):
    for number in range(4):
        cv2.imwrite(tmp_path / f"{number}.png", np.full((8 + number, 8), number, np.uint8))
    frames = open_recording(tmp_path).frames_from(2)
    assert [(n, image.shape, image.max()) for n, _, image in frames] == [
        (n, (8, 8), n) for n in (2, 3)
    ]
