import html
import json
import os
from dataclasses import replace

import numpy as np
import pympi
import pytest
import webvtt
from hypothesis import example, given
from hypothesis import strategies as st

from tests.io.test_video import encode, pictures
from torchspot.errors import InputError, InputWarning
from torchspot.events import Event
from torchspot.io.labels.reader import read_labels
from torchspot.io.labels.types import LabelledFile
from torchspot.io.labels.writer import event_json, events_table, write_events
from torchspot.io.options import ReadOptions

NTSC = 30000 / 1001
NAMES = ["a.csv", "a.tsv", "a.eaf", "a.txt", "a.json", "a.e2e.json"]
TEXT = st.text("=+@'\",;<>&-\\\t\r\n 1é手", min_size=1).filter(lambda text: text == text.strip())


def record(folder, *names, frames=1000, **timing):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        np.savez(folder / name, frames=np.zeros(frames), **timing or {"fps": 30})
    return folder / names[0]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return record(tmp_path_factory.mktemp("formats").resolve(), "a.npz", fps=NTSC)


@pytest.fixture
def read(tmp_path):
    """Read a text beside two recordings at 30 fps."""
    record(tmp_path, "a.npz", "b c.npz")

    def read(name, text, overlaps=False, **options):
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
        return read_labels(tmp_path / name, overlaps=overlaps, options=ReadOptions(**options))

    return read


def spans(files):
    return [(e.label, e.start_frame, e.end_frame) for file in files for e in file.events]


def through(path, events, name, subject=None, **options):
    write_events([LabelledFile(path, events, subject)], path.with_name(name))
    [file] = read_labels(path.with_name(name), **options)
    assert file.path == path
    return file


@pytest.mark.parametrize("name", NAMES)
@given(st.sets(st.integers(0, 1000), min_size=2, max_size=6).map(sorted))
@example([0, 1, 2, 999, 1000])
@example([0, 1000])
def test_frames_round_trip(clip, name, edges):
    """Events touch each other, so an end that is one frame late would overlap."""
    ends = edges[:-1] if "e2e" in name else [edge - 1 for edge in edges[1:]]
    events = [
        Event("x", start, end, None, None, start / NTSC, end / NTSC)
        for start, end in zip(edges, ends, strict=False)
    ]
    assert through(clip, events, name).events == events


@pytest.mark.parametrize("name", ["a.eaf", "a.txt", "a.e2e.json"])
def test_uneven_times_and_gaps_round_trip(tmp_path, name):
    path = record(tmp_path, "a.npz", frames=6, times=[0, 0.033, 0.1, 0.133, 60, 60.02])
    events = [Event("x", 1, 1), Event("y", 2, 2 if "e2e" in name else 3), Event("z", 5, 5)]
    assert spans([through(path, events, name)]) == spans([LabelledFile(path, events)])


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_with_no_events_stays_listed(clip, name):
    assert through(clip, [], name).events == []


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.eaf", "a.json", "a.e2e.json"])
@given(TEXT)
@example("a\rb")
@example('"data": <b>&amp;]]>')
def test_text_actors_layers_and_confidences_read_back(clip, name, text):
    file = through(clip, [Event(text, 0, 0, 0.25, text, layer=text)], name, text)
    assert file.events == [Event(text, 0, 0, 0.25, text, 0, 0, layer=text)]
    assert file.subject in (text, None)


@pytest.mark.parametrize(("name", "label"), [("a.txt", "a\tb"), ("a.eaf", "a\x01")])
def test_a_refused_text_leaves_the_earlier_file(clip, name, label):
    assert spans([through(clip, [Event('"=<é>,', 0, 0)], name)]) == [('"=<é>,', 0, 0)]
    before = clip.with_name(name).read_bytes()
    with pytest.raises(InputError, match="cannot hold"):
        through(clip, [Event(label, 0, 0)], name)
    assert clip.with_name(name).read_bytes() == before


def test_pympi_opens_what_is_written(clip):
    events = [Event("<a&b>", 0, 29, 0.5, "Anna"), Event("y", 10, 10, actor="Anna")]
    assert len(through(clip, events, "a.eaf", overlaps=True).events) == 2
    document = pympi.Eaf(str(clip.with_name("a.eaf")))
    assert document.get_annotation_data_for_tier("Anna 1") == [(0, 1001, "<a&b>")]
    assert document.get_annotation_data_for_tier("Anna 2") == [(334, 367, "y")]
    assert document.get_annotation_data_for_tier("Anna 1 confidence")[0][2] == "0.5"


