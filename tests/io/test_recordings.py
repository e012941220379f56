import cv2
import numpy as np
import pytest
import torch
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from torchspot.errors import DamagedRecordingError, InputError
from torchspot.io.recordings import open_recording


@pytest.fixture
def table(tmp_path):
    def table(text, fps=None):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return open_recording(tmp_path / "a.csv", fps)

    return table


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        ("1.5,2\n3,-4\n", None),
        ("1.5 2\n3   -4\n", None),
        ("Trial 1\n\n1,5;2\n\n3;-4\n", None),
        ("1.5,2,wave\n3,-4,rest\n", None),
        ("Rate,50\nax,ay,\n1.5,2,\n3,-4,\n,,\n", ("ax", "ay")),
        ("# ax ay\n1.5 2\n3 -4\n", ("ax", "ay")),
        ("\ufeffFrame; Ax ;ay;Label\n0;1,5;2;1\n1;3;-4;\n", ("Ax", "ay")),
        ("Subject,Anna\nax,site,ay\n1.5,lab,2\n3,home,-4\n", ("ax", "ay")),
        (",ax,ay\n0,1.5,2\n1,3,-4\n", ("ax", "ay")),
        (",0,1\n0,1.5,2\n1,3,-4\n", ("0", "1")),
        ("0,1\n1.5,2\n3,-4\n", ("0", "1")),
    ],
)
def test_signals_as_people_save_them(table, text, channels):
    recording = table(text)
    [(frames, times, _)] = recording.chunks()
    assert (frames.tolist(), times, recording.channels) == ([[1.5, 2], [3, -4]], None, channels)


@pytest.mark.parametrize(
    "text",
    [
        "time,x\n7,1\n7.02,2\n7.1,3",
        "Time (ms),x\n1000,1\n1020,2\n1100,3",
        "x,timestamp_us\n1,0\n2,20000\n3,100000",
        "time,seconds_elapsed,x\n10,1,1\n20,1.02,2\n30,1.1,3",
        "time,x\n2024/01/31 23:59:59.98,1\n2024/02/01 00:00:00,2\n2024/02/01 00:00:00.08,3",
        "time,x\n1.0e-02,1\n3.0e-02,2\n1.1e-01,3",
        "time_ms,x\n0:59.98,1\n1:00,2\n1:00.08,3",
        "time,x\n12:00:59.98,1\n12:01:00,2\n12:01:00.08,3",
        "timestamp,x\n2024-01-31 23:59:59.98,1\n2024-02-01 00:00:00,2\n2024-02-01T00:00:00.08Z,3",
    ],
)
def test_time_column_beats_fps(table, text):
    [(frames, times, _)] = table(text, fps=1).chunks()
    assert frames.tolist() == [[1], [2], [3]]
    assert_allclose(times, [0, 0.02, 0.1], atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("0", "20", "unit of column 'time' is unclear"),
        ("45352.5", "45352.5000116", "unit of column 'time' is unclear"),
    ],
)
def test_fps_settles_an_unclear_time(table, first, second, message):
    text = f"time,x\n{first},1\n{second},2"
    with pytest.raises(InputError, match=f"a.csv.*{message}.*--fps"):
        table(text)
    [(frames, times, _)] = table(text, fps=50).chunks()
    assert (frames.tolist(), times.tolist()) == ([[1], [2]], [0, 0.02])


def test_three_decimals_are_no_thousands(table):
    assert table("n;x\n1;1.250\n2;900.500").frames.tolist() == [[1, 1.25], [2, 900.5]]
    assert table("n;x\n0.5;1.250\n2;900").frames.tolist() == [[0.5, 1.25], [2, 900]]


def test_blank_cells_keep_their_frame(table):
    assert_array_equal(table("a,b\n1,\n,\nNA,4").frames, [[1, nan], [nan, nan], [nan, 4]])
    assert_array_equal(table("a\n1\n\n3\n\n").frames, [[1], [nan], [3]])


@pytest.mark.parametrize("text", ["a,b\n", "time,a\n"])
def test_no_frames_is_no_error(table, text):
    assert not list(table(text).chunks())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1;900\n2;-1.200", "row 3: '-1.200' in column b may mean thousands"),
        ("", "is empty"),
        ("a,b\n\n1,2 g\n3,4 g", "row 3: '2 g' in column b is no number"),
        ("a,b\n1,2\n3,4\x00\x009", "row 3: holds zero bytes"),
        ("time_s,a\n1,2,5\n3,4,5", "row 2: has 3 cells"),
        ("Dear reader,\nthis is prose.", "no rows of numbers"),
        ("frame,actor,x,y\n" + "0,a,1,2\n" * 4, "row 3: has the frame and actor of row 2"),
        ("frame,actor,x,y\n1700000000000,a,1,2", "too many"),
    ],
)
def test_mistakes_in_tables(table, text, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        table(text)


def test_tracks(table):
    tracks = table("frame,actor,Y,X,time_s\n3,p10,6,5,9.2\n1,p2,2,1,9\n1,p10,,3,9")
    assert (tracks.actors, tracks.channels) == (("p2", "p10"), ("x", "y"))
    gap = [[nan, nan]] * 2
    assert_array_equal(tracks.frames, [gap, [[1, 2], [3, nan]], gap, [[nan, nan], [5, 6]]])
    assert_allclose(tracks.times, [0, 0.1, 0.2, 0.3])


def test_an_actor_is_the_same_however_accents_are_stored(table):
    tracks = table("frame,actor,x,y\n0,Rene\u0301,1,2\n1,Ren\u00e9,3,4")
    assert (tracks.actors, tracks.frames.tolist()) == (("Ren\u00e9",), [[[1, 2]], [[3, 4]]])


def test_arrays(tmp_path):
    frames = np.arange(6.0).reshape(3, 2)
    np.save(tmp_path / "a.npy", frames)
    np.savez(tmp_path / "a.npz", masks=frames, fps=2)
    assert isinstance(open_recording(tmp_path / "a.npy").frames, np.memmap)
    for name, fps in (("a.npy", 2), ("a.npz", 99)):
        [chunk] = open_recording(tmp_path / name, fps).chunks()
        assert (chunk.frames.tolist(), chunk.times.tolist()) == (frames.tolist(), [0, 0.5, 1])


def test_bad_arrays(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "text.npy", np.array(["a"]))
    np.savez(tmp_path / "two.npz", a=[1], b=[2])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:99])
    (tmp_path / "empty.npy").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=path.name):
            open_recording(path)


def test_image_folder(tmp_path):
    for number in (1, 2, 10):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((8, 16, 3), (0, 0, number), np.uint8))
    (tmp_path / "3.png").write_text("broken")
    chunks = []
    with pytest.raises(DamagedRecordingError, match=r"3\.png"):
        chunks.extend(open_recording(tmp_path).chunks(max_side=4))
    frames = torch.cat([chunk.frames for chunk in chunks])
    assert frames.shape == (3, 2, 4, 3)
    assert frames[:, 0, 0, 0].tolist() == [1, 2, 10]
    assert [chunk.first_frame for chunk in chunks] == [0, 3]
