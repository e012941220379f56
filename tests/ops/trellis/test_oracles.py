"""The recursion against answers that were found in other ways."""

import math

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GaussianHMM
from torch.testing import assert_close

from tests.ops.trellis.cases import bank, padded, paths
from torchspot.ops.trellis import align, forward_score, trellis

BACKENDS = pytest.mark.parametrize("backend", ["reference", "auto"])


def enumerated(models, weights, semiring, entry):
    """Return the scores and ages `(time, models)`, from a list of all paths."""
    combine = np.max if semiring == "max" else np.logaddexp.reduce
    time = len(models[0][0])
    scores, ages = np.empty((time, len(models))), np.empty((time, len(models)), np.int32)
    explained = [0.0]  # The score of all frames before each frame, in a coupled pass.
    for end in range(time):
        for model, (emissions, transitions) in enumerate(models):
            found = [(-math.inf, 0)]
            for start in range(1 if entry == "first" else end + 1):
                opening = weights[model] + (0 if entry == "weight" else emissions[start, 0])
                opening += explained[start] - explained[end]
                ways = paths(emissions, transitions, start, end)
                found += [(opening + score, len(states)) for score, states in ways]
            scores[end, model] = combine([score for score, _ in found])
            ages[end, model] = max(found)[1]
        explained.append(explained[end] + combine([0, *scores[end]]) if entry == "coupled" else 0)
    return torch.from_numpy(scores), torch.from_numpy(ages)


@BACKENDS
@pytest.mark.parametrize("entry", ["first", "weight", "coupled"])
@pytest.mark.parametrize("semiring", ["max", "log"])
def test_scores_and_starts_equal_an_enumeration(semiring, entry, backend):
    emissions, transitions = bank(1, 7, 4, 5)
    counts, weights = torch.tensor([1, 2, 3, 5]), torch.randn(4, dtype=torch.float64)
    models = [
        (emissions[0, :, model, :count].numpy(), transitions[0, model].numpy())
        for model, count in enumerate(counts)
    ]
    scores, ages = enumerated(models, weights.numpy(), semiring, entry)
    output = trellis(
        emissions,
        transitions,
        state_counts=counts,
        semiring=semiring,
        entry=entry,
        entry_weight=weights,
        backend=backend,
    )
    assert_close(output.scores[0], scores)
    if semiring == "max":
        assert_close(output.ages[0], ages)


@BACKENDS
@pytest.mark.parametrize(("beam", "expected"), [(0.5, [0, 1, 0]), (2, [1, 2, 1]), (6, [1, 2, 2])])
def test_open_ages_count_paths_within_the_beam(beam, expected, backend):
    emissions = torch.tensor([[-1.0, -20], [0.25, -0.5], [-1.75, -6]])[None, :, None]
    transitions = torch.tensor([[[-1.0, 0, 0], [0, 0, 0]]])
    output = trellis(emissions, transitions, entry="coupled", beam=beam, backend=backend)
    assert output.open_ages[0].tolist() == expected


def test_alignment_is_the_best_enumerated_path(device):
    counts, lengths = torch.tensor([1, 2, 5, 4, 5, 3]), torch.tensor([4, 7, 7, 3, 2, 0])
    emissions, transitions = padded(*bank(6, 7, 1, 5), counts[:, None], lengths)
    emissions, transitions = emissions[:, :, 0], transitions[:, 0]
    states, scores = align(emissions.to(device), transitions.to(device), counts, lengths)
    for clip, (count, length) in enumerate(zip(counts.tolist(), lengths.tolist(), strict=True)):
        own = emissions[clip, :, :count].numpy()
        ways = paths(own, transitions[clip].numpy(), 0, length - 1)
        found = [(own[0, 0] + score, path) for score, path in ways]
        score, path = max(found, default=(-math.inf, []))
        assert states[clip].tolist() == path + [-1] * (7 - len(path))
        assert scores[clip].item() == pytest.approx(score)


