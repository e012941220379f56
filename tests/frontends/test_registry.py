import subprocess
import sys

import numpy as np
import pytest
import torch

import torchspot
from tests.gestures import toys
from torchspot import ArrayRecording, InputError, InputWarning
from torchspot.frontends import registry
from torchspot.frontends.base import FrontEnd, Suits
from torchspot.frontends.choice import suitable_kinds


class Squashed(FrontEnd):
    """Reads three channels, and doubts streams that never leave zero."""

    @classmethod
    def suits(cls, glimpse):
        return Suits.ALONE if glimpse.clips[0].shape[1:] == (3,) else Suits.NO

    def forward(self, frames, times, state=None):
        return frames.asinh(), frames.any() | (state is not None and state)

    def doubts(self, state, channels):
        return [] if state else ["All is zero."]


@pytest.fixture
def squashed(monkeypatch):
    monkeypatch.setattr(registry, "_ROWS", dict(registry._ROWS))
    registry.register("squashed", Squashed, reads=["signal"])


@pytest.mark.parametrize("features", [None, "squashed"])
def test_one_class_and_one_registration_train_save_and_load(squashed, features, tmp_path):
    spotter = toys.fit([toys.TRAINING], [toys.LABELS], features=features)
    torchspot.save(spotter, tmp_path / "model.safetensors")
    loaded = torchspot.load(tmp_path / "model.safetensors")
    assert isinstance(loaded.frontend, Squashed) and loaded.describe()["features"] == "squashed"
    toys.assert_found(loaded.spot(toys.SIGNAL), toys.TRUTH)
    with pytest.warns(InputWarning, match=r"flat\.csv: All is zero"):
        loaded.spot(ArrayRecording(0 * toys.SIGNAL, name="flat.csv"))

    del registry._ROWS["squashed"]
    with pytest.raises(InputError, match="no front end 'squashed'"):
        torchspot.load(tmp_path / "model.safetensors")


def test_a_front_end_is_tried_only_where_it_reads_and_suits(squashed):
    assert suitable_kinds([ArrayRecording(torch.randn(9, 4))]) == ["signal"]
    assert suitable_kinds([ArrayRecording(torch.randn(9, 5, 3))]) == ["pose"]


def test_each_front_end_takes_its_own_settings():
    settings = {"hand_side": 96, "hu_order": 3, "differences": False, "seed": 1}
    made = {kind: registry.make_frontend(kind, settings) for kind in registry.kinds()}
    assert (made["hand"].max_side, made["hand"].hu_order, made["mask"].hu_order) == (96, 3, 3)
    assert not made["signal"].differences


def test_a_model_for_a_signal_imports_nothing_for_video_or_tables():
    code = """
import sys, torch, torchspot.gestures.spotter, torchspot.hits.detector
from torchspot.frontends.choice import suitable_kinds
suitable_kinds([torchspot.ArrayRecording(torch.randn(9, 4))])
assert not {"torchspot.frontends.hand", "cv2", "pandas", "scipy.optimize"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_array_of_deep_greys_is_not_taken_for_masks():
    depth = np.random.default_rng(0).integers(700, 4000, (12, 24, 32)).astype(np.uint16)
    with pytest.raises(InputError, match="depth: its frames hold values above 255"):
        suitable_kinds([ArrayRecording(depth, name="depth")])
    masks = np.zeros_like(depth)
    masks[:, 5:15, 5:15] = 65_535
    assert suitable_kinds([ArrayRecording(masks)]) == ["mask"]
