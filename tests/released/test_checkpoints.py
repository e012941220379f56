"""Checkpoints of format 1 open, and find the events that version 0.1.0 found with them."""

import pytest
import torch

import torchspot
from tests.released import stored

MODELS = stored.expected("events")


def assert_same_events(events, rows):
    """Frames and names are exact. Times and confidences may differ by rounding."""
    found = stored.rows(events)
    assert [row[:5] for row in found] == [row[:5] for row in rows]
    assert [row[5:8] for row in found] == [pytest.approx(row[5:8], abs=1e-6) for row in rows]
    assert [row[8] for row in found] == pytest.approx([row[8] for row in rows], abs=1e-3)


def assert_as_released(model, name):
    for fact, value in stored.facts(model).items():
        assert value == pytest.approx(MODELS[name]["facts"][fact])
    for run in MODELS[name]["runs"]:
        recording = stored.RECORDINGS[run["recording"]]()
        assert_same_events(model.spot(recording, **run["limits"]), run["events"])


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_finds_the_same_events_also_when_saved_again(name, tmp_path):
    torchspot.save(stored.load(name, tmp_path), again := tmp_path / "again.safetensors")
    assert_as_released(stored.load(name, tmp_path), name)
    if "video" not in name:  # Tracking is slow, and what is saved does not depend on it.
        assert_as_released(torchspot.load(again, **stored.own_modules(name)), name)


@pytest.mark.parametrize(
    ("name", "recording"), [("signal_neural", "signal"), ("morguet_lang_n2", "tensor")]
)
def test_a_stream_finds_them_too(name, recording, tmp_path):
    run = MODELS[name]["runs"][0]
    assert (run["recording"], run["limits"]) == (recording, {})
    stream = stored.load(name, tmp_path).stream()
    found = [e for part in torch.tensor(stored.array("signal")).split(7) for e in stream.push(part)]
    assert_same_events(found + stream.flush(), run["events"])


def test_a_state_dict_loads_into_a_new_spotter(tmp_path):
    spotter = torchspot.GestureSpotter()
    spotter.load_state_dict(torch.load(stored.unpack("signal_gaussian.pt", tmp_path)))
    assert_as_released(spotter, "signal_gaussian")
