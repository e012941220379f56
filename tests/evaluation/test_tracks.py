import numpy as np
import pytest

from torchspot.errors import InputError
from torchspot.evaluation.tracks import TrackScore, score_tracks

TRUTH = np.tile([[0.0, 0], [10, 0]], (10, 1, 1))


def test_a_swap_costs_identity_but_not_detection():
    found = np.concatenate([TRUTH[:3], TRUTH[3:, ::-1]])
    assert score_tracks(TRUTH, 2, found) == TrackScore(1, 1, 0.7, 0.7)


def test_two_positions_in_one_box_count_once():
    assert score_tracks(TRUTH, 2, TRUTH[:, [0, 0, 1]]) == TrackScore(1, 2 / 3, 1, 0.8)


def test_overlapping_boxes_are_matched_as_fully_as_possible():
    assert score_tracks([[[0, 0], [2, 0]]], 4, [[[0.5, 0], [-1, 0]]]).found == 1


def test_no_tracks_score_zero():
    assert score_tracks(TRUTH, 2, TRUTH[:, :0]) == TrackScore(0, 0, 0, 0)


def test_other_frames_are_refused():
    with pytest.raises(InputError, match="same frames"):
        score_tracks(TRUTH, 2, TRUTH[1:])
