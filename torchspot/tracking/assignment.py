"""The cheapest pairing of rows with columns."""

import numpy as np
from numpy.typing import NDArray

from torchspot.ops.jit import jit


@jit
def assign(costs: NDArray[np.float64], unpaired: float) -> NDArray[np.int64]:
    """Give each row of `(rows, columns)` its own column, or -1 at the cost `unpaired`.

    The total cost is the least possible (shortest augmenting paths).

    >>> assign(np.array([[1.0, 2.0], [1.0, 5.0], [9.0, 9.0]]), 6.0).tolist()
    [1, 0, -1]
    """
    rows, columns = costs.shape
    start = columns + rows  # Each row has a spare column, and one more roots the search.
    owner, price = np.full(start + 1, -1), np.zeros(start + 1)
    potential = np.zeros(rows)
    for new in range(rows):
        slack, before = np.full(start + 1, np.inf), np.full(start + 1, -1)
        reached = np.full(start + 1, False)
        owner[start], column = new, start
        while owner[column] >= 0:
            reached[column], row, nearest = True, owner[column], start
            for other in range(start):
                if not reached[other]:
                    cost = costs[row, other] if other < columns else unpaired
                    cost -= potential[row] + price[other]
                    if cost < slack[other]:
                        slack[other], before[other] = cost, column
                    if slack[other] < slack[nearest]:
                        nearest = other
            step, column = slack[nearest], nearest
            for other in range(start + 1):
                if reached[other]:
                    potential[owner[other]] += step
                    price[other] -= step
                else:
                    slack[other] -= step
        while column != start:
            owner[column], column = owner[before[column]], before[column]
    chosen = np.full(rows, -1)
    for column in range(columns):
        if owner[column] >= 0:
            chosen[owner[column]] = column
    return chosen
