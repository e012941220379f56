"""A toy signal with two gestures, and spotters fitted to it once for all tests."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from torchspot import Event, GestureSpotter

FPS = 25
PRESET = {"preset": "morguet-lang", "prototypes": 16, "states": 8}
RULES = {"smoothing_before": 3, "peak_before": 10, "peak_after": 3, "least_distance": 10}
SETTINGS = {
    "gaussian": {"emissions": "gaussian"},
    "pooled": {"emissions": "semicontinuous", "prototypes": 16, "stride": 3},
    "neural": {"emissions": "neural", "training_steps": 80, "folds": 2},
    "N1": PRESET | {"paper": RULES | {"normalisation": "N1"}},
    "N2": PRESET | {"paper": RULES},
}
EVERY_KIND = pytest.mark.parametrize("kind", SETTINGS)


def performance(labels, seed=0, rest=30):
    """Return a signal `(time, 3)` with these of the gestures "a" and "b", and its events."""
    generator = torch.Generator().manual_seed(seed)
    parts, events = [torch.zeros(30, 3)], []
    for label in labels:
        done = torch.linspace(0, 1, int(torch.randint(18, 25, (), generator=generator)))
        shape = torch.stack([1 + 2 * done, 2 * (6 * done).cos(), 0 * done], 1)
        start = sum(map(len, parts))
        events.append(Event(label, start, start + len(done) - 1))
        parts += [shape if label == "a" else -shape.roll(1, 1), torch.zeros(rest, 3)]
    signal = torch.cat([*parts, torch.zeros(30, 3)])
    return signal + 0.1 * torch.randn(signal.shape, generator=generator), events


def fit(recordings, labels, kind="gaussian", **settings):
    return GestureSpotter(FPS, **SETTINGS[kind] | settings).fit(recordings, labels)


TRAINING, LABELS = performance("abbaab" * 3)
SIGNAL, TRUTH = performance("abba", seed=1)


@cache
def fitted(kind):
    """Return a spotter that tests must not change."""
    return fit([TRAINING], [LABELS], kind)


def assert_found(events, truth, slack=5):
    assert [event.label for event in events] == [event.label for event in truth]
    for event, true in zip(events, truth, strict=True):
        assert abs(event.start_frame - true.start_frame) <= slack
        assert abs(event.end_frame - true.end_frame) <= slack


def assert_same(events, expected):
    """Only confidences may differ, and only by rounding."""
    assert [replace(e, confidence=0) for e in events] == [
        replace(e, confidence=0) for e in expected
    ]
    confidences = [event.confidence for event in expected]
    assert [event.confidence for event in events] == pytest.approx(confidences, abs=1e-4)