@pytest.mark.parametrize("name", ["a.csv", "a.eaf", "a.json"])
def test_overlapping_layers_read_back(clip, name):
    events = [
        Event("walk", 0, 50, layer="legs"),
        Event("step", 9, 9),
        Event("wave", 49, 80, layer="arms"),
        Event("sit", 51, 99, layer="legs"),
    ]
    found = through(clip, events, name).events
    assert [replace(event, start_s=None, end_s=None) for event in found] == events
    assert events_table(found)["layer"].dropna().tolist() == ["legs", "arms", "legs"]
    assert json.loads(event_json("-", events[0]))["layer"] == "legs"
    if name == "a.eaf":
        document = pympi.Eaf(str(clip.with_name(name)))
        tiers = map(document.get_annotation_data_for_tier, document.get_tier_names())
        assert [[one[2] for one in tier] for tier in tiers] == [["walk", "sit"], ["step"], ["wave"]]


@given(TEXT)
@example("a\n\n00:01.000 --> 00:02.000\n<b>")
def test_webvtt_py_opens_what_is_written(clip, text):
    events = [Event("last", 999, 999), Event(text, 0, 29), Event("_ignore", 5, 6)]
    write_events([LabelledFile(clip, events)], clip.with_name("a.vtt"))
    cues = webvtt.read(str(clip.with_name("a.vtt")))
    assert [(cue.start, cue.end, html.unescape(cue.raw_text)) for cue in cues] == [
        ("00:00:00.000", "00:00:01.001", text),
        ("00:00:33.333", "00:00:33.367", "last"),
    ]


def elan(tmp_path, tiers, origin=None):
    document = pympi.Eaf()
    document.add_linked_file("file:///C:/old/b c.wav", mimetype="audio/x-wav")
    document.add_linked_file("file:///C:/old/b%20c.npz", mimetype="video/mp4", time_origin=origin)
    for name, (person, *annotations) in tiers.items():
        document.add_tier(name, part=person)
        for annotation in annotations:
            document.add_annotation(name, *annotation)
    document.add_linguistic_type("note", "Symbolic_Association", timealignable=False)
    document.add_tier("notes", "note", parent=name)
    document.add_ref_annotation("notes", name, annotation[0], "noted")
    document.to_file(str(tmp_path / "made.xml"))
    return (tmp_path / "made.xml").read_text("utf-8")


def test_elan_applies_the_origin_of_the_moved_video(read, tmp_path):
    text = elan(tmp_path, {"hand": ("Anna", (0, 1000, "wave "))}, origin=1000)
    [file] = read("x.eaf", text)
    assert (file.path.name, file.subject, spans([file])) == ("b c.npz", "Anna", [("wave", 30, 59)])
    assert spans(read("x.eaf", text, tiers="notes")) == [("noted", 30, 59)]
    with pytest.raises(InputError, match=r"no tier 'x'.*hand"):
        read("x.eaf", text, tiers="x")


def test_elan_tiers(read, tmp_path):
    tiers = {"wave": ("Anna", (0, 1000, "")), "other": ("Ben", (500, 900, ""))}
    [file] = read("x.eaf", elan(tmp_path, tiers))
    assert [(e.label, e.actor) for e in file.events] == [("wave", "Anna"), ("noted", "Ben")]
    tiers = {name: (None, tier[1]) for name, tier in tiers.items()}
    [file] = read("x.eaf", elan(tmp_path, tiers))
    assert [(e.label, e.layer) for e in file.events] == [("wave", None), ("noted", None)]
    with pytest.raises(InputError, match=r"tier 'other'.* overlaps tier 'wave'.*--tiers"):
        read("x.eaf", elan(tmp_path, tiers | {"other": (None, (950, 2000, ""))}))


BORIS = (
    "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Start (s),Stop (s)"
)


