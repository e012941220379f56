"""Folds for cross-validation."""

from collections.abc import Sequence

import numpy as np


def balanced_folds(groups: Sequence[object], holdings: np.ndarray, count: int) -> np.ndarray:
    """Give each item a fold, keeping groups together and sharing out each column of `holdings`.

    `holdings`, `(items, kinds)`, says how much of each class an item holds. The result depends on
    nothing else, so the same data always give the same folds.

    >>> balanced_folds("abcd", np.array([[1, 0], [1, 0], [0, 1], [0, 1]]), 2).tolist()
    [0, 1, 0, 1]
    """
    numbers: dict[object, int] = {}
    members = np.array([numbers.setdefault(group, len(numbers)) for group in groups])
    shares = np.zeros((len(numbers), holdings.shape[1]))
    np.add.at(shares, members, holdings / np.maximum(holdings.sum(0), 1))
    filled = np.zeros((count, holdings.shape[1]))
    folds = np.zeros(len(numbers), int)
    for group in np.argsort(-shares.sum(1), kind="stable"):
        folds[group] = np.argmin(filled @ shares[group] + 1e-6 * filled.sum(1))
        filled[folds[group]] += shares[group]
    return folds[members]
