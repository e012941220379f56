"""Training on video: what is chosen, what it is said to bear, and the encoder."""

import warnings

import numpy as np
import pytest
import torch

import torchspot
from tests.frontends.films import FPS, film, pacing, shake
from torchspot import ArrayRecording, Comparison, Event, GestureSpotter, score
from torchspot.training import disturbing, examples, lasting
from torchspot.training.disturbing import Disturbance, Disturbed

WAYS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1)}


def performance(order, x=48, y=40, camera=None):
    """A figure steps out in each direction of `order`, and back."""
    figures, events = [(x, y, 0)] + [(x, y, 20)] * 5, []
    for label in order:
        events.append(Event(label, len(figures), len(figures) + 9))
        reach = 12 * np.sin(np.linspace(0, np.pi, 10))[:, None] * WAYS[label]
        figures += [(x + right, y + down, 20) for right, down in reach] + [(x, y, 20)] * 6
    return film(figures, camera and camera(len(figures))), events


def f1(model, frames, events):
    return score([Comparison(events, model.spot(frames))], iou=0.25).total.f1


def test_a_disturbed_video_is_moved_as_it_says():
    frames = torch.randint(256, (2, 20, 40, 3), dtype=torch.uint8)
    right, left = (
        next(Disturbed(ArrayRecording(frames), Disturbance(shift=0.15), seed).chunks()).frames
        for seed in (0, 1)
    )
    assert torch.equal(right[:, :, 6:], frames[:, :, :-6])
    assert torch.equal(left[:, :, :-6], frames[:, :, 6:])


def test_a_model_says_what_it_bears_and_a_mirror_must_earn_its_place(monkeypatch):
    monkeypatch.setattr(disturbing, "SAMPLE_S", 5)
    monkeypatch.setattr("torchspot.training.discriminative.CROP", 48)
    frames, events = performance(["left", "right"] * 5, camera=shake)
    with warnings.catch_warnings(action="error"):  # A rival that loses has no say.
        model = GestureSpotter(FPS, folds=2, training_steps=40).fit([frames], [events])
    assert (model.frontend.kind, model.frontend.variation) == ("subject", "")
    assert min(model.summary.bears.values()) > 0.7 and len(model.summary.bears) == 4
    assert f1(model, *performance(["right", "left", "left"], 28, 28)) == 1


def test_a_model_that_is_tied_to_its_view_admits_it():
    frames, events = performance(["left", "right", "up"] * 4)
    model = GestureSpotter(FPS, features="motion", emissions="gaussian", folds=2)
    bears = model.fit([frames], [events]).summary.bears
    assert bears["as filmed"] > 0.9 and bears["moved by 15%"] < 0.5
    assert f"{bears['moved by 15%']:.2f} moved by 15%" in " ".join(model.summary.sentences())


def test_a_rival_that_lasts_beats_one_that_is_a_little_better_as_filmed():
    tied, following = (lasting.Rival(None, "", *figures) for figures in [(1, 0.1), (0.85, 1)])
    assert following.worth > tied.worth > lasting.Rival(None, "", 0.5, 1).worth


@pytest.mark.parametrize("length", [1, 10], ids=["instants", "gestures"])
def test_with_examples_enough_a_network_learns_its_encoder(length, monkeypatch, tmp_path):
    monkeypatch.setattr(examples, "ENCODED_EXAMPLES", 8)
    monkeypatch.setattr("torchspot.frontends.subject.SubjectFrontEnd.variations", ("",))
    monkeypatch.setattr(disturbing, "SAMPLE_S", 1)
    monkeypatch.setattr("torchspot.training.discriminative.CROP", 48)
    monkeypatch.setattr("torchspot.training.pieces.INPUTS", 64)
    frames, events = performance(["up"] * 8)
    events = [Event("up", event.start_frame, event.start_frame + length - 1) for event in events]
    settings = {"features": "subject", "emissions": "neural", "folds": 2, "training_steps": 30}
    model = GestureSpotter(FPS, **settings).fit([frames], [events])
    assert any("encoder" in name for name in model.state_dict())
    torchspot.save(model, tmp_path / "model.safetensors")
    stream = torchspot.load(tmp_path / "model.safetensors").stream()
    live = [event for frame in frames[:36].split(1) for event in stream.push(frame)]
    live, batch = live + stream.flush(), model.spot(frames[:36])
    assert [e.start_frame for e in live] == [e.start_frame for e in batch] and len(batch) == 2
    assert [e.confidence for e in live] == pytest.approx([e.confidence for e in batch], abs=1e-3)


def test_a_bout_that_outlasts_the_sample_is_tested_in_part(monkeypatch):
    monkeypatch.setattr(disturbing, "SAMPLE_S", 2)
    frames = film([(48, 36, 0)] * 10 + pacing(80)[1:] + [(48, 36, 0)] * 10)
    model = GestureSpotter(FPS, features="motion", emissions="gaussian", kinds={"pace": "state"})
    assert model.fit([frames], [[Event("pace", 10, 88)]]).summary.bears["as filmed"] == 1


def test_two_swapped_labels_among_many_are_noticed():
    truth = [Event(f"{n % 10}", 20 * n, 20 * n + 9) for n in range(60)]

    def taking(names):
        found = [Event(names.get(e.label, e.label), e.start_frame, e.end_frame) for e in truth]
        return Comparison(truth, found[:30] + truth[30:])

    assert lasting.swaps_labels(taking({"3": "4", "4": "3"}), taking({}))
    assert not lasting.swaps_labels(taking({"3": "4"}), taking({"3": "4", "5": "6"}))
