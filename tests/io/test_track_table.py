import numpy as np
import pytest
import torch

from torchspot.errors import InputError
from torchspot.io.recordings import open_recording
from torchspot.io.tables.track_table import read_corrections, read_marks, write_tracks
from torchspot.tracking import Correction, Tracks


def test_a_written_table_opens_as_the_tracks_own_recording(tmp_path):
    points = torch.randn(4, 4).numpy()
    tracks = Tracks(
        np.arange(4),
        np.arange(4) / 30,
        np.array([1, 1, 3, 3]),
        ["10", "2", "2", "=Åsa"],
        points,
        [],
        np.ones((4, 3)),
    )
    write_tracks(tracks, tmp_path / "t.csv")
    read, own = open_recording(tmp_path / "t.csv"), tracks.recording()
    assert (read.actors, read.channels) == (own.actors, own.channels)
    np.testing.assert_allclose(read.frames, own.frames, atol=1e-4)
    np.testing.assert_allclose(read.times, own.times, atol=1e-5)


def test_rows_copied_from_calibrated_tracks_correct_by_their_pixels(tmp_path):
    (tmp_path / "c.csv").write_text("Frame;Actor;x;y;image_x;image_y\n4;Ann;1;2;100,5;80\n")
    assert read_corrections(tmp_path / "c.csv", "squash") == [Correction(4, "Ann", 100.5, 80)]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_corrections, "frame,actor,x\n1,a,50", "Head it frame,actor,x,y"),
        (read_corrections, "frame,actor,x,y\n1,,50,50", "row 2: names no actor"),
        (read_corrections, "frame,actor,x,y\n1,a,50,", "row 2: has no position"),
        (read_corrections, "frame,actor,x,y\n1,a,50,9\n1,a,60,9", "row 3: .* of row 2"),
        (read_corrections, "frame,actor,x,y\n1,a,3.1,7.5", "row 2: looks like metres"),
        (read_marks, "t,1,2", "Head it mark,x,y"),
        (read_marks, "mark,x,y\nnet,1,2", "row 2: 'net' .* front_left"),
        (read_marks, "mark,x,y\nFront left,1,2\nfront_left,3,4", "row 3: .* twice"),
    ],
)
def test_mistakes_are_named(tmp_path, read, text, message):
    (tmp_path / "in.csv").write_text(text)
    with pytest.raises(InputError, match=f"in.csv.*{message}"):
        read(tmp_path / "in.csv", "squash")


def test_a_lone_players_rows_keep_their_frames(tmp_path):
    (tmp_path / "t.csv").write_text("frame,x,y\n2,1,1\n3,2,2\n6,3,3\n")
    read = open_recording(tmp_path / "t.csv")
    assert (read.actors, read.channels) == (None, ("x", "y"))
    np.testing.assert_array_equal(np.nan_to_num(read.frames[:, 0]), [0, 0, 1, 2, 0, 0, 3])


@pytest.mark.parametrize("who", ["player", "id"])
def test_several_people_with_no_actor_column_are_not_read_as_one(tmp_path, who):
    (tmp_path / "t.csv").write_text(f"frame,{who},x,y\n0,1,1,1\n0,2,5,5\n1,1,1,1\n1,2,5,5\n")
    assert open_recording(tmp_path / "t.csv").frames.tolist() == [[[1, 1], [5, 5]]] * 2
