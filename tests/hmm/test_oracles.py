"""Scores against hmmlearn, scikit-learn and the enumeration of every path."""

import itertools

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GMMHMM, GaussianHMM
from sklearn.mixture import GaussianMixture as PeerMixture
from torch.testing import assert_close

from tests.hmm.banks import random_bank
from torchspot import HMMBank, train_bank
from torchspot.hmm.emissions import FRAMES_A_CODEBOOK
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.training import MOVE_PRIOR


def peer_of_last_model(bank):
    """hmmlearn lets a path end anywhere, so a fourth state takes one more frame, far away."""
    if hasattr(bank.emissions, "codebook"):
        source, weights = bank.emissions.codebook, bank.emissions.state_weights()[1]
        means, logs = (p.expand(3, -1, -1) for p in (source.means, source.log_variances))
    else:
        source, weights = bank.emissions.gaussians, torch.ones(3, 1).double()
        means, logs = source.means[1, :, None], source.log_variances[1, :, None]
    peer = GMMHMM(4, weights.shape[1], covariance_type="diag")
    peer.startprob_, peer.transmat_ = np.eye(4)[0], np.eye(4)
    for state, moves in enumerate(bank.transitions()[1].exp().numpy()):
        peer.transmat_[state, state : state + 3] = moves[: 4 - state]
    peer.weights_ = torch.cat([weights, weights[:1]]).numpy()
    peer.means_ = torch.cat([means, 0 * means[:1] + 100]).numpy()
    peer.covars_ = torch.cat([logs, 0 * logs[:1]]).exp().numpy()
    return peer, bank.transitions()[1, 2, 1].item() - np.log(2 * np.pi)


@torch.no_grad()
@pytest.mark.parametrize("kind", ["gaussian", "semicontinuous"])
def test_forward_viterbi_and_alignment_equal_hmmlearn(kind):
    bank, clip = random_bank(kind).double(), torch.randn(1, 12, 2).double()
    peer, leaving = peer_of_last_model(bank)
    extended = np.vstack([clip[0], [100, 100]])
    best, states = peer.decode(extended)
    path, score = bank.align(clip, torch.tensor([1]))
    assert bank(clip)[0, 1].item() + leaving == pytest.approx(peer.score(extended), rel=1e-9)
    assert bank.viterbi(clip)[0, 1].item() + leaving == pytest.approx(best, rel=1e-9)
    assert score.item() + leaving == pytest.approx(best, rel=1e-9)
    assert path[0].tolist() == states[:-1].tolist()


@torch.no_grad()
def test_a_mixture_far_from_the_origin_fits_as_well_as_scikit_learns():
    frames = torch.randn(2000, 2) + torch.tensor([[1e4, 0], [1e4 + 6, 6]]).repeat(1000, 1)
    mixture = GaussianMixture(2, 2)
    mixture.fit(frames, torch.full((2,), 1e-3), torch.Generator().manual_seed(0), iterations=50)
    data = frames.double().numpy()
    peer = PeerMixture(2, covariance_type="diag", random_state=0).fit(data)
    assert mixture(frames).mean().item() == pytest.approx(peer.score(data), abs=1e-3)
    peer.means_, peer.weights_ = (
        mixture.means.double().numpy(),
        mixture.weight_logits.softmax(0).numpy(),
    )
    peer.precisions_cholesky_ = (-0.5 * mixture.log_variances.double()).exp().numpy()
    assert_close(mixture(frames), torch.tensor(peer.score_samples(data)).float())


def enumerated_probability(bank, clip, target):
    """Sum over every labelling of the frames by a state of a target or by the background."""
    odds, moves = bank.log_likelihoods(clip[None])[0].exp(), bank.transitions().exp()
    totals = 1 + odds[:, 0, :2].sum(1) + odds[:, 1].sum(1)
    models = [bank.labels.index(label) for label in target]
    # A place is (gesture, state), and state -1 is the background before that gesture.
    places = [(n, state) for n, m in enumerate(models) for state in range(-1, bank.states[m])]
    places.append((len(models), -1))

    def step(source, goal):
        (number, state), (next_number, next_state) = source, goal
        if state == -1:
            return float(goal in (source, (number, 0)))
        if next_number == number:
            return moves[models[number], state, next_state - state] * (next_state - state <= 2)
        leaves = state == bank.states[models[number]] - 1 and next_number == number + 1
        return moves[models[number], state, 1] * (leaves and next_state <= 0)

    total = 0
    for path in itertools.combinations_with_replacement(places, len(clip)):
        chance = np.prod(
            [step(*move) for move in itertools.pairwise([places[0], *path, places[-1]])]
        )
        for frame, (number, state) in enumerate(path):
            chance *= (1 if state < 0 else odds[frame, models[number], state]) / totals[frame]
        total += float(chance)
    return total


