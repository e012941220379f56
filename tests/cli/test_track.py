from pathlib import Path

import cv2
import pytest
import torch
import typer
from typer.testing import CliRunner

from torchspot.cli.track import track
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.io.recordings import open_recording
from torchspot.io.video.h264 import write_video
from torchspot.report.tracks import COLOURS
from torchspot.synthetic.match import squash_match

MATCH = squash_match(20, seed=3)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("match.mp4", [MATCH.frames()], 25)
    cv2.imwrite("empty.png", MATCH.background.numpy()[..., ::-1])
    rows = "".join(f"{name},{x},{y}\n" for name, (x, y) in MATCH.marks.items())
    Path("marks.csv").write_text(f"mark,x,y\n{rows}")
    app = typer.Typer()
    app.command()(track)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_a_calibrated_corrected_match(run):
    x, y = MATCH.tracks.frames[0, 1, 2:].tolist()
    Path("names.csv").write_text(f"frame,actor,x,y\n0,Bo,{x},{y}\n")
    result = run(
        "match.mp4 --out t.csv --players 2 --background empty.png "
        "--court squash --marks marks.csv --corrections names.csv"
    )
    assert result.stdout.splitlines()[1:] == ["Actor Bo: 20 of 20 frames", "Moments to check: none"]
    tracks = open_recording("t.csv")
    assert (tracks.actors, tracks.channels) == (("1", "Bo"), MATCH.tracks.channels)
    assert abs(tracks.frames - MATCH.tracks.frames.numpy())[..., :2].max() < 0.3
    assert "t.court.png" in result.stderr
    assert cv2.imread("t.court.png") is not None


def test_the_tracks_are_drawn_on_the_video(run):
    run("match.mp4 --out t.csv --players 2 --background empty.png --overlay t.mp4")
    drawn = torch.cat([chunk.frames for chunk in open_recording("t.mp4").chunks()])
    assert drawn.shape == (20, 480, 640, 3)
    places = (open_recording("t.csv").frames[-1] * 640 / 384).round().astype(int)
    for (x, y), colour in zip(places, COLOURS, strict=False):
        assert drawn[-1, y, x].tolist() == pytest.approx(colour, abs=40)


def test_damaged_input_still_writes_what_was_read(run):
    Path("frames").mkdir()
    for number, frame in enumerate(MATCH.frames(0, 4).numpy()):
        cv2.imwrite(f"frames/{number}.bmp", frame[..., ::-1])
    Path("frames/2.bmp").write_bytes(b"")
    with pytest.raises(DamagedRecordingError):
        run("frames --out t.csv --fps 25 --background empty.png")
    assert {line[0] for line in Path("t.csv").read_text().split()[1:]} == set("013")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("match.mp4 --out t.csv --court squash", "both or neither"),
        ("match.mp4 --out match.mp4", "also an input"),
        ("match.mp4 --out t.csv --corrections late.csv", "frame 20, but match.mp4 has 20"),
        ("match.mp4 --out t.csv --overlay match.mp4", "also an input"),
        ("late.csv --out t.csv", "no image"),
    ],
)
def test_mistakes_write_nothing(run, line, message):
    Path("late.csv").write_text("frame,actor,x,y\n20,a,50,50\n")
    with pytest.raises(InputError, match=message):
        run(line)
    assert not Path("t.csv").exists()
