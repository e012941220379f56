import io
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from torchspot.errors import InputError, InputWarning
from torchspot.events import Event
from torchspot.io.labels.pairing import read_comparisons
from torchspot.io.labels.reader import read_labels
from torchspot.io.labels.types import LabelledFile
from torchspot.io.labels.writer import write_events
from torchspot.io.options import ReadOptions

FRAMES = "file,label,start_frame,end_frame"
SECONDS = "file,label,start_s,end_s"
NTSC = 30000 / 1001


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels").resolve()
    (folder / "sub").mkdir()
    for name in ("a.npy", "=b.npy", "sub/c.npy"):
        np.save(folder / name, np.zeros((1000, 2)))
    (folder / "uneven.csv").write_text("time_s,x\n5,0\n5.033,0\n5.1,0\n5.133,0\n")
    return folder


@pytest.fixture(scope="module")
def read(folder):
    def read(text, fps=10, **options):
        (folder / "labels.csv").write_bytes(text.encode())
        return read_labels(folder / "labels.csv", fps, **options)

    return read


def spans(files):
    return [(e.label, e.start_frame, e.end_frame) for file in files for e in file.events]


@pytest.mark.parametrize(
    "text",
    [
        f"{FRAMES}\na.npy,NA,5,625",
        f"{FRAMES},,\r\n\r\n,,,\r\n a.npy , NA ,5.0,625,,\r\n",
        "\ufeffFile;Label;Start (s);End (s)\na.npy;NA;0,5;62,5\n",
        "Trial 1; left hand\n\nlabel\tfile\tstartFrame\tEnd Frame\nNA\ta.npy\t5\t625\n",
        f'{SECONDS}\nsub\\..\\a.npy,NA,"0,52",1:02.5\n',
        f"{FRAMES},start_s,end_s\na.npy,NA,5,,0.5,0:01:02.46\n",
        f"{FRAMES}\na.npy,NA,5.000000000000000000e+00,6.25E+02\n",
    ],
)
def test_tables_as_people_save_them(read, folder, text):
    event = Event("NA", 5, 625, start_s=0.5, end_s=62.5)
    assert read(text) == [LabelledFile(folder / "a.npy", [event], None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("file,label,start,end\na.npy,x,1,2", "has the columns file,label,start,end"),
        ("file,label,time_s,Duration (s)\na.npy,x,1,2", "has the columns .* no end or duration"),
        ("file,label,frame,end_frame\na.npy,x,1,2", "has the columns .* no end or duration"),
        (f"{FRAMES},Label\na.npy,x,1,2,y", "more than one column 'label'"),
        (f"title\n{FRAMES}\n\ngone.npy,x,1,2", "row 4: .*gone.npy cannot be read"),
        (f"{FRAMES}\na.npy,x,1,1000", "row 2: frame 1000 is past the end"),
        (f"{SECONDS}\na.npy,x,1,101", "row 2: 101 s is past the end"),
        (f"{FRAMES}\na.npy,x,2,1", "row 2: ends before it starts"),
        (f"{FRAMES}\na.npy,x,2,", "row 2: has no end"),
        (f"{FRAMES}\na.npy,,1,2", "row 2: has a time but no label"),
        (f"{FRAMES}\n,x,1,2", "row 2: names no file"),
        (f"{FRAMES}\na.npy,x,-1,2", "row 2: '-1' in column start_frame"),
        (f"{FRAMES}\na.npy,x,0,1.000", "row 2: '1.000' .* no frame"),
        (f'{SECONDS}\na.npy,x,0,"1,234"', "row 2: .* thousands or decimals"),
        (f"{FRAMES}\na.npy,x,0,6.3E+02", "row 2: '6.3E.02' .* no frame"),
        (f"{FRAMES}\na.npy,x,0,6.5e0", "row 2: '6.5e0' .* no frame"),
        ("file;label;start_s;end_s\na.npy;x;0,5;1.200", "row 2: '1.200' .* thousands or decimals"),
        (f"{SECONDS}\na.npy,x,0,5,1,5", "row 2: has 6 cells"),
        (f'{FRAMES}\na.npy,"x,1,2\na.npy,y,3,4', "row 2: .*quotation marks"),
        (f"{FRAMES}\na.npy,x,5,9\na.npy,y,0,5", "row 2: overlaps row 3"),
        (f"{FRAMES},start_s,end_s\na.npy,x,5,9,0.5,1.0", "row 2: the end is frame 9, but 1 s"),
        (f"{FRAMES},confidence\na.npy,x,5,9,80", "row 2: has a confidence of 80"),
        (f"{FRAMES},subject\na.npy,x,1,2,p\na.npy,x,3,4,q", "row 3: .* another subject"),
    ],
)
def test_mistakes_are_named_by_row(read, text, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused(tmp_path, encoding):
    (tmp_path / "labels.csv").write_text(f"{FRAMES}\na.npy,é,1,2", encoding)
    with pytest.raises(InputError, match="UTF-8"):
        read_labels(tmp_path / "labels.csv")


def test_seconds_need_a_time_base(read):
    with pytest.raises(InputError, match=r"row 2: .* Give --fps"):
        read(f"{SECONDS}\na.npy,x,1,2", fps=None)


def test_instants_go_to_the_nearest_frame_by_the_recordings_own_times(read):
    files = read("file,label,time_s\nuneven.csv,1,0.06\nuneven.csv,001,0.07\nuneven.csv,手,0.16")
    assert spans(files) == [("1", 1, 1), ("001", 2, 2), ("手", 3, 3)]


@pytest.fixture
def clocked(tmp_path):
    """Read a table beside recordings of 10 s at 10 fps, whose clocks start at the given seconds."""

    def clocked(text, clock=None, **origins):
        for name, origin in origins.items():
            np.savez(tmp_path / name, frames=np.zeros(100), times=origin + np.arange(100) / 10)
        (tmp_path / "labels.csv").write_text(text)
        files = read_labels(tmp_path / "labels.csv", options=ReadOptions(clock=clock))
        return [event.start_frame for file in files for event in file.events]

    return clocked


@pytest.mark.parametrize(
    ("origin", "seconds", "frame"),
    [
        (1.7e9, "1700000002,1700000003", 20),
        (1.7e9, "2,3", 20),
        (43_200, "12:00:02,12:00:03", 20),
        (0.5, "0.2,3", 2),
        (0.5, "2,10.4", 15),
        (-1, "-0.5,3", 5),
        (0.08, "2,3", 20),
    ],
)
def test_seconds_count_on_the_clock_that_fits(clocked, origin, seconds, frame):
    assert clocked(f"{SECONDS}\na.npz,x,{seconds}", a=origin) == [frame]


def test_seconds_that_fit_both_clocks_need_to_be_told(clocked):
    text = f"{SECONDS}\na.npz,x,2,3"
    with pytest.raises(InputError, match=r"a.npz reads 0.5 s .* --clock file .* --clock start"):
        clocked(text, a=0.5)
    assert (clocked(text, "start"), clocked(text, "file")) == ([20], [15])
    assert clocked(f"{text}\nb.npz,x,102,103", b=100) == [15, 20]  # One table has one habit.


@pytest.mark.filterwarnings("error")
def test_rows_with_frames_tell_the_clock(clocked):
    header, corrected = f"{FRAMES},start_s,end_s", "a.npz,x,,,6,7"
    assert clocked(f"{header}\na.npz,x,20,30,2,3", a=0.5) == [20]
    assert clocked(f"{header}\na.npz,x,20,30,2,3\n{corrected}") == [20, 60]
    assert clocked(f"{header}\na.npz,x,20,30,2.5,3.5\n{corrected}") == [20, 55]


@pytest.mark.parametrize(("rate", "shift"), [(3, 0), (10.5, 0), (30000 / 1001, 0), (10, 0.7)])
def test_where_frames_and_seconds_disagree_alike_the_frames_count(read, folder, rate, shift):
    rows = [f"a.npy,x,{f},{f},{f / rate + shift:.6f},{f / rate + shift:.6f}" for f in (0, 70, 990)]
    text = "\n".join([f"{FRAMES},start_s,end_s", *rows])
    with pytest.warns(InputWarning, match="The frames count"):
        assert [(e.start_frame, e.end_s) for e in read(text)[0].events] == [
            (0, 0),
            (70, 7),
            (990, 99),
        ]
    (folder / "truth.csv").write_text("file,label,frame\na.npy,x,0\na.npy,x,70\na.npy,x,990")
    [part] = read_comparisons(
        folder / "truth.csv", folder / "labels.csv", ReadOptions(fps=10), print
    )
    assert [event.end_s for event in part.found] == [0, 7, 99]
    for edited in (text.replace(",70,70,", ",75,75,"), f"{text}\na.npy,x,,,20,21"):
        with pytest.raises(InputError, match=r"labels.csv, row"):
            read(edited)


def test_one_moved_event_among_rows_that_agree_is_refused(read):
    with pytest.raises(InputError, match="row 3: the start is frame 10, but 2 s"):
        read(f"{FRAMES},start_s,end_s\na.npy,x,10,20,1,2\nsub/c.npy,x,10,20,2,3")


def test_people_who_differ_in_letter_case_are_one(read):
    rows = "a.npy,x,1,ANN,Bo\na.npy,x,2,Ann,bo\na.npy,x,3,Ann,Bo\nsub/c.npy,x,1,ann,BO"
    with pytest.warns(InputWarning, match="differ only in letter case") as notes:
        files = read(f"file,label,frame,actor,subject\n{rows}")
    assert len(notes) == 2
    # Each recording's actors are those of its own table of tracks.
    assert [({e.actor for e in f.events}, f.subject) for f in files] == [
        ({"Ann"}, "Bo"),
        ({"ann"}, "Bo"),
    ]


def test_spans_that_touch_in_seconds_do_not_overlap(read):
    assert spans(read(f"{SECONDS}\na.npy,x,0,1\na.npy,y,1,2")) == [("x", 0, 9), ("y", 10, 20)]


def test_spans_touch_in_seconds_beside_another_layer(read):
    rows = "a.npy,x,0,2\na.npy,nod,0.5,1\na.npy,y,2,4"
    assert spans(read(f"{SECONDS}\n{rows}")) == [("x", 0, 19), ("nod", 5, 10), ("y", 20, 40)]


def test_instants_lie_anywhere_among_intervals(read):
    rows = "a.npy,walk,0,99,\na.npy,step,,,0\na.npy,step,20,20,\na.npy,clap,,,20"
    assert len(spans(read(f"{FRAMES},frame\n{rows}"))) == 4


def test_the_advice_on_a_stray_overlap_works(read):
    text = f"{FRAMES},Layer\na.npy,x,0,50,\na.npy,y,50,99,"
    with pytest.raises(
        InputError, match=r"row 3: overlaps row 2.*setting 'layers'.*column 'layer'"
    ):
        read(text)
    assert [event.layer for event in read(text + "face")[0].events] == [None, "face"]
    assert len(spans(read(text, layers={"y": "face"}))) == 2
    with pytest.raises(InputError, match=r"labels.csv: .* 'y' is in the layers 'face' and 'arm'"):
        read(text + "face\na.npy,y,200,250,arm")


def test_markers_and_other_actors_may_overlap(read):
    rows = "a.npy,_labelled,0,99,\na.npy,x,1,9,\na.npy,_ignore,5,20,\na.npy,x,1,9,2\nsub/c.npy"
    assert [len(file.events) for file in read(f"{FRAMES},actor\n{rows}")] == [4, 0]
    assert len(spans(read(f"{FRAMES}\na.npy,x,1,9\na.npy,x,1,9", overlaps=True))) == 2


def test_scoring_needs_neither_the_recordings_nor_torch(tmp_path):
    (tmp_path / "events.csv").write_text(f"{FRAMES},start_s,end_s\ngone.mp4,x,1,2,0.1,0.2")
    code = (
        "import sys, torchspot.io.labels.writer, torchspot.io.labels.reader as labels\n"
        "assert labels.read_labels(sys.argv[1], check_recordings=False)[0].events[0].end_s == 0.2\n"
        "assert not {'torch', 'av', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "events.csv"], check=True)


def test_a_truth_from_a_pipe_is_read_once(read, folder):
    read(f"{FRAMES}\na.npy,x,1,2")
    output, feed = os.pipe()
    with os.fdopen(feed, "w") as writer:
        writer.write(f"{FRAMES}\n{folder / 'a.npy'},x,1,3")
    with os.fdopen(output):
        [part] = read_comparisons(
            Path(f"/dev/fd/{output}"), folder / "labels.csv", ReadOptions(fps=10), pytest.fail
        )
    assert (part.truth[0].end_frame, part.frames) == (3, 1000)


def test_readable_recordings_are_checked_beside_absent_and_broken_ones(read, folder):
    (folder / "broken.npy").touch()
    text = f"{FRAMES}\ngone.npy,x,1,2\nbroken.npy,x,1,2\na.npy,x,1,"
    assert len(read(f"{text}999", check_recordings="readable")) == 3
    with pytest.raises(InputError, match="row 4: frame 1000 is past the end"):
        read(f"{text}1000", check_recordings="readable")


def test_folder_of_clips(tmp_path):
    for name, frames in (("wave/10.npy", 7), ("wave/2.npy", 5), ("_background/1.npy", 9)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, np.zeros(frames))
    (tmp_path / "wave/Thumbs.db").touch()
    events = [file.events for file in read_labels(tmp_path)]
    assert events == [[], [Event("wave", 0, 4)], [Event("wave", 0, 6)]]


TEXT = st.text("=+-@'\",;\t\n 01aNA手", min_size=1).filter(lambda text: text == text.rstrip())
SPAN = st.lists(st.integers(0, 999), min_size=2, max_size=2).map(sorted)


@given(TEXT, SPAN)
@example("=1+1", [0, 0])
@example("'=1", [999, 999])
@example("001", [0, 999])
def test_event_tables_read_back(folder, text, span):
    start_s, end_s = (frame / NTSC for frame in span)
    event = Event(text, *span, 0.25, text, start_s, end_s, 999, 33.3333)
    files = [LabelledFile(folder / "=b.npy", [event], text), LabelledFile(folder / "a.npy", [])]
    write_events(files, folder / "sub/events.csv")
    assert read_labels(folder / "sub/events.csv", NTSC) == files


@given(SPAN)
@example([0, 0])
@example([999, 999])
def test_milliseconds_find_their_frames(read, span):
    text = f"{SECONDS}\na.npy,x,{span[0] / NTSC:.3f},{span[1] / NTSC:.3f}"
    assert spans(read(text, NTSC)) == [("x", *span)]


def test_no_cell_is_a_formula(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    file = LabelledFile(folder / "=b.npy", [Event("+x", 0, 1, actor="@y")], "-z")
    write_events([file], None)
    assert capsys.readouterr().out == f"{FRAMES},actor,subject\n'=b.npy,'+x,0,1,'@y,'-z\n"
    write_events([replace(file, events=[], subject=None)], None)
    assert capsys.readouterr().out == f"{FRAMES},start_s,end_s,confidence\n'=b.npy,,,,,,\n"


def test_standard_output_is_utf_8_in_any_locale(folder, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(sink := io.BytesIO(), "cp1252"))
    print("é")
    write_events([LabelledFile(folder / "a.npy", [Event("é手", 0, 1)])], None)
    print("é", flush=True)
    before, _, row, after = sink.getvalue().splitlines()
    assert ",é手,0,1" in row.decode()
    assert (before, after, sys.stdout.errors) == (b"\xe9", b"\xe9", "strict")


def test_a_name_is_the_same_however_its_accents_are_stored(read, tmp_path):
    split, whole = "e\u0301", "\u00e9"
    rows = [f"a.npy,{name},{at},{at},{name},{name}" for at, name in enumerate((split, whole))]
    [file] = read("\n".join([f"{FRAMES},actor,subject", *rows]))
    assert {(e.label, e.actor, file.subject) for e in file.events} == {(whole, whole, whole)}
    (tmp_path / split).mkdir()
    np.save(tmp_path / split / "1.npy", np.zeros(3))
    assert spans(read_labels(tmp_path)) == [(whole, 0, 2)]


def test_public_label_tables_load(data):
    for table in data.glob("*/*.csv"):
        if re.match("train|test", table.name):
            assert read_labels(table, overlaps="contest" in table.name)


def test_ditto_marks_swallow_no_row(tmp_path):
    rows = 'a.npy,wave,1,5\na.npy,",10,15\na.npy,",20,25\n'
    (path := tmp_path / "labels.csv").write_text("file,label,start_frame,end_frame\n" + rows)
    with pytest.raises(InputError, match=r'labels.csv.*3.*lone " as its label'):
        read_labels(path, check_recordings=False)
