import json

import pytest


def test_each_person_gets_figures(cli, signals):
    options = "--by", "subject", "--config", signals / "quick.toml", "--json"
    result = cli("evaluate", signals / "labels.csv", *options)
    figures = json.loads(result.out)
    assert (result.status, result.err) == (0, "")
    matched = {name: part["total"]["matched"] for name, part in figures["parts"].items()}
    assert matched == {"ann": 6, "bob": 6, "cy": 6}
    assert figures["pooled"]["classes"]["push"]["true"] == 9


def test_one_video_is_cut_into_folds(cli, videos):
    result = cli("evaluate", videos / "labels.csv", "--folds", 2, "--config", videos / "quick.toml")
    rows = {" ".join(line.split()[:-7]): line.split()[-7:] for line in result.out.splitlines()}
    assert [rows[name][0] for name in ("fold 1", "fold 2", "right", "total")] == [*"4448"]
    assert float(rows["total"][-1]) > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--by subject", "has no subject"), ("--folds 1", "2 folds"), ("--iou 0", "--iou")],
)
def test_mistakes(cli, videos, options, cause):
    assert cli("evaluate", videos / "labels.csv", *options.split()).refused(cause)
