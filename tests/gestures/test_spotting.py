"""What a fitted spotter finds, and in whose frames and times it says so."""

import numpy as np
import pytest
import torch

from tests.gestures.toys import (
    EVERY_KIND,
    FPS,
    LABELS,
    SIGNAL,
    TRAINING,
    TRUTH,
    assert_found,
    assert_same,
    fit,
    fitted,
    performance,
)
from tests.ops import rules
from torchspot import (
    ArrayRecording,
    DamagedRecordingError,
    Event,
    InputError,
    InputWarning,
    inspect,
)

DEFAULTS = pytest.mark.parametrize("kind", ["gaussian", "pooled", "neural"])


@DEFAULTS
def test_finds_unseen_gestures_with_their_bounds(kind):
    assert_found(fitted(kind).spot(SIGNAL), TRUTH)


@DEFAULTS
@pytest.mark.parametrize("rest", [0, 4])
def test_the_same_gesture_twice_is_two_events(kind, rest):
    signal, truth = performance("aa", seed=3, rest=rest)
    assert_found(fitted(kind).spot(signal), truth)


@EVERY_KIND
@pytest.mark.parametrize("level", [0, 0.1, 1])
def test_rest_and_noise_hold_no_event(kind, level):
    assert fitted(kind).spot(level * torch.randn(500, 3)) == []


@EVERY_KIND
def test_missing_readings_hold_no_event_and_are_named(kind):
    with pytest.warns(InputWarning, match="no reading of channels 1, 2, 3"):
        assert fitted(kind).spot(torch.full((500, 3), torch.nan)) == []


@EVERY_KIND
@pytest.mark.parametrize("frames", [0, 1])
def test_one_frame_or_none_holds_no_event(kind, frames):
    assert fitted(kind).spot(SIGNAL[:frames]) == []


def masks(signal):
    """Return a box whose width and height follow a signal."""
    offsets = (torch.arange(32) - 15.5).abs()
    inside = offsets < 8 + 2 * signal[:, :2, None]
    return inside[:, 0, None] & inside[:, 1, :, None]


def test_an_empty_mask_a_single_pixel_and_a_full_mask_hold_no_event():
    spotter = fit([masks(TRAINING)], [LABELS])
    assert_found(spotter.spot(masks(SIGNAL)), TRUTH)
    empty, pixel = torch.zeros(2, 100, 32, 32, dtype=torch.bool)
    pixel[:, 9, 9] = True
    with pytest.warns(InputWarning, match="No silhouette is ever seen"):
        assert [spotter.spot(still) for still in (empty, pixel, ~empty)] == [[], [], []]


@pytest.mark.parametrize("kind", ["N1", "N2"])
def test_the_preset_ends_events_at_the_papers_peaks(kind):
    spotter, paper = fitted(kind), fitted(kind).layers[0].decoder.rules

    def smoothed(signal):
        scores = spotter(signal[None])[0].tolist()
        return rules.smoothed(scores, paper.smoothing_before, paper.smoothing_after)

    training = np.ma.masked_invalid(smoothed(TRAINING))
    high, low, relative = training.max(0), training.min(0), 1 - spotter.threshold
    thresholds = high - relative * (high - low)  # Equation 6
    windows = paper.peak_before, paper.peak_after
    expected = rules.peaks(smoothed(SIGNAL), *windows, thresholds, paper.least_distance)
    assert np.array(spotter.layers[0].decoder.ranges) == pytest.approx(np.c_[low, high], rel=1e-4)
    assert [(e.end_frame, "ab".index(e.label)) for e in spotter.spot(SIGNAL)] == expected
    assert [frame for frame, _ in expected] == pytest.approx([e.end_frame for e in TRUTH], abs=10)


STEPS = {"faster": [1 / 60], "slower": [1 / 20], "uneven": [0.033, 0.067, 0.033, 0.01]}


@pytest.mark.parametrize("steps", STEPS)
def test_events_keep_the_sources_frames_and_times(steps):
    times = np.resize(STEPS[steps], 1000).cumsum()
    times = times[times < len(SIGNAL) / FPS]
    signal = np.stack([np.interp(times * FPS, range(len(SIGNAL)), c) for c in SIGNAL.T], 1)
    events = fitted("gaussian").spot(ArrayRecording(signal, times=100 + times))
    bounds = [times.searchsorted([e.start_frame / FPS, e.end_frame / FPS]) for e in TRUTH]
    assert_found(events, [Event(e.label, *own) for e, own in zip(TRUTH, bounds, strict=True)])
    for event in events:
        frames = [event.start_frame, event.end_frame, event.emitted_frame]
        assert [event.start_s, event.end_s, event.emitted_s] == (100 + times[frames]).tolist()


@DEFAULTS
def test_frames_after_a_long_gap_keep_their_numbers_and_times(kind):
    stream, cut, dropped = fitted(kind).stream(), TRUTH[1].end_frame + 15, 90_000
    events = stream.push(SIGNAL[:cut]) + stream.push(SIGNAL[cut:], first_frame=cut + dropped)
    later = [Event(e.label, e.start_frame + dropped, e.end_frame + dropped) for e in TRUTH[2:]]
    assert_found(events + stream.flush(), TRUTH[:2] + later)
    assert events[2].end_s == events[2].end_frame / FPS


@pytest.mark.parametrize("order", [1, -1])
def test_a_channel_of_only_one_recording_is_left_out_in_any_order(order):
    wider = ArrayRecording(torch.cat([TRAINING + 0.01, TRAINING[:, :1]], 1), channels="xyzb")
    spotter = fit([wider, ArrayRecording(TRAINING, channels="xyz")][::order], [LABELS] * 2)
    assert spotter.channels == ("x", "y", "z")
    assert any("have b: left out" in note for note in spotter.summary.notes)


def test_channels_are_matched_by_name():
    spotter = fit([ArrayRecording(TRAINING, channels="xyz")], [LABELS])
    shuffled = ArrayRecording(SIGNAL[:, [2, 0, 0, 1]], channels=["Z", "extra", "x", "y"])
    assert_found(spotter.spot(SIGNAL), TRUTH)
    assert_same(spotter.spot(shuffled), spotter.spot(SIGNAL))
    with pytest.raises(InputError, match=r"wrist.csv: the model needs the channels z,"):
        spotter.spot(ArrayRecording(SIGNAL, channels="xyw", name="wrist.csv"))


@pytest.mark.parametrize(
    ("signal", "message"), [(SIGNAL[:, :2], "has 2 channels"), (1000 * SIGNAL, "units differ")]
)
def test_other_channels_or_units_are_refused_by_name(signal, message):
    with pytest.raises(InputError, match=f"wrist.csv: .*{message}"):
        fitted("gaussian").spot(ArrayRecording(signal, name="wrist.csv"))


def test_a_damaged_recording_yields_its_events_before_it_raises():
    class Damaged(ArrayRecording):
        def chunks(self, max_side=None):
            yield from super().chunks()
            raise DamagedRecordingError("cut off")

    events = []
    with pytest.raises(DamagedRecordingError):
        events.extend(fitted("gaussian").watch(Damaged(SIGNAL[: TRUTH[1].end_frame + 1])))
    assert_found(events, TRUTH[:2])


@pytest.mark.parametrize("kind", ["neural", "pooled"])
def test_curves_reach_a_gesture_that_ends_with_the_recording(kind):
    seen = inspect(fitted(kind), SIGNAL[: TRUTH[0].end_frame + 1], thresholds=[])
    assert seen.curves["a", None][-1] > 0.5
