"""What holds for every front end, with gestures, states and instants in one model."""

import copy
from collections import Counter

import pytest
import torch

import torchspot
from tests.gestures.toys import assert_same
from tests.pipeline.plays import FPS, KINDS, play, seen_by
from torchspot import ArrayRecording, Comparison, score
from torchspot.frontends import registry
from torchspot.frontends.base import FrontEnd
from torchspot.models import new_model

TRAINING, LABELS = play("wht" * 6)
POINT, TRUTH = play("twhtw", seed=1)
QUICK = {"emissions": "gaussian", "training_steps": 40, "folds": 2, "kinds": KINDS}

pytestmark = pytest.mark.filterwarnings("ignore::torchspot.InputWarning")


class Added(FrontEnd):
    def forward(self, frames, times, state=None):
        return frames.asinh(), None


def unfitted(name):
    recordings = [ArrayRecording(seen_by(name, POINT))]
    return new_model(recordings, [TRUTH], FPS, QUICK | {"features": name})


@pytest.fixture(scope="module", params=[*registry.kinds(), "added"])
def name(request):
    registry.register("added", Added)
    yield request.param
    del registry._ROWS["added"]


@pytest.fixture(scope="module")
def model(name):
    return unfitted(name).fit([seen_by(name, TRAINING)], [LABELS])


@pytest.fixture(scope="module")
def frames(name):
    return seen_by(name, POINT)


@pytest.fixture(scope="module")
def events(model, frames):
    return model.spot(frames)


def test_each_kind_of_event_is_found(model, events):
    assert model.kinds == KINDS
    classes = score([Comparison(TRUTH, events, fps=FPS)]).classes
    assert {label: counts.recall for label, counts in classes.items()} == dict.fromkeys(KINDS, 1)


def test_a_fitted_model_is_in_evaluation_mode(model):
    assert not any(module.training for module in model.modules())


@pytest.mark.parametrize("size", [1, 37])
def test_live_equals_batch(model, frames, events, size):
    stream = model.stream()
    live = [event for chunk in frames.split(size) for event in stream.push(chunk)]
    assert_same(live + stream.flush(), events)


def test_streams_are_independent(model, frames, events):
    other, streams = frames.roll(45, 0), model.streams(2)
    results = [*map(streams.push, torch.stack([frames, other]).split(100, 1)), streams.flush()]
    first, second = ([event for result in results for event in result[n]] for n in range(2))
    assert_same(first, events)
    assert_same(second, model.spot(other))


def test_a_saved_model_finds_the_same(model, frames, events, tmp_path):
    torchspot.save(model, tmp_path / "model.safetensors")
    loaded = torchspot.load(tmp_path / "model.safetensors")
    assert loaded.spot(frames) == events and loaded.describe() == model.describe()


def test_inspect_equals_spot(model, frames, events):
    inspection = torchspot.inspect(model, frames, thresholds=[0.9])
    assert inspection.events[model.threshold] == events
    assert inspection.events[0.9] == model.spot(frames, threshold=0.9)
    assert Counter(label for label, _ in inspection.curves) == Counter(KINDS.keys())


def test_a_gpu_finds_the_same(model, frames, events, gpu):
    assert_same(copy.deepcopy(model).to(gpu).spot(frames), events)


def test_cross_validation_scores_the_model_that_training_makes(name, model, frames, events):
    class Held:
        """Trains without the short recording, and learns nothing from it alone."""

        fps = FPS

        def fit(self, recordings, labels, **how):
            self.model = unfitted(name).fit(recordings, labels) if labels == [LABELS] else model

        def spot(self, recording):
            return self.model.spot(recording)

    recordings = [seen_by(name, TRAINING), frames]
    result = torchspot.cross_validate(
        Held, recordings, [LABELS, TRUTH], subjects="ab", by="subject"
    )
    assert result.parts["b"].classes == score([Comparison(TRUTH, events, fps=FPS)]).classes
