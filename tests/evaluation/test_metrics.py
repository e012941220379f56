import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import Counts, score
from torchspot.events import IGNORE, Event


def test_rates_agree_with_scikit_learn_on_aligned_slots():
    rng = np.random.default_rng(0)
    slots = rng.choice(list("abc-"), 200), rng.choice(list("ab-"), 200)
    truth, found = (
        [Event(label, 10 * i, 10 * i + 8) for i, label in enumerate(side) if label != "-"]
        for side in slots
    )
    result = score([Comparison(truth, found)])
    for average, ours in {"micro": result.total, "macro": result.mean}.items():
        expected = precision_recall_fscore_support(
            *slots, labels=list("abc"), average=average, zero_division=0
        )
        assert (ours.precision, ours.recall, ours.f1) == pytest.approx(expected[:3])
    assert result.classes["c"].f1 == 0


def test_false_events_are_per_counted_hour():
    found = [Event("a", 10, 20), Event("a", 2000, 2010)]
    known = Comparison([Event(IGNORE, 0, 1799)], found, frames=3600, fps=1)
    assert score([known]).false_per_hour == 2
    assert score([known, Comparison([], [])]).false_per_hour is None


def test_delays_run_from_the_true_end():
    truth = [Event("a", 0, 19), Event("a", 50, 69)]
    found = [Event("a", 0, 18, emitted_frame=24), Event("a", 50, 72, emitted_frame=79)]
    result = score([Comparison(truth, found, fps=10)])
    assert result.end_delay == pytest.approx((0.1, 0.1, 0.3))
    assert result.emission_delay == pytest.approx((0.75, 0.75, 1.0))
    assert score([Comparison(truth, found)]).end_delay is None


def test_instants_are_matched_by_time():
    truth = [Event("hit", 10, 10), Event("hit", 50, 50), Event(IGNORE, 80, 90)]
    parts = [Comparison(truth, [Event("hit", 16, 16), Event("hit", 57, 57)], fps=30)]
    assert score(parts).total == Counts(true=2, found=2, matched=1)
    assert score(parts, tolerance_s=0.3).total.f1 == 1


def test_nothing_scores_zero():
    result = score([Comparison([], [], 0, 50)])
    assert (result.total.f1, result.mean.f1, result.false_per_hour) == (0, 0, None)
