import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from torchspot.pipeline.confidence import (
    USUAL_THRESHOLD,
    best_threshold,
    confidence,
    fit_confidence,
)

PRIOR = np.array([0.0, 1.0, -1.0])


def events(weights, count=20_000):
    random = np.random.default_rng(0)
    evidence = random.normal(1, 1, (count, 2))
    return evidence, random.random(count) < 1 / (1 + np.exp(-weights[0] - evidence @ weights[1:]))


def test_many_events_give_scikit_learns_logistic_regression():
    evidence, right = events([-1, 2, -0.5])
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(evidence, right)
    chances = confidence(evidence, fit_confidence(evidence, right, PRIOR))
    assert chances == pytest.approx(peer.predict_proba(evidence)[:, 1], abs=0.002)


def test_no_cue_changes_its_sign():
    assert fit_confidence(*events([-1, 2, 0.5]), PRIOR)[2] == pytest.approx(0, abs=1e-5)


def test_no_events_leave_the_prior_and_flawless_ones_stay_finite():
    assert fit_confidence(*events(PRIOR, 0), PRIOR) == pytest.approx(PRIOR)
    evidence, _ = events(PRIOR, 30)
    chances = confidence(evidence, fit_confidence(evidence, np.ones(30), PRIOR))
    assert 0.9 < chances.mean() < 0.999


def test_the_threshold_leaves_its_usual_value_only_for_a_gain():
    right = np.repeat([True, False], 20)
    assert best_threshold(np.where(right, 0.9, 0.1), right, 20) == (USUAL_THRESHOLD, 1)
    assert best_threshold(np.where(right, 0.9, 0.57), right, 20) == (0.6, 1)


def test_a_threshold_moves_below_the_weakest_event_where_that_admits_no_false_one():
    weak, right = np.array([0.37, 0.38, 0.4, 0.1]), np.array([1, 1, 1, 0])
    assert best_threshold(weak, right, 3) == (0.25, 1)
    assert best_threshold(np.array([0.37, 0.38, 0.4, 0.33]), right, 3) == (0.35, 1)
    assert best_threshold(weak + 0.5 * right, right, 3) == (0.45, 1)
