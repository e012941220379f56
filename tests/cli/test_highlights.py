import csv
from fractions import Fraction

import av
import numpy as np
import pytest
import typer
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from torchspot.cli.highlights import highlights
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.io.video.reader import VideoRecording

HITS = [10, 50, 90]
EVEN = np.arange(100) * 40
UNEVEN = 500 + np.cumsum([0, *[20, 60, 33] * 33])


def film(path, milliseconds=EVEN, sound=True, rotation=0):
    """Write a video of odd size that flashes and beeps at each hit, with a red corner."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 25, {"preset": "ultrafast", "g": "10"})
        encoder = video.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 33, 17, "yuv444p"
        encoder.time_base = Fraction(1, 1000)
        if rotation:
            video.set_display_rotation(rotation)
        if sound:
            audio = container.add_stream("aac", 22_050, layout="mono")
            clock = np.arange(5 * 22_050) / 22_050
            since = clock[:, None] - milliseconds[HITS] / 1000
            samples = np.sin(6000 * clock) * ((since >= 0) & (since < 0.02)).any(1) / 2
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
            frame.rate, frame.pts = 22_050, 0
            container.mux(audio.encode(frame) + audio.encode())
        for number, time in enumerate(milliseconds):
            image = np.full((17, 33, 3), 255 * (number in HITS), np.uint8)
            image[:6, :6] = 255, 0, 0
            picture = av.VideoFrame.from_ndarray(image)
            picture.pts = int(time)
            container.mux(video.encode(picture))
        container.mux(video.encode())
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(highlights)

    def run(video, options="", about=None):
        rows = "".join(f"{about or video.name},hit,{frame}\n" for frame in HITS)
        (tmp_path / "events.csv").write_text(f"file,label,frame\n{rows}")
        arguments = f"{video.name} events.csv --out out.mp4 --mode moments --share 0.3 {options}"
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


def flashes(path):
    frames = list(VideoRecording(path).frames())
    return [frame.time for frame in frames if frame.values[8:, 8:, 1].mean() > 128]


@pytest.mark.parametrize(("name", "times"), [("a.mp4", EVEN), ("a.mp4", UNEVEN), ("a.mkv", UNEVEN)])
def test_sound_stays_with_its_frames(run, tmp_path, name, times):
    assert "3 of 3 events" in run(film(tmp_path / name, times)).stdout
    with av.open("out.mp4") as container:
        video, audio = container.streams.video[0].codec_context, container.streams.audio[0]
        assert (video.name, video.pix_fmt, audio.name) == ("h264", "yuv420p", "aac")
        assert (video.width, video.height) == (34, 18)
        length = container.duration / av.time_base
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio)])
    loud = np.flatnonzero(abs(samples) > 0.15) / 48_000
    assert_allclose(loud[np.diff(loud, prepend=-1) > 0.1], flashes("out.mp4"), atol=0.004)

    cuts = list(csv.DictReader((tmp_path / "out.cuts.csv").read_text().splitlines()))
    listed = sum(float(cut["stop_s"]) - float(cut["start_s"]) for cut in cuts)
    assert length == pytest.approx(listed, abs=0.003)
    assert length <= 0.3 * (times[-1] - times[0] + 40) / 1000
    content = (tmp_path / "out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_a_turned_silent_video_comes_out_upright(run, tmp_path):
    source = film(tmp_path / "a.mp4", sound=False, rotation=90)
    assert "tracks.csv" in run(source, about="tracks.csv").stderr
    with av.open("out.mp4") as container:
        picture = next(container.decode(video=0))
        assert (picture.width, picture.height, picture.rotation) == (18, 34, 0)
        assert picture.to_ndarray(format="rgb24")[-3, 2, 0] > 200
        assert not container.streams.audio


def test_a_cut_off_video_gives_what_it_has_and_says_so(run, tmp_path):
    source = film(tmp_path / "a.mkv", sound=False)
    with av.open(str(source)) as container:
        position = [packet.pos for packet in container.demux()][95]
    source.write_bytes(source.read_bytes()[:position])
    with pytest.raises(DamagedRecordingError):
        run(source)
    assert len(flashes("out.mp4")) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out a.mp4", "also an input"),
        ("--cuts events.csv", "also an input"),
        ("--out a.gif", "End it in .mp4"),
        ("--share 20", "--share is 20"),
        ("--share 0.001", "larger --share"),
    ],
)
def test_refusals_leave_the_earlier_output(run, tmp_path, options, message):
    (tmp_path / "out.mp4").write_text("earlier")
    with pytest.raises(InputError, match=message):
        run(film(tmp_path / "a.mp4", sound=False), options)
    assert (tmp_path / "out.mp4").read_text() == "earlier"
