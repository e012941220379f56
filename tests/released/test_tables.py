"""Label, event and track tables that version 0.1.0 wrote open, and mean the same."""

import csv
import json
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import torchspot
from tests.released import stored

LABELS, TRACKS = stored.expected("labels"), stored.expected("tracks")


@pytest.mark.parametrize("name", LABELS)
def test_labels_and_events_mean_the_same(name):
    found = stored.meaning_of_labels(name)
    for file, expected in zip(found, LABELS[name], strict=True):
        assert file | {"events": None} == expected | {"events": None}
        assert file["events"] == [pytest.approx(row) for row in expected["events"]]


@pytest.mark.parametrize("name", TRACKS)
def test_tracks_mean_the_same(name):
    found = stored.meaning_of_tracks(name)
    for key in ("actors", "channels"):
        assert found[key] == TRACKS[name][key]
    for key in ("times", "frames"):
        assert_allclose(found[key], TRACKS[name][key], rtol=0, atol=2e-4)


def test_stored_tracks_give_the_stored_hits(tmp_path):
    (file,) = torchspot.read_labels(stored.TABLES / "hits.csv")
    footage = torchspot.Footage(*map(torchspot.open_recording, (file.path, file.tracks)))
    found = stored.load("pers_video_metres", tmp_path).spot(footage, threshold=0)
    assert sorted(row[:5] for row in stored.rows(found)) == sorted(
        row[:5] for row in stored.rows(file.events)
    )


def test_programs_that_read_the_output_find_the_same_fields(tmp_path):
    model, out = stored.unpack("signal_gaussian.safetensors", tmp_path), tmp_path / "events.csv"
    with (stored.TABLES / "imu.csv").open() as rows:
        command = sys.executable, "-m", "torchspot", "spot", model, "-", "--out", out
        lines = subprocess.check_output(command, stdin=rows, text=True).splitlines()
    released = (stored.TABLES / "events.jsonl").read_text().splitlines()
    for line, old in zip(map(json.loads, lines), map(json.loads, released), strict=True):
        assert {key: line[key] for key in old} == pytest.approx(old, abs=2e-3)
    with out.open() as new, (stored.TABLES / "events.csv").open() as old:
        assert next(csv.reader(new)) == next(csv.reader(old))
