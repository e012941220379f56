"""Whatever is done on the page, the table on disk says just that, and keeps all else."""

from contextlib import suppress

import numpy as np
import pytest
import torch

from torchspot import ArrayRecording, Event, read_labels
from torchspot.errors import InputError
from torchspot.events import LABELLED, counted_frames
from torchspot.io.options import ReadOptions
from torchspot.labelling.session import Session

HEADER = "file,label,start_frame,end_frame\n"
OPTIONS = ReadOptions(fps=10)


@pytest.fixture
def out(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.zeros((200, 2), np.float32))
    return tmp_path / "labels.csv"


def opened(out, text=None, **declared):
    if text is not None:
        out.write_bytes(text.encode())
    frames = torch.zeros(200, 2, 2) if declared else torch.zeros(200, 2)
    names = (str(out.parent / f"{name}.npy") for name in "ab")
    recordings = [ArrayRecording(frames, fps=10, name=name, **declared) for name in names]
    return Session(recordings, out, OPTIONS, {}, torch.device("cpu"))


def on_disk(out):
    """Each listed file's events and counted frames, as training reads them."""
    return {
        file.path.stem: (
            {(e.label, e.start_frame, e.end_frame) for e in file.events if not e.is_marker},
            {*np.flatnonzero(counted_frames(file.events, 200)).tolist()},
        )
        for file in read_labels(out, options=OPTIONS)
    }


@pytest.mark.parametrize("seed", range(4))
def test_random_work_agrees_with_sets_of_frames(out, seed):
    session, random = opened(out), np.random.default_rng(seed)
    history = [(set(), set())]
    for _ in range(40):
        (events, checked), start = history[-1], int(random.integers(180))
        end, action = start + int(random.integers(1, 20)), random.integers(6)
        frames = {*range(start, end + 1)}
        with suppress(InputError):
            if action < 2:
                event = session.mark(0, Event("xy"[action], start, end))
                start, end = event.start_frame, event.end_frame
                state = events | {(event.label, start, end)}, checked | {*range(start, end + 1)}
            elif action == 2 and events:
                session.delete(0, Event(*min(events)))
                state = events - {min(events)}, checked
            elif action == 3 and len(history) > 1:
                session.step(back=True)
                state = history[-2]
                del history[-2:]
            else:
                session.check(0, (start, end), action == 4)
                held = {frame for _, a, b in events for frame in range(a, b + 1)}
                state = events, checked | frames if action == 4 else checked - (frames - held)
            history += [state] * (state != history[-1] if history else 1)
        if out.exists():
            assert on_disk(out) == ({"a": history[-1]} if history[-1][1] else {})


def test_an_existing_table_keeps_its_rows_columns_and_meaning(out):
    top = "\ufeffStudy 7\r\nFile;Note;Label;Start (s);End (s);Subject\r\n"
    rows = ['./a.npy;"late;\r\nor not";x;0:01,0;2,00;ann\r\n', "gone.npy;;;;;\r\n"]
    session = opened(out, top + "".join(rows))
    session.mark(0, Event("=y", 50, 60))
    new = "./a.npy;;'=y;5,0;6,0;ann\r\n"
    assert out.read_bytes().decode() == top + "".join(rows) + new
    session.mark(0, Event("x", 10, 25), Event("x", 10, 20))
    assert './a.npy;"late;\r\nor not";x;1,0;2,5;ann\r\n' + rows[1] in out.read_bytes().decode()
    for _ in range(2):
        session.step(back=True)
    assert out.read_bytes().decode() == top + "".join(rows)


@pytest.mark.parametrize(
    "rows", ["a.npy,_ignore,50,59\n", "a.npy,_ignore,50,59\na.npy,_labelled,0,9\n"]
)
def test_unchecking_everything_removes_no_other_row(out, rows):
    opened(out, HEADER + rows).check(0, (0, 199), False)
    assert "a.npy,_ignore,50,59" in out.read_text() and on_disk(out) == {"a": (set(), set())}


def test_a_file_with_no_spans_stays_wholly_checked(out):
    session, everything = opened(out, HEADER + "a.npy,x,5,9"), {*range(200)}
    session.delete(0, Event("x", 5, 9))
    assert on_disk(out) == {"a": (set(), everything)}
    session.check(0, (0, 99), False)
    assert on_disk(out) == {"a": (set(), {*range(100, 200)})}
    session.check(0, (0, 199), False)
    assert on_disk(out) == {}


@pytest.mark.parametrize(
    "text", ["file,label,frame\na.npy,tap,7\n", "label\ttime_s\ntap\t0.7\n", "label,frame\ntap,7"]
)
def test_columns_are_added_only_when_needed(out, text):
    session = opened(out := out.with_stem("a"), text)
    session.mark(0, Event("tap", 9, 9))
    assert out.read_text().splitlines()[0] == text.splitlines()[0]
    session.mark(1, Event("walk", 20, 40, actor="Ann"))
    assert on_disk(out) == {
        "a": ({("tap", 7, 7), ("tap", 9, 9)}, {*range(200)}),
        "b": ({("walk", 20, 40)}, {*range(20, 41)}),
    }


def test_two_sessions_and_an_editor_lose_nothing_of_each_other(out):
    one, other = opened(out), opened(out)
    one.mark(0, Event("x", 0, 9))
    other.mark(1, Event("x", 20, 29))
    out.write_text(out.read_text().replace("x,0,9", "y,0,9"))
    with pytest.raises(InputError, match="changed elsewhere"):
        one.delete(0, Event("x", 0, 9))
    one.mark(0, Event("x", 50, 59))
    assert [events for events, _ in on_disk(out).values()] == [
        {("y", 0, 9), ("x", 50, 59)},
        {("x", 20, 29)},
    ]


def test_neighbours_are_trimmed_and_overlaps_get_a_layer(out):
    session = opened(out, HEADER + "".join(f"b.npy,{'xy'[n % 2]},{n}0,{n}5\n" for n in range(20)))
    session.mark(0, Event("x", 10, 29))
    assert session.mark(0, Event("y", 28, 50)).start_frame == 30
    assert session.mark(0, Event("y", 12, 20)).layer == "y"
    assert on_disk(out)["a"][0] == {("x", 10, 29), ("y", 30, 50), ("y", 12, 20)}


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Event("x", 12, 40, actor="p"), "overlap x"),
        (Event("x", 50, 50, actor="p"), "are intervals"),
        (Event("x", 190, 200, actor="p"), "no span"),
        (Event(" ", 50, 60, actor="p"), "a name"),
        (Event("_Labeled", 50, 60, actor="p"), "a name"),
        (Event("x", 50, 60), "one of p, q"),
    ],
)
def test_what_would_not_train_is_refused(out, event, cause):
    session = opened(out, actors="pq")
    session.mark(0, Event("x", 10, 29, actor="p"))
    before = out.read_text()
    assert f"a.npy,{LABELLED},10,29,p" in before
    with pytest.raises(InputError, match=cause):
        session.mark(0, event)
    assert out.read_text() == before == session.table.sheet.content()


def test_a_change_that_cannot_be_written_is_not_made(out, monkeypatch):
    session = opened(out, HEADER)

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    with pytest.raises(InputError, match="No space"):
        session.mark(0, Event("x", 0, 9))
    assert session.labels == [None, None] and out.read_text() == HEADER