@torch.no_grad()
@pytest.mark.parametrize("target", [[], ["b"], ["a", "a"], ["b", "a"]], ids=str)
def test_sequence_loss_equals_enumeration(target):
    bank, clip = random_bank("linear").double(), torch.randn(5, 2).double()
    expected = -np.log(enumerated_probability(bank, clip, target)) / 5
    assert bank.sequence_loss(clip[None], [target]).item() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kind", ["gaussian", "semicontinuous"])
def test_posteriors_equal_hmmlearn(kind, device):
    bank, clips = random_bank(kind).double(), [torch.randn(n, 2).double() for n in (12, 5, 1)]
    with torch.no_grad():
        peer, _ = peer_of_last_model(bank)
    shares = bank.to(device).posteriors(clips)[:, :, 1].cpu()
    for clip, own in zip(clips[:2], shares, strict=False):
        expected = peer.predict_proba(np.vstack([clip, [100, 100]]))[:-1, :3]
        assert_close(own[: len(clip)], torch.from_numpy(expected), rtol=1e-9, atol=1e-12)
    assert not shares[1, 5:].any() and not shares[2].any()


def baum_welch_peer(bank, model):
    """Return a copy of one model. As above, a further state takes a last frame, far away."""
    count, gaussians = bank.states[model], bank.emissions.gaussians
    moves, prior = np.eye(count + 1), np.ones((count + 1, count + 1))
    for state, row in enumerate(bank.transitions()[model, :count].exp().numpy()):
        moves[state, state : state + 3] = row[: count + 1 - state]
        prior[state, state : state + 3] += MOVE_PRIOR[: count + 1 - state]
    prior[moves == 0], prior[-1, -1] = 1, 2
    options = {"transmat_prior": prior, "covars_prior": 0, "covars_weight": 1, "tol": -np.inf}
    peer = GaussianHMM(count + 1, n_iter=4, init_params="", params="tmc", **options)
    peer.startprob_, peer.transmat_ = np.eye(count + 1)[0], moves
    peer.means_ = np.vstack([gaussians.means[model, :count], [100, 100]])
    peer.covars_ = np.vstack([gaussians.log_variances[model, :count].exp(), [1, 1]])
    return peer


@torch.no_grad()
def test_baum_welch_equals_hmmlearn(monkeypatch, device):
    def trained(iterations):
        bank, floor = HMMBank("ab", [3, 4], 2).double().to(device), torch.zeros(2)
        options = {"method": "baum-welch", "iterations": iterations, "variance_floor": floor}
        assert not train_bank(bank, clips, "ab" * 6, **options).converged
        return bank.cpu()

    monkeypatch.setattr("torchspot.hmm.emissions.POOLED_EXAMPLES", 0)  # hmmlearn pools nothing.
    ramps = [torch.linspace(0, 1, n).double()[:, None] ** 2 for n in range(10, 22)]
    clips = [3 * ramp + torch.randn(len(ramp), 2) for ramp in ramps]
    start, bank = trained(1), trained(5)
    for model, count in enumerate(bank.states):
        own = [np.vstack([clip, 100 + torch.randn(2)]) for clip in clips[model::2]]
        peer = baum_welch_peer(start, model).fit(np.vstack(own), [len(clip) for clip in own])
        ours = baum_welch_peer(bank, model)
        ours.n_features = 2
        for name in "means_", "covars_", "transmat_":
            expected = getattr(peer, name)[:count]
            np.testing.assert_allclose(getattr(ours, name)[:count], expected, rtol=1e-8)


@torch.no_grad()
def test_a_step_of_semicontinuous_baum_welch_equals_hmmlearn():
    def trained(iterations):
        bank = HMMBank("ab", [2, 3], 2, "semicontinuous", prototypes=4).double()
        train_bank(bank, clips, "abbb", method="baum-welch", iterations=iterations)
        return bank

    clips = [torch.randn(n, 2).double() for n in (9, 12, 15, 20)]
    peer, _ = peer_of_last_model(trained(1))
    peer.n_iter, peer.init_params, peer.params = 1, "", "w"
    peer.weights_prior = 1 + FRAMES_A_CODEBOOK / 4
    own = [np.vstack([clip, [100, 100]]) for clip in clips[1:]]
    peer.fit(np.vstack(own), [len(clip) for clip in own])
    np.testing.assert_allclose(trained(2).emissions.state_weights()[1], peer.weights_[:3], 1e-8)
