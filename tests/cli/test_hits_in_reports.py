"""Evaluation, reports and overlays serve hit detectors as they do gesture spotters."""

import json
import re

import numpy as np
import pytest

import torchspot
from torchspot.detection.inspection import inspect
from torchspot.evaluation.excerpts import excerpt
from torchspot.hits.detector import HitDetector
from torchspot.hits.footage import Footage
from torchspot.report.contact_sheet import contact_sheet_figure
from torchspot.report.overlay import overlay_frames
from torchspot.report.sights import sights
from torchspot.synthetic.match import SquashMatch


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, match = tmp_path_factory.mktemp("hits"), SquashMatch(1200, seed=1)
    rows = (
        f"{frame},{actor},{x},{y}\n"
        for frame, points in enumerate(match.tracks.frames.tolist())
        for actor, (x, y, _, _) in zip(match.tracks.actors, points, strict=True)
    )
    (folder / "tracks.csv").write_text("frame,actor,x,y\n" + "".join(rows))
    hits = "".join(f"tracks.csv,hit,{hit.start_frame},{hit.actor}\n" for hit in match.events)
    (folder / "labels.csv").write_text("file,label,frame,actor\n" + hits)
    (folder / "quick.toml").write_text("training_steps = 10")
    return folder


def test_evaluate_and_report_match_instants_by_time_and_actor(cli, tables, tmp_path):
    labels, model, options = tables / "labels.csv", tmp_path / "model", ("--fps", 25)
    quick = "--config", tables / "quick.toml", *options
    pooled = json.loads(cli("evaluate", labels, "--folds", 2, "--json", *quick).out)["pooled"]
    assert pooled["tolerance_s"] == 0.2 and pooled["total"]["matched"] > 0

    cli("train", labels, "--out", model, *quick)
    cli("spot", model, labels, "--out", tmp_path / "events.csv", *options)
    score = json.loads(cli("score", labels, tmp_path / "events.csv", "--json", *options).out)
    assert cli("report", model, labels, "--out", tmp_path / "a.html", *options).status == 0
    page = (tmp_path / "a.html").read_text()
    report = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert report["levels"][report["start"]]["score"]["total"] == score["total"]
    assert len({row["actor"] for row in report["recordings"][0]["rows"]}) == 2


def test_given_and_tracked_players_are_drawn_where_they_are():
    match = SquashMatch(260, seed=1)
    pixels = torchspot.ArrayRecording(match.tracks.frames[..., 2:], actors=match.tracks.actors)
    footage = Footage(match, pixels)
    model = HitDetector(training_steps=1, warmup_s=3).fit([footage], [match.events])
    for video, reach in ((excerpt(footage, 10, 100), 0.01), (excerpt(match, 10, 100), 15)):
        seen = list(sights(model, video))
        points = np.array([*seen[-1].points.values()]) * (384, 288) - 0.5
        distances = np.linalg.norm(points[:, None] - pixels.frames[99].numpy(), axis=-1)
        assert len(seen) == 90 and distances.min(0).max() < reach
    _, image = next(overlay_frames(model, inspect(model, excerpt(footage, 0, 20), thresholds=[])))
    x, y = (pixels.frames[0, 0] * 640 / 384).int().tolist()
    assert (image[y, x : x + 40] == (0, 230, 160)).all(1).any()
    assert len(contact_sheet_figure(model, [footage], [match.events[:1]]).axes) == 1
