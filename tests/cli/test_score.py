import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from torchspot.cli.score import score
from torchspot.errors import InputError

HEADER = "file,label,start_frame,end_frame"
TRUTH = f"{HEADER}\na.npy,wave,10,29\na.npy,[/b],50,69\n"
FOUND = f"{HEADER}\n../a.npy,wave,12,34\n../a.npy,wave,30,39\n"


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(score)
    paths = tmp_path / "truth.csv", tmp_path / "out/events.csv"
    paths[1].parent.mkdir()

    def run(options="", truth=TRUTH, found=FOUND):
        paths[0].write_text(truth)
        paths[1].write_text(found)
        return CliRunner().invoke(app, [*map(str, paths), *options.split()], catch_exceptions=False)

    return run


def test_all_figures_with_a_recording(run, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((360, 2)))
    result = run("--fps 10 --json")
    figures = json.loads(result.stdout)
    assert (figures["total"]["f1"], figures["classes"]["[/b]"]["missed"]) == (0.5, 1)
    assert figures["false_per_hour"] == pytest.approx(100)
    assert figures["end_delay"]["mean_s"] == pytest.approx(0.5)
    assert figures["map_tolerance_s"] == {"0.1": 0, "0.2": 0, "0.5": 0.25, "1.0": 0.25}
    assert not result.stderr
    assert "100.0 (in 0.01 h)" in run("--fps 10").stdout
    with pytest.raises(InputError, match="past the end"):
        run(truth=TRUTH + "a.npy,wave,350,360\n")


def test_without_recordings_or_rate(run):
    result = run()
    assert "[/b]" in result.stdout and "mAP at IoU" in result.stdout
    assert "per hour" not in result.stdout and "delay" not in result.stdout
    assert "--fps" in result.stderr and "_labelled" in result.stderr


def test_the_rate_comes_from_the_events_and_the_length_from_markers(run):
    truth = f"{HEADER}\na.npy,hit,1,1\na.npy,_labelled,0,539\nb.npy,_labelled,0,539\n"
    found = "file,label,frame,time_s\n../a.npy,hit,7,0.233333\n../a.npy,hit,20,0.666667\n"
    figures = json.loads(run("--json", truth, found).stdout)
    assert (figures["tolerance_s"], figures["total"]["recall"]) == (0.2, 1)
    assert figures["false_per_hour"] == pytest.approx(100)


def test_files_that_one_table_lacks(run):
    result = run("--json", TRUTH + "b.npy,wave,0,9\n", FOUND + "../c.npy,wave,0,9\n")
    total = json.loads(result.stdout)["total"]
    assert (total["missed"], total["found"]) == (2, 2)
    assert "b.npy. The true events there count as missed" in result.stderr
    assert "c.npy. The events found there are left out" in result.stderr
    with pytest.raises(InputError, match=r"no file in common.*relative"):
        run(found=TRUTH)


def test_published_protocols(run):
    options = "--protocol morguet-lang --json --fps 10"
    paper = json.loads(run(f"{options} --tau-se 3").stdout)
    assert (paper["total_delay_frames"], paper["causal_delay_frames"]) == (8, 9)
    assert json.loads(run(f"{options} --tolerance 0.4").stdout)["recognised"] == 0
    contest = run("--protocol shrec21", found=FOUND + "../a.npy,point,0,5\n")
    assert "detection rate 0.5000" in " ".join(contest.stdout.split())
    assert "no point" in contest.stderr


@pytest.mark.parametrize(
    "options",
    ["--iou 0", "--fps nan", "--tolerance -1", "--tolerance 1", "--tolerance 1 --protocol shrec21"],
)
def test_unusable_options(run, options):
    with pytest.raises(InputError, match=options.split()[0][2:]):
        run(options)


def test_labels_in_another_case_are_pointed_out(cli, signals, tmp_path):
    events = tmp_path / "events.csv"
    events.write_text(f"{HEADER}\n{signals / 'ann.csv'},Push,40,69\n")
    assert "'Push' and 'push'" in cli("score", signals / "labels.csv", events).err


def test_events_spotted_in_a_videos_tracks_are_that_videos(cli, tmp_path):
    (tmp_path / "tracks.csv").write_text("frame,actor,x,y\n" + "0,1,0,0\n9,1,0,0\n")
    (tmp_path / "truth.csv").write_text("file,tracks,label,frame\nmatch.mp4,tracks.csv,hit,5\n")
    (tmp_path / "found.csv").write_text("file,label,frame\ntracks.csv,hit,5\n")
    result = cli("score", tmp_path / "truth.csv", tmp_path / "found.csv", "--fps", 25, "--json")
    assert json.loads(result.out)["total"]["f1"] == 1
