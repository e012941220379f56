"""Events do not depend on how frames and streams are grouped, and come on time."""

import copy
import math
import pickle

import pytest
import torch
from torch.testing import assert_close

from tests.gestures.toys import EVERY_KIND, FPS, SIGNAL, TRUTH, assert_same, fitted, performance
from torchspot import GestureSpotter, InputError


def pushed(stream, signal, size):
    return [event for chunk in signal.split(size) for event in stream.push(chunk)]


@EVERY_KIND
@pytest.mark.parametrize("size", [7, 1000])
def test_chunks_give_the_events_of_spot(kind, size, device):
    stream = copy.deepcopy(fitted(kind)).to(device).stream()
    events = pushed(stream, SIGNAL, size) + stream.push(SIGNAL[:0]) + stream.flush()
    assert [event.label for event in events] == list("abba")
    assert_same(events, fitted(kind).spot(SIGNAL))


@EVERY_KIND
@pytest.mark.parametrize("fps", [FPS, 60])
def test_an_event_is_emitted_at_the_frame_whose_push_returns_it(kind, fps):
    signal = SIGNAL[(torch.arange((TRUTH[1].end_frame + 2) * fps // FPS) * FPS) // fps]
    stream, buffer, events = fitted(kind).stream(fps=fps), torch.empty(1, 3), []
    for number, frame in enumerate(signal):
        new = stream.push(buffer.copy_(frame))
        assert all(event.emitted_frame == number for event in new)
        events += new
    assert events
    last = stream.flush()
    assert all(event.emitted_frame == len(signal) - 1 for event in last)
    assert_same(events + last, fitted(kind).spot(signal, fps=fps))


@EVERY_KIND
def test_what_follows_changes_no_event_already_emitted(kind):
    shared = TRUTH[2].start_frame + 10
    other = torch.cat([SIGNAL[:shared], performance("aa", seed=2)[0][35:]])
    early = [[e for e in fitted(kind).spot(s) if e.emitted_frame < shared] for s in (SIGNAL, other)]
    assert len(early[0]) == 2
    assert_same(*early)


@EVERY_KIND
def test_memory_is_constant(kind):
    stream, sizes = fitted(kind).stream(), []
    for _ in range(30):
        stream.push(SIGNAL)
        sizes.append(len(pickle.dumps(stream)) if len(sizes) in (9, 29) else 0)
    assert sizes[29] <= sizes[9] + 64  # Counters take a few more digits.


@EVERY_KIND
@pytest.mark.parametrize("spare", [0, 0.2])
def test_the_maximum_delay_holds(kind, spare):
    most = fitted(kind).least_delay + spare
    events = fitted(kind).spot(SIGNAL, max_delay=most, threshold=0)
    assert 0 <= max(event.emitted_s - event.end_s for event in events) <= most + 1e-9


def test_the_least_delay_is_taken_as_it_is_shown():
    model = copy.deepcopy(fitted("neural"))
    model.fps *= 0.99999  # As a logger's clock gives it.
    assert (shown := model.describe()["least_delay_s"]) < model.least_delay
    assert model.spot(SIGNAL, max_delay=shown) == model.spot(SIGNAL, max_delay=model.least_delay)


@EVERY_KIND
def test_a_delay_that_cannot_be_kept_is_refused(kind):
    with pytest.raises(InputError, match="needs a delay of at least"):
        fitted(kind).stream(max_delay=fitted(kind).least_delay - 0.01)


@EVERY_KIND
def test_a_batch_of_streams_equals_single_streams(kind):
    batch = torch.stack([SIGNAL, SIGNAL.roll(25, 0), 0 * SIGNAL])
    streams = fitted(kind).streams(3)
    results = [*map(streams.push, batch.split(50, 1)), streams.flush()]
    for number, signal in enumerate(batch):
        assert_same([e for result in results for e in result[number]], fitted(kind).spot(signal))


@EVERY_KIND
def test_scores_of_a_nan_padded_batch_equal_single_runs(kind, device):
    spotter, lengths = copy.deepcopy(fitted(kind)).to(device), [50, 0, 100]
    batch = torch.full((3, 100, 3), torch.nan)
    batch[0, :50], batch[2] = SIGNAL[:50], SIGNAL[60:160]
    scores = spotter(batch, torch.tensor(lengths))
    assert (scores.shape, scores.device.type) == ((3, 100, 2), device.type)
    for own, clip, length in zip(scores, batch, lengths, strict=True):
        assert_close(own[:length], spotter(clip[None, :length])[0], rtol=1e-4, atol=1e-4)
        assert (own[length:] == -math.inf).all()


@EVERY_KIND
def test_no_tensor_is_made_on_the_default_device(kind):
    expected = fitted(kind).spot(SIGNAL, fps=24)
    with torch.device("meta"):
        assert fitted(kind).spot(SIGNAL, fps=24) == expected


def test_misuse_is_named():
    spotter = fitted("gaussian")
    stream = spotter.stream()
    stream.push(SIGNAL[:2], times=[1.0, 1.04])
    mistakes = {
        "must go forward": lambda: stream.push(SIGNAL[:1], times=[1.04]),
        "was flushed": lambda: (stream.flush(), stream.push(SIGNAL)),
        "2 streams take": lambda: spotter.streams(2).push(SIGNAL[None]),
        "at least one stream": lambda: spotter.streams(0),
        "from 0 to 1": lambda: spotter.spot(SIGNAL, threshold=50),
        "frame rate is 0": lambda: spotter.spot(SIGNAL, fps=0),
        "not trained": lambda: GestureSpotter().spot(SIGNAL),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InputError, match=message):
            mistake()


def test_a_sensor_stuck_in_the_middle_of_a_gesture_gives_no_event():
    signal, (event,) = performance("a", seed=3)
    middle = event.start_frame + 8
    stuck = torch.cat([signal[:middle], signal[middle].expand(2000, -1), signal[middle:]])
    assert all(event.length < 100 for event in fitted("gaussian").spot(stuck))
