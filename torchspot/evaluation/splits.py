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


def cuts_between(spans: Sequence[tuple[int, int]], pieces: int) -> np.ndarray:
    """Return where to cut, in the middle of pauses, for `pieces` with about equally many spans.

    A span is a start and a stop. Where spans always overlap, they are cut at a start instead.

    >>> cuts_between([(10, 20), (30, 40), (35, 50)], 3).tolist()
    [25]
    """
    starts, stops = np.array(sorted(spans), int).reshape(-1, 2).T
    busy_until = np.maximum.accumulate(stops)[:-1]
    pauses = np.flatnonzero(starts[1:] >= busy_until)
    pauses = pauses if len(pauses) else np.flatnonzero(np.diff(starts))
    if len(pauses) == 0:
        return np.empty(0, int)
    wanted = np.cumsum([len(part) for part in np.array_split(starts, max(1, pieces))])[:-1]
    chosen = np.unique(pauses[abs(pauses + 1 - wanted[:, None]).argmin(1)])
    return ((np.minimum(busy_until, starts[1:]) + starts[1:]) // 2)[chosen]
