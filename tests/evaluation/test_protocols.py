import csv
from collections import defaultdict
from dataclasses import astuple

import pytest

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.protocols import morguet_lang, shrec21
from torchspot.events import Event


def test_morguet_lang_judges_ends():
    truth = [Event("a", 0, 69), Event("b", 200, 269)]
    found = [Event("a", 100, 104), Event("b", 200, 305), Event("b", 0, 69)]
    parts = [Comparison(truth, found, frames=90_000, fps=50)]
    assert astuple(morguet_lang(parts, tau_se=10, tau_pe=3)) == (2, 1, 2, 0.5, 2, 35, 45, 48)
    assert morguet_lang(parts, tolerance=36).recognition_rate == 1


def test_shrec_rules():
    truth = [Event("a", 0, 10), Event("b", 20, 30), Event("b", 50, 60)]
    covers_two, covers_half, unknown = Event("a", 0, 40), Event("b", 55, 60), Event("c", 50, 60)
    result = shrec21([Comparison(truth, [covers_two, covers_half, unknown])])
    assert (result.detected, result.misclassified, result.false_positives) == (1, 1, 1)
    assert result.left_out == {"c": 1}
    assert result.jaccard == pytest.approx((10 / 40 + 0.5 / 5) / 2)


def read(path):
    files = defaultdict(list)
    for row in csv.DictReader(path.read_text().splitlines()):
        event = Event(row["label"], int(row["start_frame"]), int(row["end_frame"]))
        files[(path.parent / row["file"]).resolve()].append(event)
    return files


@pytest.mark.parametrize(
    ("run", "labels", "expected"),
    [
        (1, "test_contest", (288, 305, 202, 30, 73, 0.7014, 0.3576)),
        (2, "test_contest", (288, 356, 198, 36, 123, 0.6875, 0.5521)),
        (3, "test_contest", (288, 284, 210, 17, 57, 0.7292, 0.2569)),
        (1, "test", (270, 265, 173, 9, 83, 0.6407, 0.3407)),
        (2, "test", (270, 323, 168, 19, 137, 0.6222, 0.5778)),
        (3, "test", (270, 251, 177, 4, 70, 0.6556, 0.2741)),
    ],
)
def test_shrec_scores_of_a_contest_entry(data, run, labels, expected):
    truth = read(data / f"shrec2021/{labels}.csv")
    found = read(data / f"shrec2021/contest_entry/run{run}.csv")
    result = shrec21(Comparison(events, found[file]) for file, events in truth.items())
    assert astuple(result)[:7] == pytest.approx(expected, abs=5e-5)
