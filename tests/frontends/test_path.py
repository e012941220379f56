"""One moving point: what is measured of it, and where training thinks of it."""

from functools import cache

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torchspot
from tests.gestures import toys
from torchspot import ArrayRecording, Event, GestureSpotter, InputError, InputWarning
from torchspot.frontends.choice import suitable_kinds
from torchspot.frontends.path import HALTING, LAGS_S, PathFrontEnd

FPS = 50
HEADINGS = {
    "circle": lambda done: 2 * np.pi * done,
    "zed": lambda done: np.where((done > 0.3) & (done < 0.7), -2.4, 0),
}


def drawing(labels, seed=0, speed=1.0, coordinates=2):
    """Return a point that roams, and draws these shapes at any size, and their events."""
    random, steps, events = np.random.default_rng(seed), [], []
    for label in [*labels, None]:
        roaming = random.uniform(0, 7) + random.normal(0, 0.06, 50).cumsum()
        steps += [*(3 * np.hanning(50) * np.exp(1j * roaming)), *np.zeros(10)]
        if label:
            done = np.linspace(0, 1, round(random.uniform(55, 70) / speed))
            events.append(Event(label, len(steps), len(steps) + len(done) - 1))
            steps += [*(random.uniform(1, 6) * np.exp(1j * HEADINGS[label](done))), *np.zeros(10)]
    place = np.cumsum(steps)
    axes = np.stack([place.real, place.imag, 0.5 * place.real], 1)[:, :coordinates]
    return torch.from_numpy(axes + random.normal(0, 0.02, axes.shape)), events


TRAINING, LABELS = drawing([*HEADINGS] * 8)
PATH, TRUTH = drawing([*HEADINGS] * 2, seed=1)


def plain(coordinates=2):
    return PathFrontEnd(range(coordinates), coordinates)


@cache
def fitted():
    return GestureSpotter(FPS, emissions="gaussian").fit([TRAINING], [LABELS])


@pytest.mark.parametrize("rate", [40, 333])
def test_a_circle_gives_its_chords_at_any_rate(rate):
    turning, lags = 3.0, np.array(LAGS_S)
    angles = turning * np.arange(2 * rate) / rate
    circle = torch.from_numpy(np.stack([np.sin(angles), -np.cos(angles)], 1))
    headings, speeds = angles[-1] - turning * lags / 2, np.sinc(turning * lags / 2 / np.pi)
    sure = speeds / (speeds + HALTING)
    turns = sure[:-1] * sure[1:] * np.sin(np.diff(headings))
    expected = [sure * np.cos(headings), sure * np.sin(headings), turns, speeds / (speeds + 1)]
    features = plain().extract(circle, rate)[-1]
    assert features.tolist() == pytest.approx(np.concatenate(expected), abs=1e-3)


@pytest.mark.parametrize("coordinates", [2, 3])
@pytest.mark.parametrize("size", [1e-4, 300])
def test_place_and_size_change_no_feature(coordinates, size, device):
    path, frontend = drawing(HEADINGS, coordinates=coordinates)[0], plain(coordinates)
    moved = frontend.extract((size * path + 1000).to(device), FPS)
    assert_close(moved.cpu(), frontend.extract(path, FPS), atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [1, 7, 90])
def test_chunks_and_other_streams_change_nothing_and_the_state_stays_small(size):
    random = np.random.default_rng(size)
    frames, times = (
        torch.stack([PATH[:300], TRAINING[:300]]),
        random.exponential(0.02, 300).cumsum(),
    )
    frames[0, :5], frames[0, 100:150, 1], frames[1, ::9] = torch.nan, torch.nan, torch.inf
    times[200:] += 5
    state, parts = None, []
    for first in range(0, 300, size):
        part, state = plain()(frames[:, first : first + size], times[first : first + size], state)
        parts.append(part)
    assert_close(torch.cat(parts, 1), torch.cat([plain()(one[None], times)[0] for one in frames]))
    assert state.travel.shape[1] < 80


