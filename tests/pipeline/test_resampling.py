import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchspot.frontends.reader import Measured
from torchspot.pipeline.resampling import FRAME, READY_SECONDS, Resampler, bounds
from torchspot.recording import usual_fps


def resample(values, times, fps, size):
    resampler = Resampler(fps)
    ticks = [
        resampler.push(
            Measured(values[None, first : first + size, None], times[first : first + size], first)
        )
        for first in range(0, len(times), size)
    ]
    values, clocks, gaps = zip(*ticks, strict=True)
    return (
        torch.cat(values, 1).flatten().cpu().numpy(),
        np.concatenate(clocks),
        np.concatenate(gaps),
    )


@given(st.lists(st.integers(1, 30), max_size=40), st.sampled_from([1, 7, 99]))
def test_uneven_frames_are_interpolated_as_numpy_does(steps, size):
    # Tenths of a period are either on a tick or too far from it to snap.
    times = 1000 + np.cumsum([0, *steps]) / 500
    values = torch.randn(len(times), dtype=torch.float64)
    actual, clock, in_gap = resample(values, times, 50, size)
    ticks = 1000 + np.arange(sum(steps) // 10 + 1) / 50
    assert actual == pytest.approx(np.interp(ticks, times, values), abs=1e-8)
    nearest = abs(times - ticks[:, None]).min(1)
    assert abs(times[clock[:, FRAME].astype(int)] - ticks) == pytest.approx(nearest, abs=1e-9)
    assert clock[:, READY_SECONDS].tolist() == times[times.searchsorted(ticks - 1e-9)].tolist()
    assert not in_gap.any()


@pytest.mark.parametrize("pause_s", [0.3, 5])
@pytest.mark.parametrize("size", [1, 99])
def test_bounds_take_in_no_pause_that_they_only_reach_into(pause_s, size):
    times = np.arange(30) / 50 + pause_s * (np.arange(30) // 10)
    _, clock, _ = resample(torch.zeros(30), times, 50, size)
    early, late = 11, len(clock) - 12  # Just after frame 9, and just before frame 20.
    starts, ends = bounds(clock[[early, early, 2]], clock[[late, early, -2]])
    assert (starts[:, 0].tolist(), ends[:, 0].tolist()) == ([10, 9, 2], [19, 9, 28])
    assert (starts[0, 1], ends[0, 1]) == (times[10], times[19])


def test_times_rounded_to_milliseconds_leave_frames_as_they_are(device):
    values, times = torch.randn(100, device=device), (np.arange(100) / 30).round(3)
    assert resample(values, times, 30, 7)[0].tolist() == values.tolist()


@pytest.mark.parametrize("size", [1, 4])
def test_an_hour_without_frames_costs_a_second(size):
    _, clock, in_gap = resample(torch.randn(4), np.array([0, 0.1, 3600, 3600.1]), 10, size)
    assert in_gap.tolist() == [False] * 2 + [True] * 9 + [False] * 2
    assert clock[~in_gap, FRAME].tolist() == [0, 1, 2, 3]


def test_the_usual_rate_survives_rounding_and_dropped_frames():
    times = np.delete((np.arange(3000) / 30).round(3), np.s_[100:400])
    assert usual_fps(times) == pytest.approx(30, abs=1e-3)
    assert usual_fps(times[:1]) is None
