"""Training on video: what is chosen, what it is said to bear, and the encoder."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import torchspot
from tests.frontends.films import FPS, film, pacing, shake
from torchspot import ArrayRecording, Comparison, Event, GestureSpotter, score
from torchspot.pipeline.scorer import Scores
from torchspot.training import contest, disturbing, examples, segments
from torchspot.training.disturbing import Disturbance, Disturbed
from torchspot.training.held_out import Trial
from torchspot.training.trainer import Trainer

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
    tied, following, poor = (
        contest.Rival(SimpleNamespace(merit=merit), kept)
        for merit, kept in [(1, 0.1), (0.85, 1), (0.5, 1)]
    )
    assert following.worth > tied.worth > poor.worth


@pytest.mark.parametrize(
    ("second", "reason"), [(0.5, "hand, since no others did"), (0.9, "subject, since they did")]
)
def test_the_reason_says_whether_the_winner_led(second, reason, monkeypatch):
    merits = {"hand": 0.5, "subject": second}

    def rival(_, frontend):
        own = SimpleNamespace(frontend=frontend, is_quick=False)
        return contest.Rival(SimpleNamespace(examples=own, merit=merits[frontend.kind]))

    monkeypatch.setattr(contest.Contest, "_rival", rival)
    held = contest.Contest(lambda _: SimpleNamespace(can_hold_out=True), None, None)
    held.winner([SimpleNamespace(kind=kind, is_tied_to_view=False) for kind in merits])
    assert held.reasons[-1] == f"Chose the features {reason} clearly better."


@pytest.mark.parametrize(
    ("surprises", "chosen"),
    [((1.4, 1.2, 1.3), "turned"), ((1.4, 1.3, 1.5), "mirrored"), ((1.4, 1.4, 1.5), "")],
)
def test_the_boldest_variation_that_beats_none_is_taken(surprises, chosen, monkeypatch):
    frontend = SimpleNamespace(variations=("", "mirrored", "turned"), variation="")
    quick = SimpleNamespace(frontend=frontend, are_instants=False, is_quick=True)
    found = Comparison([Event("a", 0, 9)], [])

    def trial(*_):
        surprise = surprises[frontend.variations.index(frontend.variation)]
        return SimpleNamespace(examples=quick, merit=0.6, surprise=surprise, comparison=found)

    monkeypatch.setattr(contest, "neural_trial", trial)
    contest.Contest(None, None, None)._vary(trial())
    assert frontend.variation == chosen


@pytest.mark.parametrize("are_instants", [False, True])
def test_surprise_counts_each_label_and_the_background_alike(are_instants):
    chances = torch.tensor([0.2, 0.2, 0.6, 0.2, 0.99])[None, :, None]
    both = torch.cat([chances.logit() if are_instants else chances, 0 * chances], 2)
    scores = Scores(both, None) if are_instants else Scores(None, None, both)
    truth = [Event("a", 4, 5), Event("_ignore", 8, 9)]
    held_out = SimpleNamespace(truth=truth, blocks=lambda: [scores])
    layer = SimpleNamespace(scorer=SimpleNamespace(labels=("a",), stride=2))
    expected = -np.log([0.61, 0.81]).mean()
    assert Trial(None, layer, 0.5, 1, held_out).surprise == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("features", ["subject", "hand"])
def test_video_gives_the_same_features_in_blocks(features, monkeypatch):
    monkeypatch.setattr(segments, "BLOCK_VALUES", 2000)
    frames, events = performance(["up"] * 2)
    trainer = Trainer.of(GestureSpotter(FPS, features=features, stride=3), [frames], [events])
    (layer,) = trainer.layers(trainer.frontends()[0])
    whole = layer.pooling(layer.frontend, layer.segments[0].measurements[None])[0]
    torch.testing.assert_close(layer.features(layer.segments[0]), whole, atol=1e-4, rtol=0)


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

    assert contest.swaps_labels(taking({"3": "4", "4": "3"}), taking({}))
    assert not contest.swaps_labels(taking({"3": "4"}), taking({"3": "4", "5": "6"}))
