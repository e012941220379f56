"""A spotter as an nn.Module, and around modules of the user's own."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import torchspot
from tests.gestures.toys import (
    EVERY_KIND,
    FPS,
    LABELS,
    SIGNAL,
    TRAINING,
    TRUTH,
    assert_found,
    assert_same,
    fitted,
    performance,
)
from tests.hmm.banks import Convolution
from torchspot import GestureSpotter, HMMBank, InputError, Windowed


def loaded_into(target, spotter):
    target.load_state_dict(spotter.state_dict())
    return target


COPIES = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda spotter: pickle.loads(pickle.dumps(spotter)),
    "into a fresh spotter": lambda spotter: loaded_into(GestureSpotter(), spotter),
    "into another": lambda spotter: loaded_into(copy.deepcopy(fitted("pooled")), spotter),
    "float64": lambda spotter: copy.deepcopy(spotter).to(torch.float64),
}


@EVERY_KIND
@pytest.mark.parametrize("way", COPIES)
def test_copies_find_the_same_events(kind, way):
    twin = COPIES[way](fitted(kind))
    assert twin.config() == fitted(kind).config()
    assert_same(twin.spot(SIGNAL), fitted(kind).spot(SIGNAL))


def test_autocast_changes_nothing_in_a_built_in_model():
    spotter = fitted("neural")
    expected = spotter(SIGNAL[None]), spotter.spot(SIGNAL)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(spotter(SIGNAL[None]), expected[0])
        assert spotter.spot(SIGNAL) == expected[1]


@pytest.mark.parametrize("emissions", ["small", "neural"])
def test_a_bank_of_ones_own_learns_from_features_that_are_not_centred(emissions):
    small = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 24))
    bank = HMMBank(["a", "b"], 12, 3, small if emissions == "small" else emissions)
    spotter = GestureSpotter(FPS, bank=bank, training_steps=200).fit([TRAINING + 9.8], [LABELS])
    assert_found(spotter.spot(SIGNAL + 9.8), TRUTH)


class Framewise(nn.Sequential):
    def __init__(self, outputs):
        hidden = nn.Linear(3, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1)
        super().__init__(*hidden, nn.Linear(32, outputs))

    def forward(self, frames):
        return super().forward(frames.flatten(0, -2)).unflatten(0, frames.shape[:-1])


MODULES = {
    "front end": lambda: {"frontend": Framewise(5)},
    "emissions": lambda: {"emissions": Framewise(12)},
    "windowed": lambda: {
        "emissions": Windowed(nn.Sequential(Convolution(3, 32), nn.ReLU(), nn.Linear(32, 12)), 2, 2)
    },
}


@pytest.mark.parametrize("case", MODULES)
def test_own_modules_train_calibrate_stream_save_and_load(case, tmp_path, device):
    own = MODULES[case]()
    if "frontend" in own:
        spotter = GestureSpotter(FPS, frontend=own["frontend"].to(device), emissions="gaussian")
    else:
        bank = HMMBank(["a", "b"], 6, 3, own["emissions"]).to(device)
        spotter = GestureSpotter(FPS, bank=bank, training_steps=200)
    unseen, labels = performance("abab" * 2, seed=5)
    spotter.fit([TRAINING], [LABELS]).calibrate([unseen], [labels])
    events = spotter.spot(SIGNAL)
    assert_found(events, TRUTH)

    before, stream = copy.deepcopy(spotter.state_dict()), spotter.train().stream()
    assert_same([e for part in SIGNAL.split(3) for e in stream.push(part)] + stream.flush(), events)
    assert all(module.training for module in spotter.modules())
    assert_close(spotter.state_dict(), before, rtol=0, atol=0)

    torchspot.save(spotter, path := tmp_path / "own.safetensors")
    assert_same(torchspot.load(path, device, **MODULES[case]()).spot(SIGNAL), events)
    (name,) = own
    with pytest.raises(InputError, match=rf"load\(path, {name}=module\)"):
        torchspot.load(path)
    with pytest.raises(InputError, match="module that you passed differs"):
        torchspot.load(path, **{name: nn.Linear(3, 12)})


def test_a_gaussian_bank_of_ones_own_is_fitted_in_place_and_needs_no_code_to_load(tmp_path):
    bank = HMMBank(["b", "a"], 5, 3)
    spotter = GestureSpotter(FPS, bank=bank).fit([TRAINING], [LABELS])
    assert spotter.bank is bank
    torchspot.save(spotter, tmp_path / "own.safetensors")
    assert_found(torchspot.load(tmp_path / "own.safetensors").spot(SIGNAL), TRUTH)


@pytest.mark.parametrize("emissions", [Convolution(3, 2), Windowed(Convolution(3, 2), 1, 2)])
def test_emissions_that_look_farther_than_they_declare_are_refused(emissions):
    with pytest.raises(InputError, match="Windowed"):
        GestureSpotter(FPS, bank=HMMBank(["a"], 2, 3, emissions))


def test_nan_from_ones_own_front_end_is_refused_since_it_would_silence_the_stream():
    with pytest.raises(InputError, match="NaN"):
        GestureSpotter(FPS, bank=HMMBank(["a"], 2, 3)).spot(SIGNAL.log())