def equation_3(emissions, transitions, constant):
    """N1, with each path's last frame in the first state."""
    states = emissions.shape[1]
    cells = {0: (emissions[0, 0] / (constant + 1), 0)}  # Only states that a path has reached.
    for frame in range(len(emissions)):
        if frame:
            old, cells = cells, {}
            for i in range(states):
                ways = [
                    (old[j][0] * constant + transitions[j, i - j], old[j][1])
                    for j in sources(i, old)
                ]
                if ways:
                    best, start = max(ways, key=lambda way: way[0])
                    cells[i] = (best + emissions[frame, i]) / (constant + 1), start if i else frame
        score, start = cells.get(states - 1, (-math.inf, frame + 1))
        yield score, frame - start + 1


def equation_4(emissions, transitions, weight):
    """N2, with each path's length."""
    states, cells = emissions.shape[1], {}
    for emission in emissions:
        old, cells = cells, {}
        for i in range(states):
            ways = []
            for j in sources(i, old):
                score, length = old[j]
                total = score * length + transitions[j, i - j] + emission[i]
                ways.append((total / (length + 1), length + 1))
            if i == 0:
                ways.append((weight, 1))
            if ways:
                cells[i] = max(ways, key=lambda way: way[0])
        yield cells.get(states - 1, (-math.inf, 0))


def sources(state, reached):
    return [source for source in (state, state - 1, state - 2) if source in reached]


@BACKENDS
@pytest.mark.parametrize("states", [1, 2, 7])
@pytest.mark.parametrize(
    ("equation", "setting", "options"),
    [
        (equation_3, 15, {"normalisation": "constant", "constant_length": 15}),
        (equation_3, 0, {"normalisation": "constant", "constant_length": 0}),
        (equation_4, -0.4, {"normalisation": "path", "entry": "weight", "entry_weight": -0.4}),
    ],
    ids=["N1", "N1 without memory", "N2"],
)
def test_normalisations_follow_the_paper(equation, setting, options, states, backend):
    emissions, transitions = bank(1, 41, 1, states)
    expected = equation(emissions[0, :, 0].numpy(), transitions[0, 0].numpy(), setting)
    scores, ages = zip(*expected, strict=True)
    output = trellis(emissions, transitions, **options, backend=backend)
    assert_close(output.scores.flatten(), torch.tensor(scores, dtype=torch.float64))
    assert output.ages.flatten().tolist() == list(ages)


@BACKENDS
def test_a_tie_with_the_entry_weight_continues_the_path(backend):
    options = {"normalisation": "path", "entry": "weight", "entry_weight": 3.0, "backend": backend}
    output = trellis(torch.full((1, 5, 1, 1), 3.0), torch.zeros(1, 1, 3), **options)
    assert output.ages.flatten().tolist() == [1, 2, 3, 4, 5]


def test_viterbi_and_forward_equal_hmmlearn(device):
    time, states = 37, 6
    bands = torch.rand(states, states, dtype=torch.float64).triu().tril(2)
    matrix = bands / bands.sum(1, keepdim=True)
    means = torch.arange(states, dtype=torch.float64)
    signal = torch.linspace(0, states - 1, time, dtype=torch.float64) + torch.randn(time)
    signal[-1] = 50  # hmmlearn lets paths end anywhere; this leaves only the last state.

    peer = GaussianHMM(states)
    peer.startprob_, peer.transmat_ = np.eye(states)[0], matrix.numpy()
    peer.means_, peer.covars_ = means[:, None].numpy(), np.ones((states, 1))
    best, path = peer.decode(signal[:, None].numpy())

    emissions = torch.distributions.Normal(means, 1).log_prob(signal[:, None])[None].to(device)
    wide = torch.nn.functional.pad(matrix, (0, 2))
    transitions = torch.stack([wide.diagonal(move) for move in range(3)], -1).log()[None].to(device)
    aligned, score = align(emissions, transitions, torch.tensor([states]), torch.tensor([time]))
    assert aligned[0].tolist() == path.tolist()
    assert score.item() == pytest.approx(best, rel=1e-12)
    total = forward_score(emissions[:, :, None], transitions).item()
    assert total == pytest.approx(peer.score(signal[:, None].numpy()), rel=1e-12)
