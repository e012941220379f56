"""The tracker's update is on the host, but a GPU is waited for a fixed number of times a chunk."""

import numpy as np
import pytest

from tests.waits import WAITS, Calls
from torchspot.tracking import Tracker, scene


@pytest.mark.parametrize("drift", [0, 1, 100])
def test_waits_do_not_grow_with_frames(walkers, drift, monkeypatch):
    monkeypatch.setattr(scene, "CPU_BATCH", scene.GPU_BATCH)
    places = np.linspace([[10, 30], [75, 30]], [[50, 30], [115, 30]], 250)
    frames, times = walkers(places).frames, np.arange(250) / 25
    tracker, waits = Tracker(players=2, drift=drift), []
    for count in 20, 250:
        state = tracker.start((64, 128), np.full((64, 128, 3), 126, np.uint8))
        with Calls() as calls:
            tracks, _ = tracker(frames[:count], times[:count], state)
        assert tracks.actors == ("1", "2") and calls.names["cpu"] == 1
        waits.append(sum(calls.names[name] for name in WAITS))
    assert waits[0] == waits[1] <= 3
