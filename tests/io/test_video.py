import csv
import re
import struct
import threading
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from torchspot.errors import DamagedRecordingError, InputError
from torchspot.io.labels.reader import read_labels
from torchspot.io.labels.timeline import Timeline
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording
from torchspot.io.video.h264 import write_video
from torchspot.io.video.timed import write_timed_video

OPTIONS = {
    "libx264": {"crf": "4", "x264-params": "b-adapt=0:scenecut=0"},
    "libx265": {"crf": "4", "x265-params": "log-level=none"},
    "libvpx": {"crf": "4"},
}


def pictures(count=30, height=32, width=48):
    """Frames whose green level is 8 times their number, with a red top-left corner."""
    frames = np.zeros((count, height, width, 3), np.uint8)
    frames[..., 1] = 8 * np.arange(count)[:, None, None] % 256
    frames[:, :8, :8] = 255, 0, 0
    return frames


def encode(path, frames=None, milliseconds=None, codec="libx264", aspect=1, sound_s=0, **muxer):
    frames = pictures() if frames is None else frames
    form = "gray16le" if frames.dtype == np.uint16 else "rgb24"
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, 25, {"g": "10", "qmax": "4"} | OPTIONS.get(codec, {}))
        encoder = stream.codec_context
        encoder.height, encoder.width = frames.shape[1:3]
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else form.replace("rgb24", "yuv420p")
        encoder.sample_aspect_ratio = Fraction(aspect)
        if milliseconds:
            encoder.time_base = Fraction(1, 1000)
        if sound_s:
            container.mux(tone(container.add_stream("aac", 48_000, layout="mono"), sound_s))
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, form)
            frame.pts = milliseconds[number] if milliseconds else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def tone(stream, seconds):
    samples = np.sin(np.arange(round(48_000 * seconds), dtype=np.float32) / 10)
    sound = av.AudioFrame.from_ndarray(samples[None] / 2, "fltp", "mono")
    sound.rate, sound.pts = 48_000, 0
    return stream.encode(sound) + stream.encode()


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


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [1, -1])
def test_display_matrix_turns_and_mirrors(tmp_path, turns, mirror):
    def packed(a, b, c, d):
        return struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)

    # The matrix takes the stored (x, y) to the shown, both counted from the picture's middle.
    matrix = np.diag([mirror, 1]) @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns)
    height, width = (48, 32) if turns % 2 else (32, 48)
    stored = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)
    x, y = ((stored - [(width - 1) / 2, (height - 1) / 2]) @ matrix + [23.5, 15.5]).astype(int).T
    path = encode(tmp_path / "a.mp4", np.ascontiguousarray(pictures(3)[:, y.T, x.T]))
    before, _, after = path.read_bytes().rpartition(packed(1, 0, 0, 1))
    path.write_bytes(before + packed(*matrix.flatten().tolist()) + after)
    frames = read(path, max_side=24)[0]
    assert frames.shape == (3, 16, 24, 3)
    assert frames[0, 0, 0, 0] > 200


@pytest.mark.parametrize(
    ("name", "codec", "own_fps"),
    [("a.mjpeg", "mjpeg", None), ("a.h264", "libx264", 25), ("a.hevc", "libx265", 25)],
)
def test_a_raw_stream_takes_the_given_rate_and_assumes_none(tmp_path, name, codec, own_fps):
    path = encode(tmp_path / name, pictures(30, 128, 128), codec=codec)  # x265 crashes on less.
    video = open_recording(path)
    assert (video.fps, video.timed, video.frame_count()) == (own_fps, bool(own_fps), 30)
    assert (next(video.chunks()).times is None) == (own_fps is None)
    assert_allclose(next(open_recording(path, 10).chunks()).times, np.arange(30) / 10)
    (tmp_path / "a.csv").write_text(f"file,label,start_s,end_s\n{name},x,0.5,0.8")
    [event] = read_labels(tmp_path / "a.csv", 30)[0].events
    assert (event.start_frame, event.end_frame) == (15, 24)
    if own_fps is None:
        with pytest.raises(InputError, match=r"carries no time. Give .*--fps"):
            read_labels(tmp_path / "a.csv")


def appended(tmp_path, starts_s, codec="libx264", ending=".ts", **options):
    """Ten pictures a part, each with its own clock, put together as `cat` does."""
    parts = [
        encode(
            tmp_path / f"{at}{ending}",
            frames,
            [*range(1000 * s, 1000 * s + 400, 40)],
            codec,
            **options,
        )
        for at, (frames, s) in enumerate(zip(np.split(pictures(), 3), starts_s, strict=True))
    ]
    (tmp_path / f"all{ending}").write_bytes(b"".join(part.read_bytes() for part in parts))
    return tmp_path / f"all{ending}"


@pytest.mark.parametrize("live", ["0", "1"])
def test_appended_webm_files_are_refused(tmp_path, live):
    with pytest.raises(InputError, match=r"all.webm holds several"):
        read(appended(tmp_path, (0, 0, 0), "libvpx", ".webm", live=live))


@pytest.mark.parametrize(("codec", "ending"), [("libx264", ".m2ts"), ("mpeg4", ".ts")])
@pytest.mark.parametrize("starts_s", [(0, 0, 0), (500, 499, 2)])
def test_appended_streams_follow_each_other(tmp_path, starts_s, codec, ending):
    frames, times, numbers, damage = read(appended(tmp_path, starts_s, codec, ending))
    assert (shown(frames), numbers, damage) == ([*range(30)], [*range(30)], None)
    assert_allclose(times, np.arange(30) / 25, atol=1e-3)


