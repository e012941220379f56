"""What would stall a GPU happens a fixed number of times a chunk, and never once a frame."""

import pytest

from tests.hits.scenes import rally
from tests.waits import WAITS, Calls
from torchspot.tracking import scene, windows


def calls_of_a_push(detector, frames, start, stop, tracks=None):
    def push(part):
        return stream.push(frames[part], tracks=None if tracks is None else tracks[part])

    stream = detector.stream()
    push(slice(start))
    with Calls() as calls:
        assert push(slice(start, stop))
    return calls.names


def waits(calls):
    return sum(calls[name] for name in WAITS)


def test_operations_and_waits_on_tracks_do_not_grow_with_frames(detector):
    positions = rally(2000, 1)[0].round(decimals=2)  # Repeats bar a shortcut that only CPUs take.
    few, many = (calls_of_a_push(detector, positions, 100, stop) for stop in (300, 2000))
    assert 0 < waits(few) == waits(many) <= 16
    assert few.total() == many.total()


@pytest.mark.parametrize("model", ["paper", "tracking"])
def test_waits_on_video_do_not_grow_with_frames(model, match, request, monkeypatch):
    detector, tracks = request.getfixturevalue(model), match[1].frames if model == "paper" else None
    monkeypatch.setattr(scene, "CPU_BATCH", scene.GPU_BATCH)
    monkeypatch.setattr(windows, "CPU_BLOCK", windows.GPU_BLOCK)
    few, many = (calls_of_a_push(detector, match[0].frames, 250, end, tracks) for end in (350, 500))
    assert 0 < waits(few) == waits(many) <= 20
