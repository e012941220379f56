"""Smoothing and peaks, whole and streamed, against the paper's rules in scalar form."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.ops import rules
from torchspot.ops.peaks import find_peaks, smooth
from torchspot.pipeline.peaks import PeakPicker, PeakRules

SEEDS, FRAMES = st.integers(0, 999), st.integers(0, 6)


def scores_with_ties_and_holes(seed):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randint(8, (2, 50, 3), generator=generator).double()
    scores[torch.rand(2, 50, generator=generator) < 0.1] = -math.inf
    scores[:, :4, 1] = -math.inf
    return scores


def of_stream(stream, streams, frames, models, *_):
    return list(zip(*(c[streams == stream].tolist() for c in (frames, models)), strict=True))


@given(SEEDS, st.tuples(FRAMES, FRAMES), st.tuples(FRAMES, FRAMES))
def test_smoothing_is_equation_5_with_each_streams_own_window(seed, before, after):
    scores = scores_with_ties_and_holes(seed)
    expected = list(map(rules.smoothed, scores.tolist(), before, after))
    actual = smooth(scores, torch.tensor(before), torch.tensor(after))
    assert_close(actual, scores.new_tensor(expected))


@given(SEEDS, st.tuples(FRAMES, FRAMES), st.tuples(FRAMES, FRAMES), st.booleans())
def test_peaks_follow_rules_1_to_3(seed, before, after, rejecting):
    scores = scores_with_ties_and_holes(seed)
    least = [3.0, 6.0, 5.0] if rejecting else [-math.inf] * 3
    thresholds = torch.tensor(least) if rejecting else None
    found = find_peaks(scores, torch.tensor(before), torch.tensor(after), thresholds)
    for stream, own in enumerate(scores.tolist()):
        assert of_stream(stream, *found) == rules.peaks(own, before[stream], after[stream], least)


@given(SEEDS, st.tuples(*[FRAMES] * 5), st.sampled_from([1, 7, 50]))
def test_a_stream_of_scores_follows_all_four_rules(seed, durations, size):
    scores, least = scores_with_ties_and_holes(seed), [3.01, 4.01, 2.01]
    settings = PeakRules(**dict(zip(PeakRules.model_fields, durations, strict=True)))
    picker = PeakPicker(settings, torch.tensor(least), 2)
    pushed = [picker.push(chunk) for chunk in scores.split(size, 1)]
    pushed.append(picker.push(None))
    for stream, own in enumerate(scores.tolist()):
        own = rules.smoothed(own, *durations[:2])
        expected = rules.peaks(own, *durations[2:4], least, durations[4])
        assert [peak for found in pushed for peak in of_stream(stream, *found)] == expected


@pytest.mark.parametrize("time", [0, 1, 200])
def test_a_flat_score_has_no_peak(time, device):
    scores = 5 + 1e-5 * torch.randn(2, time, 3, device=device)
    found = find_peaks(smooth(scores, 3, 1), 4, 1)
    assert len(found.frames) == 0
    assert found.frames.device == scores.device
