"""The cheapest pairing of rows with columns."""

import numpy as np
from numpy.typing import NDArray


def assign(costs: NDArray[np.float64], unpaired: float) -> NDArray[np.int64]:
    """Give each row of `(rows, columns)` its own column, or -1 at the cost `unpaired`.

    >>> assign(np.array([[1.0, 2.0], [1.0, 5.0], [9.0, 9.0]]), 6.0).tolist()
    [1, 0, -1]
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only video needs it.

    rows, columns = costs.shape
    _, chosen = linear_sum_assignment(np.hstack([costs, np.full((rows, rows), unpaired)]))
    return np.where(chosen < columns, chosen, -1)
