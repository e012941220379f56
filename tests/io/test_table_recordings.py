import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from torchspot.errors import InputError, InputWarning
from torchspot.io.labels.reader import read_labels
from torchspot.io.live import RowRecording
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording
from torchspot.io.tables import readings
from torchspot.io.tables.cells import number
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.table import Table


@pytest.fixture
def table(tmp_path):
    def table(text, name="a.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return open_recording(tmp_path / name, options=ReadOptions(**options))

    return table


CELLS = [
    "",
    " ",
    "1",
    "-2.5",
    '"3,5"',
    "1,234",
    "NA",
    "nAn",
    "inf",
    "True",
    "x",
    '"a\nb"',
    "1e3",
    "a",
]


@given(
    st.lists(st.lists(st.sampled_from(CELLS[:5] * 4 + CELLS), max_size=3), max_size=5),
    st.sampled_from(",;\t"),
)
def test_columns_agree_with_rows(rows, delimiter):
    def outcome(read):
        text = "\r\n".join(map(delimiter.join, [["a", "b"], *rows]))
        try:
            return str(read(Table(io.StringIO(text, newline=""), "a.csv", lambda keys: True)))
        except InputError as error:
            return str(error)

    def by_row(table):
        return [(row.number, table.value(row, 1)) for row in table.rows()]

    def by_column(table):
        columns = Readings.exact(table, {1: number}, ())
        return list(zip(columns.rows.tolist(), columns.numbers[1].tolist(), strict=True))

    assert outcome(by_column) == outcome(by_row)


@pytest.mark.parametrize(("delimiter", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_plain_cells_are_not_parsed_in_python(table, tmp_path, monkeypatch, delimiter, decimal):
    def apply(self, rule, text):
        assert text in ("a.csv", "x"), "parsed a number in Python"
        return rule(text)

    monkeypatch.setattr(Table, "apply", apply)
    rows = "".join(f"{i}.5;{i};{'NaN' if i % 7 else ''};a.csv;x;\r\n\r\n" for i in range(200))
    rows = rows.replace(";", delimiter).replace(".5", f"{decimal}5")
    assert len(table(delimiter.join(["time_s", "a", "b", "c", "d\n"]) + rows).frames) == 200
    header = delimiter.join(["time_s", "frame", "confidence", "file", "label\n"])
    (tmp_path / "events.csv").write_text(header + rows)
    assert len(read_labels(tmp_path / "events.csv", check_recordings=False)[0].events) == 200


@pytest.mark.parametrize(
    ("text", "options", "channels"),
    [
        ("time,x,y\n100,1,2\n120,3,4\n\n60100,5,6", {"time_unit": "ms"}, ("x", "y")),
        ("100,1,2\n120,3,4\n60100,5,6", {"time_column": "1", "time_unit": "ms"}, None),
        (
            "y,Zeit,X,z\n2,0,1,0\n4,0.02,3,0\n6,60,5,0",
            {"time_column": "zeit", "columns": "x, 1"},
            ("X", "y"),
        ),
        ("time_s,t,id\n0,1,2\n0.02,3,4\n60,5,6", {"columns": ("t", "id")}, ("t", "id")),
    ],
)
def test_options_settle_a_signal_with_a_gap(table, text, options, channels):
    stream = RowRecording(text.splitlines(), options=ReadOptions(**options))
    for recording in (table(text, **options), stream):
        frames, times, _ = map(list, zip(*recording.chunks(), strict=True))
        assert np.concatenate(frames).tolist() == [[1, 2], [3, 4], [5, 6]]
        assert_allclose(np.concatenate(times), [0, 0.02, 60])
        assert recording.channels == channels


POSE = """scorer,n,n,n,n,n,n
bodyparts,nose,nose,nose,tail,tail,tail
coords,x,y,likelihood,x,y,likelihood
"""


def test_deeplabcut(table):
    text = f"{POSE}0,,,,,,\n1,1,2,0.9,3,4,0.1\n3,5,6,1,7,8,1\n"
    poses = table(text)
    assert (poses.points, poses.channels, poses.actors) == (("nose", "tail"), ("x", "y"), None)
    flat = [[nan] * 4, [1, 2, nan, nan], [nan] * 4, [5, 6, 7, 8]]
    assert_array_equal(poses.frames, np.reshape(flat, (4, 2, 2)))
    assert_array_equal(poses.with_channels(["nose_x", "nose_y", "tail_x", "tail_y"]).frames, flat)
    assert poses.kind == "pose"
    assert table(text, columns="tail").points == ("tail",)


def test_deeplabcut_with_several_animals(table):
    poses = table(POSE.replace("\n", "\nindividuals,m,m,m,f,f,f\n", 1) + "0,1,2,1,3,4,1")
    assert poses.actors == ("m", "f")
    assert_array_equal(poses.frames, [[[[1, 2], [nan, nan]], [[nan, nan], [3, 4]]]])


@pytest.mark.parametrize("animals", [["m"], ["m", "f"]])
@pytest.mark.parametrize("save", ["with no index", "with no scorer", "moved", "with two indexes"])
def test_deeplabcut_saved_again(table, animals, save):
    levels = {"scorer": ["n"], "individuals": animals, "bodyparts": ["nose", "tail"]}
    levels["coords"] = ["x", "y", "likelihood"]
    values = np.random.default_rng(0).uniform(0.7, 1, (5, len(animals), 2, 3)).round(3)
    columns = pd.MultiIndex.from_product([*levels.values()], names=[*levels])
    columns = columns if len(animals) > 1 else columns.droplevel(1)
    sheet = pd.DataFrame(values.reshape(5, -1), columns=columns)
    flat = pd.read_csv(io.StringIO(sheet.to_csv()))
    text = {
        "with no index": sheet.to_csv(index=False),
        "with no scorer": sheet.droplevel(0, axis=1).to_csv(),
        "moved": flat[[*flat.columns[1:], "scorer"]].to_csv(index=False),
        "with two indexes": flat.to_csv(),
    }[save]
    poses = table(text.replace("\n", "\r\r\n"))  # As csv.writer ends lines on Windows.
    assert (poses.points, poses.actors) == (("nose", "tail"), ("m", "f") if animals[1:] else None)
    assert_allclose(poses.frames, values[..., :2].squeeze(), atol=1e-6)


def test_deeplabcut_is_not_misread_as_a_stream():
    with pytest.raises(InputError, match="DeepLabCut's as a file"):
        RowRecording(f"{POSE}0,1,2,1,3,4,1".splitlines())


def test_deeplabcuts_landmarks_are_no_animal(table):
    text = POSE.replace("\n", "\nindividuals,m,m,m,single,single,single\n", 1) + "0,1,2,1,3,4,1"
    poses = table(text.replace("n,n,n,n,n,n", "n,n.1,n.2,n.3,n.4,n.5"))
    assert (poses.actors, poses.points, poses.frames.tolist()) == (("m",), ("nose",), [[[[1, 2]]]])


def test_mot_with_a_detections_index(table):
    rows = (
        f"{frame},{n},{100 * n},9,4,8,0.9,1,{n - 1}\n" for frame in (1, 2, 3) for n in (1, 2, 3)
    )
    text = "".join(rows)
    for boxes in (text, text.replace("0.9", "", 1)):
        assert table(boxes, "run.txt").frames.shape == (3, 3, 4)


def test_mot_counts_from_one(table, tmp_path):
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\nseqLength=4\n")
    tracks = table("1,7,1,1,4,8,0.9,-1,-1,-1\n3,2,11,1,4,8,0.8,-1,-1,-1\n", "run.txt")
    assert (tracks.actors, tracks.times.tolist()) == (("2", "7"), [0, 0.1, 0.2, 0.3])
    assert_array_equal(tracks.frames[::2, :, :2], [[[nan, nan], [2, 4]], [[12, 4], [nan, nan]]])
    assert table("1,1,1,1,4,8,1,1,0.5\n1,2,1,1,4,8,0,7,1\n", "gt.txt").actors == ("1",)
    assert table("1,512,3,4,5,6,7,8,9\n2,513,3,4,5,6,7,8,9\n").actors is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,2", {"columns": "c"}, "no column 'c'.*a, b"),
        ("1,2\n3,4", {"time_unit": "s"}, "--time-column"),
        ("1,2\n3,4", {"time_column": "1", "fps": 9}, "unit of column '1'.*--time-unit"),
        ("time_s,x\n3,1\n2,2\n1,1\n0,2", {}, "column 'time_s' falls"),
        (f"{POSE}0,1,2px,1,1,1,1", {}, "row 4: '2px' in column nose y"),
        (f"{POSE}labeled-data/a/1.png,1,1,1,1,1,1", {}, "row 4: is a labelled image"),
        ("scorer,n,n\n0,1,2", {}, "lacks DeepLabCut's rows"),
        ("1,-1,1,1,4,8,0.9,-1,-1,-1", {}, "row 1: is a detection with no identity"),
    ],
)
def test_mistakes(table, text, options, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        table(text, **options)


LONG_TABLES = {
    "seconds": lambda n: f"{100 + n / 50},{n % 3},x\n" + "\n" * (n % 2),
    "dates": lambda n: f"2024-01-31 12:00:{n // 10:02}.{n % 10},{n},x\n",
    "quoted line breaks": lambda n: f'{n / 50},{n},"line 1\nline 2"\n',
    "blank rows": lambda n: ",,\n" if n % 7 in (2, 3, 4) else f"{n},{n},x\n",
}


@pytest.fixture
def in_small_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr(readings, "PART_VALUES", 12)
        monkeypatch.setattr(readings, "PART_ROWS", 3)

    return shrink


@pytest.mark.parametrize("kind", LONG_TABLES)
def test_a_signal_read_in_parts_equals_one_read_whole(kind, tmp_path, in_small_parts):
    header = "b,a,note\n" if kind == "blank rows" else "time_s,a,note\n"
    (path := tmp_path / "long.csv").write_text(header + "".join(map(LONG_TABLES[kind], range(62))))
    whole = open_recording(path)
    in_small_parts()
    parts = open_recording(path)
    assert len(whole.frames) == 62
    np.testing.assert_equal((parts.frames, parts.times), (whole.frames, whole.times))


@pytest.mark.parametrize("row", range(4, 9))
def test_a_time_that_goes_back_is_named_in_any_part(row, tmp_path, in_small_parts):
    lines = [f"{n - 2 * (n == row)},1\n" for n in range(30)]
    (path := tmp_path / "long.csv").write_text("time_s,a\n" + "".join(lines))
    in_small_parts()
    with pytest.warns(InputWarning, match=f"{row + 2}.* goes back|goes back.* {row + 2}"):
        open_recording(path)
