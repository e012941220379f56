"""A camera that leaves its view is named, since every change then passes for a person."""

import warnings

import numpy as np
import pytest
import torch

import torchspot
from tests.frontends.films import FPS, film, pacing
from torchspot import ArrayRecording
from torchspot.errors import InputWarning
from torchspot.tracking import track

FIGURES = pacing(7 * FPS)


def test_a_cut_is_named_with_its_frame(device):
    frames = torch.cat([film(FIGURES[: 4 * FPS]), film(FIGURES[4 * FPS :], seed=1)])
    with pytest.warns(InputWarning, match=r"match: .* about 3 s, first near frame 60,"):
        track(ArrayRecording(frames, fps=FPS, name="match"), device=device)


def test_a_hit_model_warns_of_a_pan():
    frames = film(FIGURES, np.arange(len(FIGURES))[:, None] * (0.3, 0, 0))
    with pytest.warns(InputWarning, match="the camera moves"):
        torchspot.load("badminton_hits").spot(ArrayRecording(frames, fps=FPS))


def test_a_dimmer_light_and_a_brief_cover_are_no_move():
    frames = film(FIGURES)
    frames[4 * FPS :] //= 2
    frames[FPS - 5 : FPS + 5] = 0
    with warnings.catch_warnings(action="error"):
        track(ArrayRecording(frames, fps=FPS))
