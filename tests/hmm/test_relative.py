"""Emissions relative to their codebook, against SciPy's densities."""

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from torchspot import HMMBank, train_bank
from torchspot.hmm.relative import MOST_CORRELATED, CorrelatedMixture


def slanted(count, features, seed=0):
    generator = torch.Generator().manual_seed(seed)
    mixing = torch.eye(features) + torch.rand(features, features, generator=generator)
    return 3 + torch.randn(count, features, generator=generator) @ mixing


def covariances(mixture):
    variances = mixture.log_variances.double().exp().diag_embed()
    back = mixture.shears.double().inverse() if isinstance(mixture, CorrelatedMixture) else None
    return variances if back is None else back @ variances @ back.mT


@torch.no_grad()
def test_one_correlated_component_is_the_samples_gaussian(device):
    frames, mixture = slanted(500, 3), CorrelatedMixture(1, 3).to(device)
    mixture.fit(frames.to(device), torch.full((3,), 1e-9, device=device), torch.Generator())
    expected = multivariate_normal(frames.mean(0), np.cov(frames.T, bias=True)).logpdf(frames)
    assert mixture(frames.to(device)).cpu().numpy() == pytest.approx(expected, abs=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("features", [1, 4, MOST_CORRELATED + 1])
def test_a_state_is_its_sum_of_the_prototypes_over_the_codebooks(features):
    bank = HMMBank(["a", "b"], 3, features, "semicontinuous", prototypes=8, relative=True)
    gestures, pauses = slanted(400, features), 0.1 * slanted(300, features, 1)
    bank.emissions.fit_codebook(gestures, pauses, None, torch.Generator().manual_seed(0))
    train_bank(bank, gestures.split(50), "ab" * 4)

    frames, codebook = torch.cat([gestures[:20], pauses[:20]]), bank.emissions.codebook
    pairs = zip(codebook.means, covariances(codebook), strict=True)
    densities = np.stack([multivariate_normal(*pair).logpdf(frames) for pair in pairs], 1)
    weights = bank.emissions.weight_logits.softmax(-1).numpy()
    states = logsumexp(densities[:, None, None], -1, weights)
    overall = logsumexp(densities, -1, codebook.weight_logits.softmax(0).numpy())
    scores = bank.log_likelihoods(frames[None])[0].numpy()
    assert scores == pytest.approx(states - overall[:, None, None], abs=1e-3)
    assert scores[20:].max() < 0 < scores[:20].max((1, 2)).mean()

    again = HMMBank.from_config(bank.config())
    again.load_state_dict(bank.state_dict())
    assert np.array_equal(again.log_likelihoods(frames[None])[0], scores)