def test_a_pause_between_appended_streams_is_kept_and_is_no_damage(tmp_path):
    _, times, numbers, damage = read(appended(tmp_path, (1, 5, 0)))
    assert (numbers, damage) == ([*range(30)], None)
    assert_allclose(times[[9, 10, 20]], [0.36, 4, 4.4])


def test_sound_keeps_to_its_picture_in_appended_streams(tmp_path):
    path = appended(tmp_path, (0, 0, 0), sound_s=0.3)
    video = open_recording(path)
    with av.open(str(path)) as container:
        loud = abs(video.sound(container).read(0, 57_600)[0]).reshape(12, -1).mean(1) > 0.15
    assert loud.tolist() == [True, True, True, False] * 3


@pytest.mark.parametrize("lost", [3, 9, 10, 15])
def test_packets_lost_from_a_transport_stream_are_named(tmp_path, lost):
    path = encode(tmp_path / "a.ts", codec="mpeg4")
    spans, content = packets(path), path.read_bytes()
    path.write_bytes(content[: spans[lost].start] + content[spans[lost + 1].start :])
    seconds = float(re.search(r"at (\S+) s", read(path)[3])[1])
    assert seconds == pytest.approx(lost / 25, abs=0.13)


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("a.webm", "libvpx", {"live": "1"}),
        ("open.webm", "libvpx", {"live": "1"}),
        ("a.ts", "libx264", {}),
        ("a.mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    ],
)
def test_a_file_of_no_declared_length_that_ends_inside_a_frame(tmp_path, name, codec, muxer):
    path = encode(tmp_path / name, codec=codec, **muxer)
    content, span = path.read_bytes(), packets(path)[25]
    if name == "open.webm":  # Browsers leave the size of each cluster open too.
        content = re.sub(rb"(?s)(?<=\x1fC\xb6u)[\x40-\x7f].", b"\x7f\xff", content)
        path.write_bytes(content)
    assert read(path)[2:] == ([*range(30)], None)
    for kept in (1, 9):
        path.write_bytes(content[: span.start + kept])
        frames, _, _, damage = read(path)
        assert shown(frames[:20]) == [*range(20)]
        assert "cut off" in damage


@pytest.mark.parametrize(
    "names",
    [
        ["99.95", "100.0", "100.05", "100.1", "100.15", "101"],
        ["t_0.5s", "t_0.75s", "t_1.0s"],
        ["1305031102.075304", "1305031102.175300", "1305031102.1753041"],
        ["cam1.2", "cam1.9", "cam1.10", "cam1.11"],
        ["2024.1.5", "2024.1.15", "2024.2.1", "2024.11.1"],
    ],
)
def test_images_are_in_order_of_number(tmp_path, names):
    for name, image in zip(names, pictures(), strict=False):
        cv2.imwrite(str(tmp_path / f"{name}.png"), image)
    assert shown(next(open_recording(tmp_path).chunks()).frames.numpy()) == [*range(len(names))]


def deep(path, frames):
    """Save grey frames of 16 bits as a video or a folder of images, and read them."""
    if path.suffix == ".mkv":
        encode(path, frames, codec="ffv1")
    else:
        path.mkdir()
        for number, frame in enumerate(frames):
            cv2.imwrite(str(path / f"{number}{path.suffix}"), frame)
    frames = next(open_recording(path).chunks()).frames.numpy()
    assert frames.dtype == np.uint8
    return (frames[..., 0] if frames.ndim == 4 else frames).astype(int)


@pytest.mark.parametrize("ending", [".png", ".tif", ".mkv"])
def test_depth_keeps_its_detail_and_one_mapping(tmp_path, ending):
    near = np.tile(np.arange(500, 2100, 50, dtype=np.uint16), (2, 16, 1))
    far = near.copy()
    far[0], far[1, :4], far[1, 4:8] = 0, 65535, 9000
    greys = deep(tmp_path / f"near{ending}", near)[0, -1]
    assert (np.diff(greys) >= 2).all()
    assert np.array_equal(deep(tmp_path / f"far{ending}", far)[1, -1], greys)


@pytest.mark.parametrize("ending", [".png", ".mkv"])
@pytest.mark.parametrize(("brightest", "factor"), [(255, 256), (40, 257)])
def test_a_photograph_of_16_bits_looks_as_it_is(tmp_path, ending, brightest, factor):
    greys = np.random.default_rng(0).integers(brightest, size=(2, 16, 16))
    assert np.array_equal(deep(tmp_path / f"a{ending}", (greys * factor).astype(np.uint16)), greys)


def test_images_of_floats_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"0.tif holds float32 .* millimetres"):
        deep(tmp_path / "a.tif", np.ones((1, 4, 4), np.float32))


def test_pixels_become_square(tmp_path):
    assert read(encode(tmp_path / "a.mp4", aspect=2))[0].shape == (30, 32, 96, 3)


def test_size_change_keeps_the_first_size(tmp_path):
    parts = encode(tmp_path / "1.h264"), encode(tmp_path / "2.h264", pictures(30, 64, 96))
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert read(tmp_path / "a.h264")[0].shape == (60, 32, 48, 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize(("kept", "extra"), [(20, 0), (20, 9), (29, 0)])
def test_cut_off_file_is_read_then_named(tmp_path, name, kept, extra):
    muxer = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = encode(tmp_path / name, codec="mpeg4", **muxer)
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
    muxer = {"cluster_time_limit": "200"} if name == "a.mkv" else {}
    path = encode(tmp_path / name, codec="ffv1", **muxer)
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
        container.mux(tone(container.add_stream("aac", 48_000, layout="mono"), 1))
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
