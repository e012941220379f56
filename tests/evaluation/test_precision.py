import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.precision import average_precision, map_over_ious, map_over_tolerances
from torchspot.events import Event


@pytest.mark.parametrize("missed", [0, 7])
def test_agrees_with_scikit_learn_with_ties(missed):
    rng = np.random.default_rng(0)
    confidence = rng.random(200).round(1)
    correct = rng.random(200) < confidence
    true = correct.sum() + missed
    expected = average_precision_score(correct, confidence) * correct.sum() / true
    assert average_precision(confidence, correct, true) == pytest.approx(expected)


def test_ranks_across_recordings_and_counts_undetected_classes():
    parts = [
        Comparison([Event("a", 0, 9), Event("b", 20, 29)], [Event("a", 4, 9, 0.5)], fps=10),
        Comparison([], [Event("a", 0, 9, 0.9)], fps=10),
    ]
    assert map_over_ious(parts, [0.6, 0.7]) == {0.6: 0.25, 0.7: 0}
    assert map_over_tolerances(parts, [0.1, 0.2]) == {0.1: 0, 0.2: 0.25}


def test_no_detections():
    assert map_over_ious([Comparison([Event("a", 0, 9)], [])], [0.5]) == {0.5: 0}
