import csv
import struct
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose

from torchspot.errors import DamagedRecordingError, InputError
from torchspot.io.video.h264 import write_video
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording
from torchspot.io.video.timed import write_timed_video
from torchspot.io.labels.timeline import Timeline


def pictures(count=30, height=32, width=48):
    """Frames whose green level is 8 times their number, with a red top-left corner."""
    frames = np.zeros((count, height, width, 3), np.uint8)
    frames[..., 1] = 8 * np.arange(count)[:, None, None] % 256
    frames[:, :8, :8] = 255, 0, 0
    return frames


def encode(path, frames=None, milliseconds=None, codec="libx264", aspect=1, **muxer):
    frames = pictures() if frames is None else frames
    with av.open(str(path), "w", options=muxer) as container:
        options = {"g": "10", "qmax": "4", "crf": "4", "x264-params": "b-adapt=0:scenecut=0"}
        stream = container.add_stream(codec, 25, options)
        stream.height, stream.width = frames.shape[1:3]
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts = milliseconds[number] if milliseconds else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def packets(path):
    """Each frame's place in the file, in display order."""
    with av.open(str(path)) as container:
        found = sorted((p.pts, p.pos, p.size) for p in container.demux() if p.size)
    return [slice(position, position + size) for _, position, size in found]


def zero(path, span):
    content = bytearray(path.read_bytes())
    content[span] = bytes(span.stop - span.start)
    path.write_bytes(content)


def read(path, max_side=None):
    """Return the frames, their times and numbers, and the message about damage if any."""
    chunks, damage = [], None
    try:
        chunks.extend(open_recording(path).chunks(max_side))
    except DamagedRecordingError as error:
        damage = str(error)
    frames, times = (np.concatenate([chunk[field] for chunk in chunks]) for field in (0, 1))
    numbers = [chunk.first_frame + i for chunk in chunks for i in range(len(chunk.frames))]
    return frames, times, numbers, damage


def shown(frames):
    return np.rint(frames[:, -1, -1, 1] / 8).tolist()


@pytest.mark.parametrize(
    "name", ["a.mp4", "a.avi", "a.mkv", "a.ts", "a.h264", "take:1.mp4", "手 é%d.mov", "a.webm"]
)
def test_whole_files(tmp_path, monkeypatch, name):
    encode(tmp_path / name, codec="libvpx" if name == "a.webm" else "libx264")
    monkeypatch.chdir(tmp_path)
    frames, times, numbers, damage = read(Path(name))
    assert shown(frames) == numbers == list(range(30))
    assert damage is None
    assert_allclose(times, np.arange(30) / 25)


def test_a_part_of_a_file_with_b_frames_equals_that_slice(tmp_path):
    path, wanted = encode(tmp_path / "a.mp4"), np.arange(30) // 7 == 2
    part = [frame.values for frame in open_recording(path).frames(wanted=wanted)]
    assert np.array_equal(part, read(path)[0][wanted])


def test_grey_video_is_rgb(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=7, height=5, pix_fmt="gray")
        frame = av.VideoFrame.from_ndarray(np.full((5, 7), 99, np.uint8), "gray")
        container.mux(stream.encode(frame) + stream.encode())
    assert np.array_equal(read(tmp_path / "a.mkv")[0], np.full((1, 5, 7, 3), 99))


def test_each_frame_has_its_own_time(tmp_path):
    path = encode(tmp_path / "a.mp4", pictures(4), [5000, 5033, 5100, 5133])
    assert_allclose(read(path)[1], [0, 0.033, 0.1, 0.133])
    assert_allclose(Timeline.of(path, ReadOptions(fps=1)).times, [0, 0.033, 0.1, 0.133])


def test_repeated_timestamps_still_increase(tmp_path):
    path = encode(tmp_path / "a.mkv", pictures(4), [0, 40, 40, 80], "ffv1")
    _, times, numbers, damage = read(path)
    assert (numbers, damage) == ([0, 1, 2, 3], None)
    assert (np.diff(times) > 0).all()


