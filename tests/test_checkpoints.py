"""The models that come with the project load and work."""

from pathlib import Path

import pytest
import torch

import torchspot
from torchspot.synthetic.hands import hand_stream

FOLDER = Path(__file__).parents[1] / "checkpoints"


def scored(name, table, **rule):
    model = torchspot.load(FOLDER / f"{name}.safetensors")
    parts = [
        torchspot.Comparison(
            f.events, model.spot(torchspot.open_recording(f.path, model.fps)), fps=model.fps
        )
        for f in torchspot.read_labels(table)
    ]
    return torchspot.score(parts, **rule).total.f1


def test_the_demo_model_spots_in_a_new_rendered_stream():
    stream = hand_stream(1, seed=77)
    found = torchspot.load(FOLDER / "demo_gestures.safetensors").spot(stream)
    assert torchspot.score([torchspot.Comparison(stream.events, found)]).total.f1 > 0.9


@pytest.mark.parametrize("name", ["demo_gestures", "webcam_gestures"])
def test_an_empty_noisy_scene_has_no_gestures(name):
    frames = (120 + 4 * torch.randn(200, 48, 64, 3)).byte()
    with pytest.warns(torchspot.InputWarning, match="No hand is ever seen"):
        assert torchspot.load(FOLDER / f"{name}.safetensors").spot(frames) == []


def test_players_who_stand_still_hit_nothing():
    tracks = torch.tensor([[2.0, 6.0], [4.0, 7.0]]) + 0.005 * torch.randn(600, 2, 2)
    assert torchspot.load(FOLDER / "squash_hits.safetensors").spot(tracks, fps=60) == []


def test_the_webcam_model_on_real_clips(data):
    assert scored("webcam_gestures", data / "zdanski_hand/test.csv", iou=0.25) > 0.8


def test_the_squash_model_on_real_tracks(data):
    assert scored("squash_hits", data / "squash_trajectories/test.csv") > 0.84
