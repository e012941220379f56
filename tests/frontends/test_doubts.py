"""Input in which a model can see nothing is named, and rest and noise are not."""

import warnings

import numpy as np
import pytest
import torch

from tests.frontends.test_pose import poses, with_confidence
from tests.frontends.test_video import masks, video
from tests.gestures import toys
from torchspot import ArrayRecording, InputWarning
from torchspot.frontends.hand import HandFrontEnd
from torchspot.frontends.mask import MaskFrontEnd
from torchspot.frontends.motion import MotionFrontEnd
from torchspot.frontends.pose import PoseFrontEnd
from torchspot.frontends.signal import SignalFrontEnd

NAMES = ("gx", "gy", "gz")


def doubts(frontend, frames, size=1000):
    state = None
    for first in range(0, len(frames), size):
        chunk = frames[None, first : first + size]
        _, state = frontend(chunk, (first + np.arange(chunk.shape[1])) / 25, state)
    return " ".join(frontend.doubts(state, NAMES))


def fitted(frames, kind=SignalFrontEnd):
    frontend = kind()
    frontend.fit([ArrayRecording(frames)])
    return frontend


@pytest.fixture(params=["noise known", "noise unknown"])
def gyroscope(request):
    """A checkpoint of format 1 does not hold the noise, and nor does a model of cut clips."""
    frontend = fitted(toys.TRAINING)
    frontend.noise = frontend.noise if request.param == "noise known" else None
    return frontend


@pytest.mark.parametrize("factor", [57.3, 1 / 57.3, 1 / 1000])
def test_other_units_are_named_however_the_stream_is_cut(gyroscope, factor, device):
    frames = (factor * toys.SIGNAL).to(device)
    said = {doubts(gyroscope.to(device), frames, size) for size in (3, 100, 1000)}
    assert len(said) == 1 and "scale of channels gx, gy, gz differs" in said.pop()


@pytest.mark.parametrize("factor", [57.3, 1 / 57.3])
def test_one_sensor_in_other_units_is_named_alone(factor):
    frames = toys.SIGNAL * torch.tensor([1, factor, 1])
    assert "scale of channel gy differs" in doubts(fitted(toys.TRAINING), frames)


@pytest.mark.parametrize("level", [0, 1e-4, 0.01, 0.1, 3])
@pytest.mark.parametrize("frames", [1, 40, 20_000])
def test_rest_noise_and_drift_raise_no_doubt(gyroscope, level, frames):
    noise = level * torch.randn(frames + 7, 3, generator=torch.Generator().manual_seed(frames))
    filtered = noise.unfold(0, 8, 1).mean(-1)
    for signal in (noise, filtered, noise.cumsum(0) / 200, noise.round(decimals=2)):
        assert doubts(gyroscope, signal, 5000) == ""


def test_gestures_glitches_and_a_knock_at_rest_raise_no_doubt():
    glitches = toys.SIGNAL.clone()
    glitches[[50, 51, 200], 1] = -9999
    sensitive = fitted(toys.TRAINING * torch.where(toys.TRAINING.abs() > 0.5, 1, 0.01))
    knock = 0.001 * torch.randn(500, 3)
    knock[200:220] *= 20
    for signal in (toys.SIGNAL, 0.4 * toys.SIGNAL, 2.5 * toys.SIGNAL, glitches):
        assert doubts(fitted(toys.TRAINING), signal) == ""
    assert doubts(sensitive, knock) == ""


def test_a_channel_without_readings_is_named_unless_training_had_none_either(gyroscope):
    blank = torch.tensor([1, torch.nan, 1])
    assert "no reading of channel gy," in doubts(gyroscope, toys.SIGNAL * blank)
    assert doubts(fitted(toys.TRAINING * blank), toys.SIGNAL * blank) == ""
    once = toys.SIGNAL * blank
    once[-1, 1] = 0.05
    assert doubts(gyroscope, once) == ""


def test_a_doubt_names_the_recording_and_costs_no_event():
    rest = toys.SIGNAL[:30].repeat(3, 1)
    frames = torch.cat([toys.SIGNAL, rest, 57.3 * toys.SIGNAL])
    with pytest.warns(InputWarning, match=r"deg\.csv: The scale of channels 1, 2"):
        events = toys.fitted("gaussian").spot(ArrayRecording(frames, name="deg.csv"))
    toys.assert_found(events[:4], toys.TRUTH)
    with warnings.catch_warnings(action="error"):
        assert toys.fitted("gaussian").spot(rest) == []


def test_a_pose_that_is_never_visible_is_named():
    frames = with_confidence(poses(coordinates=3))
    frontend, unsure = fitted(frames, PoseFrontEnd), frames * torch.tensor([1, 1, 1, 0])
    assert "confidence below" in doubts(frontend, unsure, 50)
    assert doubts(frontend, torch.cat([frames[:1], unsure]), 50) == ""


@pytest.mark.parametrize(
    ("frontend", "frames", "message"),
    [
        (HandFrontEnd(), video, "No hand"),
        (MaskFrontEnd(), masks, "No silhouette"),
        (MotionFrontEnd(), video, "blank"),
    ],
    ids=["hand", "mask", "motion"],
)
def test_a_video_that_shows_nothing_is_named(frontend, frames, message):
    shown = frames()
    empty = shown[:, :1, :1].expand_as(shown)
    assert message in doubts(frontend, empty, 7)
    assert doubts(frontend, torch.cat([shown, empty]), 7) == ""
    assert doubts(frontend, shown[:1].expand_as(shown), 7) == ""