def test_boris_with_offsets_chained_videos_and_subjects(read):
    chain = r"one,player #1:C:\old\a.npz;C:\old\b c.npz|player #2:z.mp4,100,33.333;33.333|9"
    rows = ["Anna,walk,101,102", "Ben,peck,101.5,101.5", "Anna,walk,134.333,135.333"]
    first, second = read("x.csv", "\n".join([BORIS, *(f"{chain},{row}" for row in rows)]))
    assert spans([first, second]) == [("walk", 30, 59), ("peck", 45, 45), ("walk", 30, 59)]
    assert [event.actor for event in first.events + second.events] == ["Anna", "Ben", None]
    assert (second.path.name, second.subject) == ("b c.npz", "Anna")
    [live] = read("x.tsv", f"{BORIS}\na,NA,0,NA,No focal subject,x,0,1".replace(",", "\t"))
    assert (live.path.name, live.subject) == ("a.npz", None)


def test_a_boris_behaviour_runs_on_through_chained_videos(read, tmp_path):
    record(tmp_path, "c.npz")
    chain = "one,player #1:a.npz;b c.npz;c.npz,0,33.333;33.333;33.333,"
    rows = ["long,30,70", "edge,33.333,34.333", "spill,1,33.34", "peck,66.666,66.666"]
    files = read("x.csv", "\n".join([BORIS, *(f"{chain},{row}" for row in rows)]), overlaps=True)
    assert [spans([file]) for file in files] == [
        [("spill", 30, 999), ("long", 900, 999)],
        [("edge", 0, 29), ("long", 0, 999)],
        [("peck", 0, 0), ("long", 0, 99)],
    ]


OLD_BORIS = "Observation id,Media file,Total length,FPS,Subject,Behavior,Start (s),Stop (s)"


@pytest.mark.parametrize("coded", ["123", "12", "2", "23", "13"])
def test_an_older_boris_export_counts_through_videos_even_those_with_no_row(read, tmp_path, coded):
    for name, frames in {"v0": 50, "v1": 4499, "v2": 2000, "v3": 100, "v4": 50}.items():
        record(tmp_path, f"{name}.npz", frames=frames, fps=25)
    starts = {"1": (10, 250), "2": (227.765, 1195), "3": (260.96, 25)}
    rows = [f"o,D:/v{n}.npz,263.96,25,,x,{starts[n][0]},{starts[n][0] + 1}" for n in coded]
    files = read("x.csv", "\n".join([OLD_BORIS, *rows, "other,v4.npz,2,25,,x,1,1"]))
    found = {file.path.stem: file.events[0].start_frame for file in files}
    assert found == {f"v{n}": starts[n][1] for n in coded} | {"v4": 25}


def test_an_older_boris_export_needs_the_videos_before(read):
    with pytest.raises(InputError, match=r"row 2: .* not all at hand"):
        read("x.csv", f"{OLD_BORIS}\no,b c.npz,133.3,30,,x,110,111")


def test_boris_chains_videos_by_their_sound_where_that_lasts_longer(read, tmp_path):
    for name in "pq":
        encode(tmp_path / f"{name}.mp4", pictures(25), sound_s=2)
    files = read("x.csv", f"{OLD_BORIS}\no,p.mp4,4,25,,x,0.6,2.2\no,q.mp4,4,25,,y,2.4,2.6")
    assert spans(files) == [("x", 15, 24), ("x", 0, 4), ("y", 10, 14)]


def test_boris_with_a_no_break_space(read):
    [file] = read("x.csv", f"{BORIS}\none,player\xa0#1:a.npz,0,33,Anna,x,0,1")
    assert file.path.name == "a.npz"


def test_audacity_with_frequencies_and_decimal_commas(read):
    text = "\ufeff0,5\t1,0\twave one\r\n\\\t100.0\t200.0\r\n\r\n2\t2\tNA\r\n"
    assert spans(read("a.txt", text)) == [("wave one", 15, 29), ("NA", 60, 60)]


def task(*ranges, video="/data/upload/1/0a1b2c3d-b%20c.npz", **annotation):
    value = {"ranges": [{"start": a, "end": b} for a, b in ranges], "timelinelabels": ["x"]}
    result = {"result": [{"type": "timelinelabels", "value": value}]}
    return {"data": {"video": video}, "annotations": [result | annotation], "predictions": [result]}


