"""What is particular to the method of Perš et al."""

import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.hits.scenes import FPS, named, rally
from torchspot import LDA, Event, HitDetector, InputError
from torchspot.hits.reading import read_material
from torchspot.hits.scales import path_vectors, with_changes
from torchspot.hits.settings import HitSettings


@pytest.mark.parametrize("features", [3, 50])
def test_a_ridge_is_scikit_learns_shrinkage(features):
    generator, classes = torch.Generator().manual_seed(0), torch.arange(30) % 2
    samples = torch.randn(30, features, generator=generator).double().cumsum(1) + classes[:, None]
    added = 0.01 * features
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=added / (1 + added))
    expected = peer.fit(samples, classes).decision_function(samples) / (1 + added)
    scores = LDA(features, 2).fit(samples, classes, ridge=0.01)(samples).diff()[:, 0]
    assert scores.numpy() == pytest.approx(expected, abs=1e-4)


def test_a_path_turned_by_its_chord_runs_along_x():
    paths = torch.randn(5, 9, 2, generator=torch.Generator().manual_seed(0)).double().cumsum(1)
    x, y = path_vectors(paths, by_chord=True).chunk(2, -1)
    torch.testing.assert_close(x[:, -1] - x[:, 0], (paths[:, -1] - paths[:, 0]).norm(dim=1))
    torch.testing.assert_close(y[:, -1], y[:, 0])


def test_a_swing_shows_in_the_changes_whichever_way_it_goes():
    still, left, right = torch.tensor([[0.0, 1, 0], [1, 0, 0], [0, 0, 1]])
    totals = [with_changes(image, still)[3:].sum() for image in (left, right, still)]
    assert totals[0] == totals[1] > totals[2] == 0


def test_a_saved_model_learns_from_all_the_play_that_counts_and_is_far_from_a_hit():
    events = [Event("hit", frame, frame, actor="0") for frame in (20, 50, 80, 120, 150)]
    events.append(Event("_labelled", 0, 599, actor="0"))
    recording = named(rally(900, 0)[0], "0", "1")
    tape = read_material([recording], [events], HitSettings(preset="pers"), fps=FPS).tape
    hits, others = (tape.continuous.places[tape.continuous.is_hit == x] for x in (True, False))
    assert hits.tolist() == [at + shift for shift in (0, -1, 1) for at in (20, 50, 80, 120, 150)]
    assert (others[:, None] - hits).abs().min() > 0.2 * FPS and 550 < others.max() < 600


@pytest.mark.parametrize(
    ("settings", "length", "cause"),
    [
        ({}, 9, "only instants, and 'run' is none"),
        ({"kinds": {"run": "state"}}, 9, "only instants, and 'run' is none"),
        ({"turns": True}, 0, "knows no turns"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, length, cause):
    positions, hits = rally(600, 0)
    events = [*hits, Event("run", 3, 3 + length, actor="0")]
    with pytest.raises(InputError, match=cause):
        HitDetector(FPS, preset="pers", **settings).fit([positions], [events])
