import numpy as np
import pytest
import torch
from sklearn import decomposition, discriminant_analysis, linear_model
from torch.testing import assert_close

from torchspot.ops.projections import LDA, PCA, Fusion, best_split, span_coordinates

SIZES = [(60, 5), (12, 40)]


def labelled(count, features, classes=3):
    labels = torch.arange(count) % classes
    labels[:2] = 0
    return torch.randn(count, features).double() + torch.randn(classes, features)[labels], labels


@pytest.mark.parametrize(("count", "features"), SIZES)
def test_pca_agrees_with_scikit_learn(count, features, device):
    samples, kept = labelled(count, features)[0], min(count - 1, features)
    unseen = torch.randn(7, features).double()
    expected = decomposition.PCA(kept).fit(samples.numpy()).transform(unseen.numpy())
    found = PCA(features, kept).fit(samples.to(device))(unseen.to(device)).cpu()
    assert_close(found * (found[0] * torch.tensor(expected[0])).sign(), torch.tensor(expected))


def test_inner_products_give_the_coordinates_of_pca_up_to_a_rotation():
    samples = labelled(20, 30)[0]
    found = span_coordinates(samples @ samples[:8].T)
    expected = PCA(30, 7).fit(samples[:8])(samples)
    assert_close(found @ found.T, expected @ expected.T, atol=1e-5, rtol=1e-6)


@pytest.mark.parametrize(("count", "features"), SIZES)
def test_lda_agrees_with_scikit_learn(count, features, device):
    samples, labels = labelled(count, features)
    unseen = torch.randn(9, features).double()
    oracle = discriminant_analysis.LinearDiscriminantAnalysis().fit(samples.numpy(), labels.numpy())
    expected = torch.tensor(oracle.decision_function(unseen.numpy()))
    found = LDA(features, 3).fit(samples.to(device), labels.to(device))(unseen.to(device))
    assert_close(found.cpu().log_softmax(1), expected.log_softmax(1))


@pytest.mark.parametrize(("count", "features"), SIZES)
def test_fusion_agrees_with_scikit_learn(count, features, device):
    scores, targets = labelled(count, features)[0], torch.randn(count, 1).double()
    oracle = linear_model.LinearRegression().fit(scores.numpy(), targets.numpy())
    fusion = Fusion(features, 1).fit(scores.to(device), targets.to(device))
    assert_close(
        fusion(2 * scores.to(device)).cpu(), torch.tensor(oracle.predict(2 * scores.numpy()))
    )


def test_constant_and_doubled_channels_change_nothing():
    plain, labels = labelled(30, 2)
    padded = torch.cat([plain, torch.full((30, 1), 0.1), 2 * plain[:, :1]], 1)
    targets = labels[:, None]
    assert_close(LDA(4, 3).fit(padded, labels)(padded), LDA(2, 3).fit(plain, labels)(plain))
    assert_close(Fusion(4, 1).fit(padded, targets)(padded), Fusion(2, 1).fit(plain, targets)(plain))
    coordinates = PCA(4, 4).fit(padded)(padded)
    assert_close(torch.pdist(coordinates), torch.pdist(padded))
    assert not coordinates[:, 2:].any()


@pytest.mark.parametrize("count", [1, 2, 6])
def test_samples_that_are_all_alike_stay_finite(count):
    samples, labels = torch.ones(count, 3), torch.arange(count) % 2
    fitted = PCA(3, 2).fit(samples), LDA(3, 2).fit(samples, labels)
    for module in (*fitted, Fusion(3, 1).fit(samples, labels[:, None])):
        assert module(torch.randn(4, 3)).isfinite().all()


def test_the_threshold_is_the_best_of_all_even_among_ties(device):
    scores, positive = torch.randint(6, (50, 11)).float(), torch.rand(11) < 0.5
    thresholds = best_split(scores.to(device), positive.to(device)).cpu()
    for row, threshold in zip(scores, thresholds, strict=True):
        best = max(((row > level) == positive).sum() for level in np.arange(-0.5, 6))
        assert ((row > threshold) == positive).sum() == best
