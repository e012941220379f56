import csv
import io
from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose
from PIL import Image

import torchspot
from tests.cli.conftest import MARKUP
from torchspot import Event, InputWarning, LabelledFile
from torchspot.report.totals import FIGURES
from torchspot.report.totals_figure import summary_figure


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    """`a.npz` lasts a minute at 10 fps, and `b.npz` half a minute at 20."""
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", frames=np.zeros((600, 2)), fps=10)
    np.savez("b.npz", frames=np.zeros((600, 2)), fps=20)


def table(rows, more=""):
    Path("events.csv").write_text(f"file,label,start_frame,end_frame{more}\n{rows}", "utf-8")
    return "events.csv"


def figures(result):
    return result[list(FIGURES)].to_numpy(float)


def test_every_recording_has_every_label_and_its_own_length():
    result = torchspot.summary(table("a.npz,wave,50,59\na.npz,wave,10,29\na.npz,sit,0,299\nb.npz"))
    assert list(result.columns) == ["file", "label", *FIGURES]
    assert result["label"].tolist() == ["sit", "wave", "sit", "wave"]
    nothing = [0, 0, nan, 0, 0, nan, 30]
    expected = [[1, 30, 30, 1, 0.5, 0, 60], [2, 3, 1.5, 2, 0.05, 1, 60], nothing, nothing]
    assert_allclose(figures(result), expected)


def test_a_repeated_row_and_shared_time_count_once():
    rows = "a.npz,sit,100,399\na.npz,sit,0,299\na.npz,sit,100,399\na.npz,sit,110,139"
    with pytest.warns(InputWarning, match="a.npz has 'sit' at frame 100 twice"):
        result = torchspot.summary(table(rows))
    assert_allclose(figures(result), [[3, 40, 21, 3, 2 / 3, 0, 60]])


def test_only_the_time_that_counts_for_an_actor_is_observed():
    rows = "_labelled,0,299,Ann", "_labelled,0,599,Bo", "_ignore,0,99,", "wave,200,209,Ann"
    rows += "wave,400,409,Ann", "wave,20,29,Bo"
    result = torchspot.summary(table("".join(f"a.npz,{row}\n" for row in rows), ",actor"))
    assert result["actor"].tolist() == ["Ann", "Bo"]
    assert_allclose(figures(result), [[1, 1, 1, 3, 0.05, 20, 20], [0, 0, nan, 0, 0, nan, 50]])


def test_an_actor_who_does_nothing_has_zeros(tmp_path):
    rows = "".join(f"{frame},{actor},1,2\n" for frame in range(20) for actor in ("Ann", "Bo"))
    (tmp_path / "tracks.csv").write_text(f"frame,actor,x,y\n{rows}")
    result = torchspot.summary(table("tracks.csv,hit,5,5,Bo", ",actor"), fps=10)
    assert result[["actor", "count", "per_minute"]].values.tolist() == [
        ["Ann", 0, 0],
        ["Bo", 1, 30],
    ]


def test_durations_follow_uneven_times_and_end_before_a_gap(tmp_path):
    np.savez("c.npz", frames=np.zeros((6, 2)), times=[0, 1, 3, 4, 50, 51])
    result = torchspot.summary([LabelledFile(tmp_path / "c.npz", [Event("wave", 1, 3)])])
    assert result[["total_s", "first_s", "observed_s"]].values.tolist() == [[4, 1, 52]]


def test_an_absent_recording_keeps_its_counts_and_is_named():
    events = table("gone.mp4,wave,10,29,1,2.9\nlost.mp4", ",start_s,end_s")
    with pytest.warns(InputWarning, match=r"gone\.mp4 and 1 more is unknown"):
        result = torchspot.summary(events)
    assert_allclose(figures(result), [[1, 2, 2, nan, nan, 1, nan], [0, 0, nan, 0, 0, nan, nan]])
    assert summary_figure(result).axes[0].get_title("left") == "Events"


def test_the_command_writes_text_as_text_and_a_picture(cli, tmp_path):
    events = table(f"a.npz,{MARKUP},0,9,arms\na.npz,'=1+1,0,9,legs\nb.npz", ",layer")
    assert cli("summary", events, "--out", "out/summary.csv").status == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out/summary.csv").read_text("utf-8"))))
    names = [(row["file"], row["label"], row["layer"], row["count"]) for row in rows]
    assert names[:2] == [("../a.npz", MARKUP, "arms", "1"), ("../a.npz", "'=1+1", "legs", "1")]
    assert Image.open("out/summary.png").width > 600
    assert cli("summary", events).out.splitlines()[-1] == "b.npz,'=1+1,legs,0,0.0,,0.0,0.0,,30.0"
    for out, cause in ((events, "also an input"), ("a.xlsx", "End it in .csv")):
        assert cli("summary", events, "--out", out).refused(cause)


def test_the_picture_puts_each_figure_in_its_cell():
    result = torchspot.summary(table("a.npz,wave,0,59\nb.npz,sit,0,299"))
    rates, shares = summary_figure(result).axes
    assert [tick.get_text() for tick in rates.get_yticklabels()] == ["a.npz", "b.npz"]
    assert [tick.get_text() for tick in rates.get_xticklabels()] == ["sit", "wave"]
    assert_allclose(rates.images[0].get_array(), [[0, 1], [2, 0]])
    assert_allclose(shares.images[0].get_array(), [[0, 10], [50, 0]])


def test_a_table_with_no_event_at_all_lists_its_recordings(cli):
    result = cli("summary", table("a.npz\nb.npz"), "--picture", "none.svg")
    assert result.out.splitlines()[1:] == [
        "a.npz,,0,0.0,,0.0,0.0,,60.0",
        "b.npz,,0,0.0,,0.0,0.0,,30.0",
    ]
