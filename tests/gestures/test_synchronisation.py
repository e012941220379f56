"""What would stall a GPU happens a fixed number of times a chunk, and never once a frame."""

import copy

from tests.gestures.toys import EVERY_KIND, SIGNAL, fitted
from tests.waits import WAITS, Calls
from torchspot.pipeline.scorer import BLOCK_SCORES


def calls_of_a_push(kind, streams, repeats):
    batch = SIGNAL.repeat(streams, repeats, 1)
    live = fitted(kind).streams(streams)
    live.push(batch[:, :60])
    with Calls() as calls:
        events = live.push(batch[:, 60:])
    assert all(events)
    return calls.names


@EVERY_KIND
def test_operations_and_waits_do_not_grow_with_frames_or_streams(kind, monkeypatch):
    monkeypatch.setitem(BLOCK_SCORES, "cpu", BLOCK_SCORES["gpu"])
    few, many = calls_of_a_push(kind, 10, 9), calls_of_a_push(kind, 20, 12)
    waits = [sum(count for name, count in calls.items() if name in WAITS) for calls in (few, many)]
    assert 0 < waits[0] == waits[1] <= 16
    assert many.total() == few.total()


@EVERY_KIND
def test_emissions_stay_on_the_device(kind, device):
    spotter = copy.deepcopy(fitted(kind)).to(device)
    with Calls() as calls:
        assert spotter.spot(SIGNAL.to(device))
    assert 0 < calls.values_to_host < 10 * len(SIGNAL)