def test_a_point_that_is_lost_for_long_draws_no_line_to_where_it_returns():
    frames = torch.tensor([[5.0, 5]] * 50 + [[torch.nan] * 2] * 50 + [[90.0, 20]] * 50)
    values = plain()(frames[None], np.arange(150) / FPS)[0][0]
    assert plain().visible(values).tolist() == [True] * 75 + [False] * 25 + [True] * 50
    assert not plain().features(values, values).any()


def test_training_draws_a_clip_anew_as_it_would_be_measured():
    frontend = plain()
    frontend.training_fps = FPS
    values = frontend(PATH[None], np.arange(len(PATH)) / FPS)[0]
    varied = frontend.augment(values, torch.Generator().manual_seed(0))
    drawn = varied[..., 1:3].double().cumsum(1) / FPS
    assert_close(varied, frontend(drawn, np.arange(len(PATH)) / FPS)[0], atol=1e-3, rtol=0)
    assert not torch.allclose(varied, values, atol=0.01)


@pytest.mark.parametrize(
    ("frames", "channels", "kinds"),
    [
        (PATH, None, ["path", "signal"]),
        (PATH.round(), ["Mouse X", "Mouse Y"], ["path", "signal"]),
        (PATH[:, [0, 1, 1]], ["x", "y", "pressure"], ["path", "signal"]),
        (torch.cat([PATH, PATH[-1:].expand(5000, 2)]), None, ["path", "signal"]),
        (PATH[:, None], None, ["path", "pose"]),
        (PATH[:, [0, 1, 1]], ["x", "y", "z"], ["signal", "path"]),
        (toys.TRAINING[:, :2], ["x", "y"], ["signal", "path"]),
        (toys.TRAINING, ["x", "y", "z"], ["signal"]),
        (PATH, ["thumb", "index"], ["signal"]),
        (PATH.repeat(1, 3), [*"xyabcd"], ["signal"]),
        (PATH[:1], None, ["signal"]),
    ],
)
def test_training_tries_it_where_the_channels_look_like_a_point(frames, channels, kinds):
    assert suitable_kinds([ArrayRecording(frames, channels=channels)]) == kinds


def test_shapes_are_found_anywhere_at_any_size_also_after_loading(tmp_path):
    torchspot.save(fitted(), tmp_path / "model.safetensors")
    loaded = torchspot.load(tmp_path / "model.safetensors")
    assert loaded.describe()["features"] == "path"
    toys.assert_found(loaded.spot(PATH), TRUTH, slack=15)
    toys.assert_same(loaded.spot(0.01 * PATH - 700), fitted().spot(PATH))


def test_a_network_finds_shapes_faster_and_slower_than_its_examples():
    settings = toys.SETTINGS["neural"] | {"features": "path", "training_steps": 60}
    spotter = GestureSpotter(FPS, **settings).fit([TRAINING], [LABELS])
    for speed in (0.6, 2):
        path, truth = drawing([*HEADINGS] * 2, seed=2, speed=speed)
        assert torchspot.score([torchspot.Comparison(truth, spotter.spot(path))]).total.f1 == 1


def test_rest_and_jitter_are_no_shape_and_a_point_never_seen_is_named():
    jitter = torch.randn(2000, 2, generator=torch.Generator().manual_seed(0))
    assert fitted().spot(jitter) == fitted().spot(0 * jitter) == []
    with pytest.warns(InputWarning, match=r"pen\.csv: The point is never seen"):
        assert fitted().spot(ArrayRecording(torch.nan * jitter, name="pen.csv")) == []


def test_the_coordinates_are_found_by_name_and_other_frames_are_refused():
    frontend = PathFrontEnd()
    frontend.fit([ArrayRecording(PATH.repeat(1, 2), channels=["tilt_x", "y", "x", "tilt_y"])])
    assert frontend.columns == [2, 1]
    with pytest.raises(InputError, match=r"2 channels, but .* 4"):
        frontend.extract(PATH, FPS)
    with pytest.raises(InputError, match=r"glove\.csv: a path is one point"):
        PathFrontEnd().fit([ArrayRecording(PATH.repeat(1, 2), name="glove.csv")])
