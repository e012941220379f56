import numpy as np
import pandas as pd
import pytest
import torch

import torchspot
from tests.gestures.toys import FPS, PRESET, performance
from tests.hits import scenes
from torchspot import Comparison, Event, GestureSpotter, HitDetector, InputError
from torchspot.evaluation.grids import central_best_row, nested, split_grid, winning_edges
from torchspot.evaluation.matching import match
from torchspot.evaluation.protocols import morguet_lang
from torchspot.evaluation.tally import Intervals, tally
from torchspot.gestures import preset
from torchspot.hits.preset import Pers
from torchspot.training import labelled
from torchspot.training.examples import Examples


def noisy(seed):
    signal, events = performance("abbaab", seed)
    noise = torch.randn(signal.shape, generator=torch.Generator().manual_seed(seed))
    return signal + 1.2 * noise, events


SIGNALS, LABELS = zip(*map(noisy, range(3)), strict=True)
PEOPLE = ["ann", "bob", "cy"]


def sweep(grid, **options):
    return torchspot.sweep(grid, SIGNALS, LABELS, fps=FPS, subjects=PEOPLE, **options)


def single_settings(result, grid, row):
    return nested(split_grid(grid)[0] | {name: row[name] for name in result.swept})


@pytest.mark.parametrize("room", [3000, 1 << 22], ids=["cut", "whole"])
def test_each_row_of_the_preset_equals_a_single_run(room, device, monkeypatch):
    monkeypatch.setattr("torchspot.evaluation.search.CPU_BATCH", room)
    paper = {
        "normalisation": ["N1", "N2"],
        "entry_spread": [0, 9],
        "constant_length": [4, "0.4s"],
        "smoothing_before": [0, 5],
        "smoothing_after": [0, 2],
        "peak_before": [2, 10],
        "peak_after": [1, 4],
        "least_distance": [0, 40],
        "relative_threshold": [0.1, 0.6],
        "background": [0, 4],
    }
    grid = PRESET | {"paper": paper}
    result = sweep(grid, device=device)
    assert len(result.table) == 2**10 and result.table.f1.nunique() > 30
    monkeypatch.setattr(Examples, "can_hold_out", False)  # A single run has nothing to choose.
    for row in result.table.sample(6, random_state=room).to_dict("records"):
        parts = []
        for held in range(3):
            others = [[each[n] for n in range(3) if n != held] for each in (SIGNALS, LABELS)]
            spotter = GestureSpotter(FPS, **single_settings(result, grid, row)).to(device)
            found = spotter.fit(*others).spot(SIGNALS[held])
            parts.append(Comparison(LABELS[held], found, len(SIGNALS[held]), FPS))
        single = morguet_lang(
            parts,
            tolerance=np.median([event.length for events in LABELS for event in events]) / 2,
            tau_se=row["paper.smoothing_after"],
            tau_pe=row["paper.peak_after"],
        )
        assert row["recall"] == single.recognition_rate, row
        assert row["false_per_keyword_hour"] == pytest.approx(single.false_accepts_per_keyword_hour)
        if single.recognised:
            assert row["total_delay"] == pytest.approx(single.total_delay_frames)


def test_each_row_of_the_default_model_equals_a_single_run(device):
    grid = {"emissions": "gaussian", "states": [3, 6], "entry_weight": [-20, 0], "bonus": [0, 3]}
    grid["threshold"] = [0.05, 0.8]
    result = sweep(grid, device=device)
    assert len(result.table) == 16 and result.table.f1.nunique() > 3
    assert result.model.summary.expected_f1 == result.table.f1.max()
    for row in result.table.iloc[::3].to_dict("records"):
        spotter = GestureSpotter(FPS, **single_settings(result, grid, row)).to(device)
        assert spotter.fit(SIGNALS, LABELS, subjects=PEOPLE).summary.expected_f1 == row["f1"]


def test_hits_are_searched_as_their_training_searches_them(device):
    positions, hits = scenes.rally(900, 0)
    data = [positions + 0.3 * torch.randn_like(positions)], [hits]
    grid = {"preset": "pers", "coarse": {"smoothing": [1, 5], "window": range(5, 16, 5)}}
    result = torchspot.sweep(grid, *data, fps=scenes.FPS, split=True, device=device)
    chosen = HitDetector(scenes.FPS, **grid).to(device).fit(*data).layers[0].scorer.scales[0].chosen
    same = (result.table[[f"coarse.{name}" for name in chosen]] == [*chosen.values()]).all(axis=1)
    assert result.table[same].total_rate.item() == result.best.total_rate.item()
    assert result.model.layers[0].scorer.scales[0].chosen == nested(result.settings)["coarse"]

    result = torchspot.sweep({"training_steps": [2, 12]}, *data, fps=scenes.FPS, device=device)
    assert result.model.summary.expected_f1 == result.table.f1.max()


def test_each_stage_runs_once_for_what_it_depends_on(monkeypatch):
    calls = []
    for module, name in ((labelled, "measure"), (preset, "fit_preset_bank")):

        def counted(*arguments, name=name, real=getattr(module, name)):  # noqa: B008
            calls.append(name)
            return real(*arguments)

        monkeypatch.setattr(module, name, counted)
    result = sweep(PRESET | {"states": [4, 6], "paper": {"peak_after": [1, 2]}}, split=True)
    final = len(PEOPLE) + 1  # A bank for each fold, and one on all.
    assert calls == ["measure"] * 3 + ["fit_preset_bank"] * (2 + final)
    assert set(result.swept) > {"paper.entry_spread", "paper.relative_threshold"}


def rated(figure):
    axes = [0, 1, 2, 10, 90], [3, 4, 5], ["N1", "N2"]
    table = pd.MultiIndex.from_product(axes, names=[*"abc"]).to_frame(index=False)
    return table.assign(f1=figure)


