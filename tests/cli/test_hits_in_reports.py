"""Evaluation, reports and overlays serve hit detectors as they do gesture spotters."""

import json
import re

import numpy as np
import pytest

import torchspot
from torchspot.evaluation.excerpts import excerpt
from torchspot.hits.detector import HitDetector
from torchspot.pipeline.inspection import inspect
from torchspot.report.contact_sheet import contact_sheet_figure
from torchspot.report.overlay import watch_with_overlay, write_overlay
from torchspot.report.sights import sights
from torchspot.synthetic.match import SquashMatch
from torchspot.tracking.footage import Footage


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Two players, who each dart aside at their own hits."""
    folder, rng = tmp_path_factory.mktemp("hits"), np.random.default_rng(0)
    tracks, labels = "frame,actor,x,y\n", "file,label,frame,actor\n"
    for actor, first in (("ann", 50), ("bob", 90)):
        hits, (x, y) = np.arange(first, 1550, 80), rng.normal(first / 20, 0.01, (2, 1600))
        x += (1 - abs(np.arange(1600)[:, None] - hits) / 15).clip(0).sum(1)
        tracks += "".join(f"{n},{actor},{x[n]},{y[n]}\n" for n in range(1600))
        labels += "".join(f"tracks.csv,hit,{frame},{actor}\n" for frame in hits)
    (folder / "tracks.csv").write_text(tracks)
    (folder / "labels.csv").write_text(labels)
    (folder / "quick.toml").write_text('preset = "pers"\ncoarse = {smoothing = 5, delay = 0}')
    return folder


def test_evaluate_and_report_match_instants_by_time_and_actor(cli, tables, tmp_path):
    labels, model, options = tables / "labels.csv", tmp_path / "model", ("--fps", 25)
    quick = "--config", tables / "quick.toml", *options
    pooled = json.loads(cli("evaluate", labels, "--folds", 2, "--json", *quick).out)["pooled"]
    assert pooled["tolerance_s"] == 0.2 and pooled["total"]["f1"] > 0.6

    cli("train", labels, "--out", model, *quick)
    cli("spot", model, labels, "--out", tmp_path / "events.csv", *options)
    score = json.loads(cli("score", labels, tmp_path / "events.csv", "--json", *options).out)
    assert cli("report", model, labels, "--out", tmp_path / "a.html", *options).status == 0
    page = (tmp_path / "a.html").read_text()
    report = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert report["levels"][report["start"]]["score"]["total"] == score["total"]
    assert len({row["actor"] for row in report["recordings"][0]["curves"]}) == 2


def test_an_assumed_rate_and_renamed_actors_are_pointed_out(cli, tables, tmp_path):
    labels, model, events = tables / "labels.csv", tmp_path / "model", tmp_path / "events.csv"
    cli("train", labels, "--out", model, "--config", tables / "quick.toml", "--fps", 25)
    for command, out in (("report", tmp_path / "a.html"), ("spot", events)):
        assert cli(command, model, labels, "--out", out).refused("the model was trained at 25")
    assert "Warning" not in cli("spot", model, labels, "--out", events, "--fps", 25).err
    assert "must agree" not in cli("score", labels, events).err
    events.write_text(events.read_text().replace(",ann,", ",1,").replace(",bob,", ",2,"))
    assert "names ann, bob, but" in cli("score", labels, events).err


def test_given_and_tracked_players_are_drawn_where_they_are(tmp_path):
    match = SquashMatch(260, seed=1)
    pixels = torchspot.ArrayRecording(match.tracks.frames[..., 2:], actors=match.tracks.actors)
    footage = Footage(match, pixels)
    model = HitDetector(training_steps=1, warmup_s=3).fit([footage], [match.events])
    for video, reach in ((excerpt(footage, 10, 100), 0.01), (excerpt(match, 10, 100), 15)):
        seen = list(sights(model, video))
        points = np.array([*seen[-1].points.values()]) * (384, 288) - 0.5
        distances = np.linalg.norm(points[:, None] - pixels.frames[99].numpy(), axis=-1)
        assert len(seen) == 90 and distances.min(0).max() < reach
    short, paths = excerpt(footage, 0, 20), (tmp_path / "after.mp4", tmp_path / "during.mp4")
    write_overlay(paths[0], model, inspect(model, short, thresholds=[]))
    assert list(watch_with_overlay(paths[1], model, short, threshold=0.5)) == model.spot(
        short, threshold=0.5
    )
    x, y = (pixels.frames[19, 0] * 640 / 384).int().tolist()
    for path in paths:
        images = [frame.values for frame in torchspot.open_recording(path).frames()]
        red, green, _ = images[19][y, x : x + 40].astype(int).T
        assert len(images) == 20 and (green > red + 120).any()  # The ring.
    assert len(contact_sheet_figure(model, [footage], [match.events[:1]]).axes) == 1
