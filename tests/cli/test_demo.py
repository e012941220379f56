import re
from functools import partial

import pytest

from torchspot import demo

SHORT = {"REPEATS_A_TAKE": 1, "TEST_REPEATS": 1, "TRAINING_FRAMES": 700, "TEST_FRAMES": 200}


@pytest.mark.parametrize("subject", [[], ["hits"]], ids=["gestures", "hits"])
def test_a_short_demo_prints_the_score_of_the_files_it_leaves(subject, cli, tmp_path, monkeypatch):
    for name, value in SHORT.items():
        monkeypatch.setattr(demo, name, value)
    spotter = partial(demo.GestureSpotter, emissions="gaussian", folds=2)
    monkeypatch.setattr(demo, "GestureSpotter", spotter)
    monkeypatch.setattr(demo, "HitDetector", partial(demo.HitDetector, training_steps=30))
    result = cli("demo", *subject, "--out", tmp_path)
    assert result.status == 0, result.err
    scored = cli("score", tmp_path / "test.csv", tmp_path / "events.csv").out
    assert re.findall(" total .*", scored)[0] in result.out
    assert cli("info", tmp_path / "model.safetensors").status == 0
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")