@pytest.mark.parametrize(
    ("figure", "chosen", "edges"),
    [
        (1.0, (2, 4), {}),
        (lambda t: 1.0 * (t.a > 1), (10, 4), {}),
        (lambda t: 1.0 * (t.a > 2), (90, 4), {}),
        (lambda t: t.a / 100, (90, 4), {"a": 90}),
        (lambda t: -abs(t.a - 1) - t.b + (t.c == "N2"), (1, 3), {"b": 3}),
    ],
)
def test_ties_go_to_the_middle_and_only_an_edge_that_wins_is_named(figure, chosen, edges):
    table = rated(figure)
    best = central_best_row(table, [*"abc"], "f1")
    assert (best.a.item(), best.b.item()) == chosen
    assert winning_edges(table, best, [*"abc"], "f1") == edges


def test_two_values_have_no_edge():
    table = rated(lambda t: t.b).query("b < 5")
    assert winning_edges(table, central_best_row(table, [*"abc"], "f1"), [*"abc"], "f1") == {}


def test_each_scale_has_its_own_edges_and_shared_ties_go_to_the_middle():
    scales = [
        pd.DataFrame(
            {"scale": "coarse", "coarse.window": [3, 5, 7], "total_rate": [0.5, 0.6, 0.7]}
        ),
        pd.DataFrame({"scale": "fine", "fine.size": [4, 6, 8], "total_rate": [0.8, 0.9, 0.8]}),
    ]
    parts = [rows.assign(window=window) for rows in scales for window in (40, 60, 80)]
    table, swept = pd.concat(parts, ignore_index=True), ["window", "coarse.window", "fine.size"]
    best = Pers.best(table, ["window"], swept)
    assert [*best.window] == [60, 60]
    rows = (best.loc[[index]] for index in best.index)
    edges = [winning_edges(Pers.rivals(table, row), row, swept, "total_rate") for row in rows]
    assert edges == [{"coarse.window": 7}, {}]


def test_a_number_in_quotes_is_a_number_as_in_a_config_file():
    result = sweep(PRESET | {"paper": {"relative_threshold": ["0.1", 0.2]}}, split=True)
    assert set(result.table["paper.relative_threshold"]) == {0.1, 0.2}


def test_the_fine_scale_is_not_silently_dropped_without_video():
    positions, hits = scenes.rally(600, 0)
    grid = {"preset": "pers", "fine": {"crop": [32, 48]}}
    with pytest.raises(InputError, match="needs video"):
        torchspot.sweep(grid, [positions], [hits], fps=scenes.FPS)


def test_a_setting_that_cannot_be_trained_costs_only_its_rows():
    result = sweep(PRESET | {"states": [900, 4]}, split=True)
    assert set(result.table.states) == {4} and "With states = 900: " in result.skipped[0]
    with pytest.raises(InputError, match="Use fewer states"):
        sweep(PRESET | {"states": [900, 901]})


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"statse": [1, 2]}, "no setting 'statse'"),
        ({"states": [3, 0]}, "states is 0"),
        ({"states": []}, "from 1 to"),
        ({"seed": range(10**15)}, "from 1 to"),
        ({"bonus": {"from": 0, "to": 3, "step": 1e-300}}, "from 1 to"),
        ({"bonus": {"from": 0, "to": "3s"}}, "positive step"),
        ({"seed": range(100), "states": range(1, 100)}, "9,900 trainings"),
        (
            PRESET | {"paper": dict.fromkeys(["peak_before", "peak_after"], range(2000))},
            "4,000,000",
        ),
        (PRESET | {"paper": {"peak_before": [10**9]}}, "100000 frames"),
        (PRESET | {"threshold": [0.1, 0.2]}, "default model"),
        ({"paper": {"peak_after": [1, 2]}}, 'Add preset = "morguet-lang"'),
        ({"paper": {"background": [0, 2]}}, 'Add preset = "morguet-lang"'),
        (PRESET | {"paper": {"peak_afetr": [1, 2]}}, "There are: normalisation"),
        (PRESET | {"paper": [{"peak_after": 1}, {"peak_after": 2}]}, "list of tables"),
        ({"states": {"from": 9, "to": 5}}, "smaller number first"),
        ({"preset": "pers"}, "pers from instants"),
        ({"preset": ["morguet-lang"]}, "one at a time"),
    ],
)
def test_wrong_grids_are_refused(grid, cause):
    with pytest.raises(InputError, match=cause):
        sweep(grid)


@pytest.mark.parametrize("tolerance", [None, 12])
def test_tally_equals_match_for_each_stream_and_variant(tolerance):
    random = np.random.default_rng(0)

    def events(count):
        columns = random.integers([0, 0, 10, 0], [2, 300, 30, 4], (count, 4)).tolist()
        return [Event("ab"[label], at, at + n, sure / 4) for label, at, n, sure in columns]

    truth, found = events(25), events(200)
    streams, kept = random.integers(3, size=200), random.random((4, 200)) < 0.6
    sides = Intervals.of(truth, "ab"), Intervals.of(found, "ab")
    counts = tally(*sides, np.array([e.confidence for e in found]), streams, kept, 3, tolerance)
    for variant, stream in np.ndindex(4, 3):
        own = [found[n] for n in np.flatnonzero(kept[variant] & (streams == stream))]
        matches = match(truth, own, tolerance=tolerance, position=lambda event: event.end_frame)
        pairs = pd.Series(matches).dropna().astype(int).items()
        delays = [own[j].end_frame - truth[i].end_frame for j, i in pairs]
        assert counts[variant, stream].tolist() == [25, len(own), len(delays), sum(delays)]