def test_label_studio_at_24_fps_on_a_30_fps_video(read):
    tasks = [task((25, 48), (73, 73), (790, 801)), task((1, 2), video="a.npz", was_cancelled=True)]
    [file] = read("x.json", tasks, label_fps=24)
    assert file.path.name == "b c.npz"
    assert spans([file]) == [("x", 30, 59), ("x", 90, 90), ("x", 986, 999)]
    with pytest.raises(InputError, match=r"--label-fps.* 24"):
        read("x.json", tasks)


@pytest.mark.parametrize(
    ("name", "stored"),
    [("my clip (1).npz", "my_clip_1.npz"), ("手's, é.npz", "%E6%89%8Bs_%C3%A9.npz")],
)
def test_a_label_studio_upload_is_found_under_its_own_name(read, tmp_path, name, stored):
    path = record(tmp_path, f"far/{name}")
    tasks = [task((1, 2), video=f"/data/upload/7/0a1b2c3d-{stored}")]
    assert read("x.json", tasks, label_fps=30, recording=path.parent)[0].path == path
    record(tmp_path, name)
    assert read("x.json", tasks, label_fps=30)[0].path.name == name
    record(tmp_path, name.replace(" ", "_"))
    with pytest.raises(InputError, match="may be about"):
        read("x.json", tasks, label_fps=30)


@pytest.fixture
def late(tmp_path):
    """A video at 25 fps whose picture starts 0.2 s after its sound."""
    return encode(tmp_path / "late.mp4", pictures(50), [*range(200, 2200, 40)], sound_s=2.2)


def test_tools_count_on_the_players_clock(read, late):
    tasks = [task((1, 10), (31, 40), video="/data/upload/1/late.mp4")]
    assert spans(read("x.json", tasks, label_fps=25)) == [("x", 0, 4), ("x", 25, 34)]
    assert spans(read("x.json", tasks, label_fps=25, clock="start"))[1] == ("x", 30, 39)
    assert spans(read("late.txt", "1.2\t1.6\tx")) == [("x", 25, 34)]
    assert spans(read("x.csv", f"{BORIS}\no,late.mp4,0,2.2,,x,1.2,1.6")) == [("x", 25, 34)]
    videos = [{"video": "late", "fps": 5, "events": [{"frame": 5, "label": "x"}]}]
    assert spans(read("x.json", videos)) == [("x", 25, 25)]  # It counts extracted images.


@pytest.mark.parametrize("name", ["late.eaf", "late.txt", "late.json"])
def test_a_late_picture_round_trips_on_the_players_clock(late, name):
    events = [Event("x", 0, 9), Event("y", 49, 49)]
    assert spans([through(late, events, name)]) == [("x", 0, 9), ("y", 49, 49)]
    if name == "late.eaf":
        tier = pympi.Eaf(str(late.with_name(name))).get_annotation_data_for_tier("events 1")
        assert tier[0] == (200, 600, "x")


