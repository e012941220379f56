import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import torchspot


def test_events_go_to_standard_output_alone(cli, signals):
    result = cli("spot", signals / "model.safetensors", signals / "ann.csv")
    table = pd.read_csv(io.StringIO(result.out))
    assert np.allclose(table.end_frame, 69 + 80 * np.arange(6), atol=6)
    assert result.status == 0 and result.err.startswith("Found 6 events.")


def test_a_label_table_stands_for_its_recordings(cli, signals, tmp_path):
    labels, events = signals / "labels.csv", tmp_path / "events.csv"
    assert cli("spot", signals / "model.safetensors", labels, "--out", events)[:2] == (0, "")
    assert json.loads(cli("score", labels, events, "--json").out)["total"]["matched"] == 18


def test_bad_files_cost_none_of_the_other_results(cli, videos, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    inputs = tmp_path / "text.mp4", videos / "cut.mp4", tmp_path / "absent.mp4", videos / "clip.mp4"
    result = cli("spot", videos / "model.safetensors", *inputs, "--out", tmp_path / "events.csv")
    assert result.status == 2 and all(path.name in result.err for path in inputs[:3])
    found = {f.path.name: len(f.events) for f in read(tmp_path / "events.csv")}
    assert found.keys() == {"cut.mp4", "clip.mp4"} and 0 < found["cut.mp4"] < found["clip.mp4"] == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("ann.csv --threshold 2", "threshold"),
        ("ann.csv --max-delay 0", "delay"),
        ("ann.csv --columns ax", "ay"),
        ("ann.csv -", "only input"),
        ("ann.csv --out ann.csv", "also an input"),
        ("ann.csv --out model.safetensors --format csv", "also an input"),
        ("ann.csv --overlay seen.mp4", "no images"),
        ("ann.csv --overlay seen.gif", ".mp4"),
        ("ann.csv other.csv --overlay seen.mp4", "one recorded video"),
    ],
)
def test_a_mistake_changes_no_file(cli, signals, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("ann.csv", "model.safetensors"):
        shutil.copy(signals / name, tmp_path)
    (tmp_path / "events.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("spot", "model.safetensors", "--out", "events.csv", *arguments.split())
    assert result.refused(cause)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_overlay_shows_sight_and_events_at_their_times(cli, videos, tmp_path):
    model, cut, out = videos / "model.safetensors", videos / "cut.mp4", tmp_path / "seen.mp4"
    assert cli("spot", model, cut, "--overlay", cut).refused("also an input")
    result = cli("spot", model, cut, "--overlay", out)
    assert result.status == 2 and "cut off" in result.err
    overlay = torchspot.open_recording(out)
    assert np.allclose(overlay.times[:150], np.arange(150) / 20)
    frames = overlay.frames()
    rest, moving = (next(f for f in frames if f.number == n).values.astype(int) for n in (10, 28))
    for image, shown in ((rest, False), (moving, True)):
        red, green, blue = image[:, :640].T
        assert (red[1, 200] > blue[1, 200] + 100) == shown  # The event's border.
        assert ((green > red + 30).mean() > 0.01) == shown


def read(path):
    return torchspot.read_labels(path, check_recordings=False)


def test_labels_of_any_kind_stand_for_their_recordings(cli, signals, tmp_path):
    model, review, clips = signals / "model.safetensors", tmp_path / "review", tmp_path / "clips"
    cli("convert", signals / "labels.csv", review, "--format", "elan")
    (clips / "push").mkdir(parents=True)
    shutil.copy(signals / "ann.csv", clips / "push")
    for labels, count in ((review, 18), (review / "bob.eaf", 6), (clips, 6)):
        assert cli("spot", model, labels).err.startswith(f"Found {count} events.")
    assert cli("spot", model, review, "--out", review, "--format", "elan").refused("also an input")
    assert cli("report", model, review, "--out", review / "cy.eaf").refused("also an input")

    shutil.copy(signals / "faint.csv", review)  # Reading the labels would pass over this one.
    assert cli("spot", model, review).refused("one by one")


def test_a_table_with_no_rows_is_refused(cli, signals, tmp_path):
    table, out = tmp_path / "labels.csv", tmp_path / "out"
    table.write_text("file,label,start_frame,end_frame\n")
    for command in ("spot", "report"):
        assert cli(command, signals / "model.safetensors", table, "--out", out).refused("Add a row")
    assert cli("train", table, "--out", out).refused("Add a row")
