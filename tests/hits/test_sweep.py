import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression

from tests.hits.scenes import FPS, named, rally
from torchspot import Event
from torchspot.hits import sweep
from torchspot.hits.reading import read_material
from torchspot.hits.scales import CoarseScale, FineScale
from torchspot.hits.settings import CoarseGrid, FineGrid, HitSettings
from torchspot.ops.projections import best_split


def tape_of(positions, events, **given):
    return read_material(
        [named(positions, "0", "1")], [events], HitSettings(), fps=FPS, **given
    ).tape


def single_run(scale, tape):
    trained, tested = (tape.samples.where((tape.samples.folds == 0) == held) for held in (0, 1))
    scale.fit(tape, trained)
    threshold = best_split(scale.score(tape, trained.places)[:, 0], trained.is_hit)
    right = ((scale.score(tape, tested.places)[:, 0] > threshold) == tested.is_hit).double()
    return [float(part.mean()) for part in (right[tested.is_hit], right[~tested.is_hit], right)]


def check_rows(table, scale, tape):
    assert table.total_rate.nunique() > 1
    for row in table.to_dict("records"):
        rates = [row.pop(name) for name in sweep.RATES]
        assert rates == pytest.approx(single_run(scale(**row, labels=len(tape.labels)), tape)), row


@pytest.fixture(params=[1, 1 << 22], ids=["cut", "whole"])
def batches(request, monkeypatch):
    monkeypatch.setattr("torchspot.evaluation.search.CPU_BATCH", request.param)


def test_each_coarse_row_equals_a_single_run(batches, device):
    positions, hits = rally(1500, 0)
    tape = tape_of(positions + 0.5 * torch.randn_like(positions), hits, device=device)
    rows = sweep.settings_table(CoarseGrid(smoothing=[1, 4], window=[6, 19], delay=[-9, 0, 3]), FPS)
    check_rows(sweep.sweep_coarse(tape, rows[::-1]), CoarseScale, tape)


def test_each_fine_row_equals_a_single_run(batches, material):
    values = FineGrid(crop=[40, 80], size=5, length=[1, 4], delay=[-7, 2], change=[0, 1])
    table = sweep.sweep_fine(material.tape, sweep.settings_table(values, 25))
    check_rows(table, FineScale, material.tape)


def test_sliding_scores_equal_those_of_the_samples(paper, material):
    tape, places = material.tape, material.tape.samples.places
    scorer = paper.layers[0].scorer
    for scale in scorer.scales:
        offsets = torch.arange(scale.offsets[0] - 2, scale.offsets[-1] + 1)
        paths, images = (tape.around(part, places, offsets) for part in (tape.paths, tape.images))
        sliding = scale(paths, scorer.encode(images.flatten(-2)))[:, 2]
        torch.testing.assert_close(sliding, scale.score(tape, places), atol=1e-3, rtol=1e-4)


def test_settings_are_frames_or_seconds():
    values = CoarseGrid(smoothing=0, window=["0.2s", 10], delay="-0.1s", chord=0)
    rows = sweep.settings_table(values, 50).to_dict("records")
    assert rows == [{"smoothing": 1, "window": 10, "delay": -5, "chord": 0}]


def test_negatives_lie_midway_between_one_players_counted_hits():
    moments = [(20, "0"), (50, "1"), (80, "0"), (120, "0"), (190, "0"), (250, "0")]
    events = [Event("hit", frame, frame, actor=actor) for frame, actor in moments]
    markers = [Event("_labelled", 0, 299, actor="0"), Event("_ignore", 180, 199)]
    samples = tape_of(rally(400, 0)[0], events + markers).samples
    assert samples.places[samples.is_hit].tolist() == [20, 80, 120, 250]
    assert samples.places[~samples.is_hit].tolist() == [50, 100, 150, 275]


def test_folds_keep_people_apart_and_hold_a_quarter_each():
    positions, hits = rally(1500, 0)
    samples = tape_of(positions, hits).samples
    assert (samples.folds.bincount() / len(samples.folds) - 0.25).abs().max() < 0.05
    given = {"fps": FPS, "subjects": "abca"}
    tape = read_material([positions + n for n in range(4)], [hits] * 4, HitSettings(), **given).tape
    assert tape.folds.view(4, -1).unique(dim=1).tolist() == [[0], [1], [2], [0]]


def test_the_holdout_equals_a_loop_of_regressions(device):
    is_hit = torch.arange(100) < 50
    scores = torch.randn(100, 2) + is_hit[:, None]
    rates = sweep.fusion_holdout(scores.to(device), is_hit.to(device), repeats=5, seed=3)
    orders = torch.rand(5, 100, generator=torch.Generator().manual_seed(3)).argsort().numpy()
    x, y = scores.numpy(), is_hit.numpy()
    for (learnt, tested), row in zip((np.split(o, [20]) for o in orders), rates, strict=True):
        said = LinearRegression().fit(x[learnt], y[learnt]).predict(x[tested]) > 0.5
        assert row.tolist() == pytest.approx([said[y[tested]].mean(), 1 - said[~y[tested]].mean()])