def test_a_span_that_was_never_named_is_ignored_and_named(read, tmp_path):
    eaf = elan(tmp_path, {"hand": ("Anna", (0, 1000, " "), (2000, 3000, "x"))})
    for name, text in (("x.eaf", eaf), ("a.txt", "0\t1\t\n2\t3\tx")):
        with pytest.warns(InputWarning, match=rf"{name}, .*span at 0 s has no label"):
            assert spans(read(name, text)) == [("_ignore", 0, 29), ("x", 60, 89)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fps", [-1, 0, None])
def test_e2e_spot_with_an_unknown_rate(read, fps):
    video = {"video": "a", "fps": fps, "num_frames": 1000, "events": [{"frame": 7, "label": "x"}]}
    assert spans(read("x.json", [video])) == [("x", 7, 7)]
    with pytest.warns(InputWarning, match="counts 500 frames at an unknown rate"):
        read("x.json", [video | {"num_frames": 500}])


def test_e2e_spot_frames_extracted_at_another_rate(read):
    videos = [{"video": "a", "fps": 10, "num_frames": 333, "events": [{"frame": 7, "label": 1}]}]
    assert spans(read("x.json", videos)) == [("1", 21, 21)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.eaf", '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>&d;</a>', "DOCTYPE"),
        ("a.eaf", "<ANNOTATION_DOCUMENT><HEADER", "cannot be read"),
        ("a.eaf", "<html/>", "no ELAN document"),
        ("a.txt", "0\t1\tx\n1 2 y", "row 2: is no Audacity label"),
        ("a.txt", "0\t1\tx\n2\t1.5\ty", "row 2: ends before it starts"),
        ("a.txt", "0\t1\tx\n2\t99\ty", "row 2: 99 s is past the end"),
        ("a.txt", "0;1;x", "row 1: is no Audacity label"),
        ("a.txt", "0\t1\n", "row 1: has a time but no label"),
        ("gone.txt", "0\t1\tx", "--recording"),
        ("gone.csv", "label,frame\nx,1", "no column 'file'"),
        ("a.vtt", "WEBVTT\n", "only written"),
        ("x.csv", "Observation id,Behavior,Time\na,x,1", "aggregated events"),
        ("x.csv", f"{BORIS}\none,a.npz\0,0,33,Anna,x,0,1", "row 2: holds zero bytes"),
        ("a.txt", "0\t1\tx\0", "row 1: is no Audacity label"),
        ("x.json", "[" * 10_000, "no whole JSON"),
        ("x.json", [1], "task 1: is no JSON object"),
        ("x.json", [{"video": "a.npz", "videoLabels": []}], "JSON-MIN"),
        ("x.json", [task((1, None))], "range 1: has no end"),
        ("x.json", [task((0, 5))], "'start' is 0"),
        ("x.json", [task() | {"annotations": [{}, {}]}], "2 annotations"),
        ("x.json", [{"video": "a", "events": [{"frame": "1"}]}], "event 1: 'frame' cannot be"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_are_named(read, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, text, label_fps=30)


@pytest.mark.parametrize(("name", "size"), [("a.eaf", 1 << 27), ("a.csv", 1 << 30)])
def test_size_limits(tmp_path, name, size):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, size + 1)
    with pytest.raises(InputError, match=f"limit of {size >> 20} MiB"):
        read_labels(tmp_path / name)


def test_the_recording_option(read, tmp_path):
    far = record(tmp_path, "far/away.npz", "far/other.npz")
    assert read("x.txt", "0\t1\tx", recording=far)[0].path == far
    assert read("away.txt", "0\t1\tx", recording=far.parent)[0].path == far
    assert read("a.csv", "label,frame\nx,1")[0].path.name == "a.npz"
    with pytest.raises(InputError, match="several recordings"):
        read("x.csv", "file,label,frame\np,x,1\nq,x,1", recording=far)


@pytest.mark.parametrize("format", ["elan", "audacity"])
def test_folders_for_formats_of_one_recording(tmp_path, format):
    record(tmp_path, "a.npz", "b.npz")
    files = [LabelledFile(tmp_path / f"{x}.npz", [Event(x, 0, 0, None, None, 0, 0)]) for x in "ab"]
    with pytest.raises(InputError, match="Give a folder"):
        write_events(files, tmp_path / "both.eaf", format=format)
    write_events(files, tmp_path / "out", format=format)
    (tmp_path / "out/README.txt").write_text("Notes")
    assert read_labels(tmp_path / "out", options=ReadOptions(recording=tmp_path)) == files


def test_recordings_of_one_stem_get_a_file_each_or_none(tmp_path):
    record(tmp_path, "p/a.npz", "q/a.npz")
    files = [LabelledFile(tmp_path / x / "a.npz", [Event("x", 0, 0)]) for x in "pq"]
    with pytest.raises(InputError, match="cannot hold"):
        write_events(
            [files[0], replace(files[1], events=[Event("\0", 0, 0)])], tmp_path, format="elan"
        )
    assert not list(tmp_path.glob("*.eaf"))
    write_events(files, tmp_path, format="elan")
    assert [file.path for file in read_labels(tmp_path)] == [file.path for file in files]


def test_no_recording_is_overwritten(tmp_path):
    (tmp_path / "a.txt").write_text("1\n2\n")
    with pytest.raises(InputError, match="also an input"):
        write_events([LabelledFile(tmp_path / "a.txt", [])], tmp_path, format="audacity")


def test_events_as_a_pandas_table(clip):
    table = events_table([LabelledFile(clip, [Event("NA", 1, 2, actor="1")])])
    assert table.dropna(axis=1).to_dict("records") == [
        {"file": str(clip), "label": "NA", "start_frame": 1, "end_frame": 2, "actor": "1"}
    ]
    assert events_table([]).shape == (0, 6)