@pytest.mark.parametrize(("turns", "cos", "sin"), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_rotation_tag(tmp_path, turns, cos, sin):
    def matrix(cos, sin):
        return struct.pack(">5i", cos << 16, sin << 16, 0, -sin << 16, cos << 16)

    path = encode(tmp_path / "a.mp4", np.rot90(pictures(3), turns, (1, 2)))
    before, _, after = path.read_bytes().rpartition(matrix(1, 0))
    path.write_bytes(before + matrix(cos, sin) + after)
    frames = read(path, max_side=24)[0]
    assert frames.shape == (3, 16, 24, 3)
    assert frames[0, 0, 0, 0] > 200


def test_pixels_become_square(tmp_path):
    assert read(encode(tmp_path / "a.mp4", aspect=2))[0].shape == (30, 32, 96, 3)


def test_size_change_keeps_the_first_size(tmp_path):
    parts = encode(tmp_path / "1.h264"), encode(tmp_path / "2.h264", pictures(30, 64, 96))
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert read(tmp_path / "a.h264")[0].shape == (60, 32, 48, 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize(("kept", "extra"), [(20, 0), (20, 9), (29, 0)])
def test_cut_off_file_is_read_then_named(tmp_path, name, kept, extra):
    path = encode(tmp_path / name, codec="mpeg4", movflags="faststart")
    path.write_bytes(path.read_bytes()[: packets(path)[kept].start + extra])
    frames, _, _, damage = read(path)
    assert shown(frames[:kept]) == list(range(kept))
    assert len(frames) <= kept + bool(extra)  # A decoder may show part of a frame.
    assert f"{name} is damaged or cut off" in damage


@pytest.mark.parametrize("lost", [0, 11, 29])
def test_frames_after_a_lost_packet_keep_their_numbers(tmp_path, lost):
    path = encode(tmp_path / "a.mp4")
    zero(path, packets(path)[lost])
    frames, times, numbers, damage = read(path)
    assert lost not in numbers
    assert set(range(30)) - set(numbers) <= set(range(lost - lost % 10, lost - lost % 10 + 10))
    assert shown(frames)[-9:-5] == numbers[-9:-5]
    assert_allclose(times, np.array(numbers) / 25)
    assert f"at {lost / 25:.2f} s" in damage


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_bytes_that_the_demuxer_skips_are_noticed(tmp_path, name):
    path = encode(tmp_path / name, codec="ffv1", cluster_time_limit="200")
    spans = packets(path)
    zero(path, slice(spans[12].start - 8, spans[14].stop))
    assert "at 0.44 s" in read(path)[3]


def test_broken_file_that_declares_no_length_is_noticed(tmp_path):
    path = encode(tmp_path / "a.mkv", codec="ffv1", live="1")
    assert read(path)[2:] == (list(range(30)), None)
    zero(path, slice(packets(path)[12].start - 8, path.stat().st_size))
    assert "at 0.44 s" in read(path)[3]


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    (tmp_path / "text.nfo").write_text("no video\n" * 500)
    with av.open(str(tmp_path / "sound.mp4"), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        sound.rate = 8000
        container.mux(stream.encode(sound) + stream.encode())
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=path.name):
            open_recording(path)


def test_thread_stops_with_its_reader(tmp_path):
    before = set(threading.enumerate())
    chunks = open_recording(encode(tmp_path / "a.mp4", pictures(900, 16, 16))).chunks()
    next(chunks)
    chunks.close()
    assert set(threading.enumerate()) <= before


def test_written_video_reads_back(tmp_path):
    write_video(tmp_path / "a.mp4", np.split(pictures(30, 33, 47), 3), 30000 / 1001)
    frames, times, _, _ = read(tmp_path / "a.mp4")
    assert (frames.shape, shown(frames)) == ((30, 34, 48, 3), list(range(30)))
    assert_allclose(times, np.arange(30) * 1001 / 30000)


def test_written_frames_keep_their_own_times_and_the_last_its_length(tmp_path):
    write_timed_video(tmp_path / "a.mp4", zip([5, 5.033, 5.1, 5.6], pictures(4), strict=True))
    frames, times, _, damage = read(tmp_path / "a.mp4")
    assert (shown(frames), damage) == ([0, 1, 2, 3], None)
    assert_allclose(times, [0, 0.033, 0.1, 0.6])
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.duration == 1_100_000


def test_times_agree_with_published_timestamps(data):
    folder = data / "zdanski_hand"
    expected = {}
    with (folder / "timestamps.csv").open() as file:
        for row in csv.DictReader(file):
            expected.setdefault(row["file"], []).append(float(row["time_s"]))
    for name, times in expected.items():
        assert_allclose(Timeline.of(folder / name, ReadOptions()).times, times, atol=1e-4)
