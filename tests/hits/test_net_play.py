"""Video from behind a net: ends, labels that name nobody, and the ready model."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import torchspot
from tests.hits.scenes import FPS, f1, keys, net_play, rally
from tests.hits.test_commands import run
from torchspot import ArrayRecording, Event, HitDetector, InputError
from torchspot.hits.reading import read_material
from torchspot.hits.settings import HitSettings
from torchspot.io.video.h264 import write_video
from torchspot.models import new_model
from torchspot.tracking import Correction, track
from torchspot.tracking.footage import Corrected
from torchspot.tracking.swings import HARMONICS

VIDEO, PIXELS, HITS = net_play(150, 1)
QUICK = ArrayRecording(VIDEO.frames, fps=25)


@pytest.fixture(scope="module")
def model():
    video, _, hits = net_play(450, 0)
    return HitDetector(training_steps=40, folds=2, warmup_s=5).fit([video], [hits])


def test_near_and_far_train_from_video_alone(model):
    assert f1(HITS, model.spot(VIDEO)) > 0.9
    assert "far and near" in model.describe()["reads"]


def test_a_stream_of_video_equals_a_batch(model):
    stream = model.stream()
    found = [event for images in VIDEO.frames.split(7) for event in stream.push(images)]
    assert keys(found + stream.flush()) == keys(model.spot(VIDEO))


def test_a_larger_picture_gives_the_same_hits(model):
    doubled = VIDEO.frames.repeat_interleave(2, 1).repeat_interleave(2, 2)
    assert f1(HITS, model.spot(doubled)) > 0.9


def test_ends_stay_and_corrected_names_go_with_the_people(model):
    changed = ArrayRecording(torch.cat([VIDEO.frames, VIDEO.frames[..., [2, 1, 0]]]), fps=FPS)
    ends = track(changed, players=2, ends=True).positions(["far", "near"])
    assert (ends - PIXELS.repeat(2, 1, 1)).norm(dim=-1).nanquantile(0.9) < 3

    far, near = PIXELS[5].tolist()
    told = [Correction(5, "Ann", *far), Correction(5, "Bo", *near), Correction(155, "Bo", *far)]
    names = {"far": ("Ann", "Bo"), "near": ("Bo", "Ann")}
    frames = [(hit.start_frame + 150 * n, names[hit.actor][n]) for n in (0, 1) for hit in HITS]
    truth = [Event("hit", frame, frame, actor=name) for frame, name in frames]
    assert f1(truth, model.spot(Corrected(changed, told))) > 0.85


def test_hits_with_no_actor_go_to_whoever_swings():
    unnamed = [replace(hit, actor=None) for hit in HITS]
    assert isinstance(new_model([VIDEO], [unnamed], None, {}), HitDetector)
    still = ArrayRecording(VIDEO.frames[:1].expand(150, -1, -1, -1), fps=FPS)
    assert not isinstance(new_model([still], [unnamed], None, {}), HitDetector)
    tape = read_material([VIDEO], [unnamed], HitSettings()).tape
    found = (tape.instants >= 0).nonzero()[:, 0]
    rows = dict(zip((found % 150).tolist(), tape.paths[found, 1].tolist(), strict=True))
    assert [rows[hit.start_frame] > 40 for hit in HITS] == [hit.actor == "near" for hit in HITS]


def test_a_named_player_on_a_lone_track_is_refused():
    positions, hits = rally(200, 0)
    with pytest.raises(InputError, match="is by '0', but the tracks name nobody"):
        HitDetector(FPS).fit([positions[:, 0]], [hits])


def test_a_coach_needs_two_commands(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_video("match.mp4", [VIDEO.frames], FPS)
    torchspot.save(model, "m.safetensors")
    assert run("spot m.safetensors match.mp4 --out hits.csv") == 0
    assert "ends of the court" in capsys.readouterr().err
    assert run("highlights match.mp4 hits.csv --out best.mp4") == 0
    (row,) = pd.read_csv("best.rallies.csv").itertuples()
    actors = pd.read_csv("hits.csv").actor.tolist()
    assert (row.hits_far_end, row.hits_near_end) == (actors.count("far"), actors.count("near"))
    assert (row.first, row.hits) == ("far end", len(HITS))

    rows = (f"0,{name},{x},{y}" for name, (x, y) in zip("AB", PIXELS[0].tolist(), strict=True))
    Path("names.csv").write_text("\n".join(["frame,actor,x,y", *rows]))
    assert run("spot m.safetensors match.mp4 --corrections names.csv --out named.csv") == 0
    assert pd.read_csv("named.csv").actor.tolist() == ["AB"[end == "near"] for end in actors]
    assert run("spot squash_hits match.mp4 --corrections names.csv") == 2
    assert run("spot badminton match.mp4") == 2
    assert "a ready model: badminton_hits" in capsys.readouterr().err


def test_the_ready_model_finds_no_hits_where_players_stroll():
    sway = np.sin(np.arange(300)[:, None] / [40, 55])
    images = np.full((300, 108, 192, 3), 120, np.uint8)
    for image, (far, near) in zip(images, (96 + 20 * sway).astype(int), strict=True):
        image[33:47, far - 2 : far + 3], image[60:80, near - 3 : near + 4] = 250, 10
    assert torchspot.load("badminton_hits").spot(images) == []


def test_the_ready_model_on_real_video(data):
    model, table = torchspot.load("badminton_hits"), data / "badminton_video/train.csv"
    parts = [
        torchspot.Comparison(file.events, model.spot(torchspot.open_recording(file.path)), fps=30)
        for file in torchspot.read_labels(table)
        if file.subject != "tokyo"
    ]
    assert torchspot.score(parts).total.f1 >= 0.85


@pytest.fixture(scope="module")
def helped():
    return HitDetector(ready=True, training_steps=2, folds=2).fit([QUICK], [HITS])


def test_the_ready_model_helps_another_and_is_saved_with_it(helped, tmp_path):
    model = helped
    torchspot.save(model, tmp_path / "m.safetensors")
    assert model.describe()["helped_by"] == "badminton_hits"
    stream = torchspot.load(tmp_path / "m.safetensors").stream(threshold=0)
    found = [event for images in VIDEO.frames.split(40) for event in stream.push(images)]
    assert keys(found + stream.flush()) == keys(model.spot(QUICK, threshold=0)) != []

    blend, paths = model.layers[0].scorer, 100 + torch.randn(1, 200, 4).cumsum(1)
    codes = blend.encode(torch.zeros(1, 200, HARMONICS + blend.own.encoder.pixels))
    own, ready = (part(paths, codes)[0, 100 - part.before, 0] for part in (blend.own, blend.ready))
    assert blend(paths, codes)[0, 100 - blend.before, 0].item() == pytest.approx(
        (own + ready).item() / 2, abs=1e-4
    )


def test_a_helped_model_learns_a_label_and_its_helper_stays(helped, tmp_path, monkeypatch):
    monkeypatch.setattr("torchspot.training.dreams.ITERATIONS", 1)
    smashes = [replace(hit, label="smash") for hit in HITS]
    torchspot.save(deepcopy(helped).adapt([QUICK], [smashes], training_steps=1), tmp_path / "m")
    model = torchspot.load(tmp_path / "m")
    assert model.labels == (*helped.labels, "smash")
    before, after = (one.layers[0].scorer.ready.state_dict() for one in (helped, model))
    torch.testing.assert_close(before, after, rtol=0, atol=0)
