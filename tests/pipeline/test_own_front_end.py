"""A front end as a user first writes it."""

import math
import re

import numpy as np
import pytest
import torch

from tests.gestures.toys import assert_same
from tests.pipeline.plays import FPS, play
from torchspot import GestureSpotter, InputError, load, save
from torchspot.frontends import registry
from torchspot.frontends.base import FrontEnd

POINT, LABELS = play("wh" * 4)


def fitted(measure):
    class Own(FrontEnd):
        def forward(self, frames, times, state=None):
            return measure(frames), state

    return GestureSpotter(FPS, frontend=Own(), emissions="gaussian").fit([POINT], [LABELS])


def test_it_may_measure_in_double_precision():
    events = fitted(lambda frames: frames).spot(POINT)
    assert len(events) == len(LABELS)
    assert_same(fitted(lambda frames: frames.double()).spot(POINT), events)


@pytest.mark.parametrize("measure", [lambda x: x.norm(dim=2), lambda x: x.diff(dim=1)])
def test_another_shape_is_named(measure):
    shape = tuple(measure(POINT[None]).shape)
    with pytest.raises(InputError, match=re.escape(f"The front end made {shape} of")):
        fitted(measure)


class Learning(FrontEnd):
    """Keeps what it learns in every way that is not a registered buffer of the right size."""

    def __init__(self):
        super().__init__()
        self.gain, self.squash = 1.0, torch.tanh
        self.register_buffer("spread", torch.zeros(0))

    def fit(self, recordings):
        frames = next(recordings[0].chunks()).frames
        self.gain, self.mean, self.spread = 0.1, frames.mean(0), frames.std(0)
        self.limits = {0: (-math.inf, np.float32(9)), "order": np.array([1, 0])}

    def forward(self, frames, times, state=None):
        values = ((frames - self.mean) / self.spread).clamp(*map(float, self.limits[0]))
        return self.squash(self.gain * values[..., self.limits["order"]]), state


@pytest.mark.parametrize("registered", [True, False])
def test_what_it_learns_is_saved(tmp_path, monkeypatch, registered):
    monkeypatch.setattr(registry, "_ROWS", dict(registry._ROWS))
    registry.register("learning", Learning)
    own = dict if registered else lambda: {"frontend": Learning()}
    settings = own() or {"features": "learning"}
    model = GestureSpotter(FPS, emissions="gaussian", **settings).fit([POINT], [LABELS])
    save(model, tmp_path / "a.safetensors")
    copy = GestureSpotter(**own())
    copy.load_state_dict(model.state_dict())
    for other in (load(tmp_path / "a.safetensors", **own()), copy):
        assert torch.equal(other(POINT[None]), model(POINT[None]))
        assert repr(other.frontend.limits) == repr(model.frontend.limits)


def test_what_cannot_be_saved_is_asked_for(tmp_path):
    model = GestureSpotter(FPS, frontend=Learning(), emissions="gaussian").fit([POINT], [LABELS])
    save(model, tmp_path / "a.safetensors")
    (bare := Learning()).squash = None
    with pytest.raises(InputError, match="attribute 'squash' is no number"):
        load(tmp_path / "a.safetensors", frontend=bare)


def test_a_plain_tensor_is_loaded_onto_the_device_and_saved_again(tmp_path, device):
    model = GestureSpotter(FPS, frontend=Learning(), emissions="gaussian").fit([POINT], [LABELS])
    loaded = model
    for name in ("a.safetensors", "b.safetensors"):
        save(loaded, tmp_path / name)
        loaded = load(tmp_path / name, device, frontend=Learning())
        assert_same(loaded.spot(POINT), model.spot(POINT))
