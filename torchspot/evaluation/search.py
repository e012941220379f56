"""Grids of settings, laid out as a batch axis."""

from collections.abc import Sequence

import numpy as np


def grid(**axes: Sequence[float] | np.ndarray) -> dict[str, np.ndarray]:
    """Return every combination of the values, as one column for each setting.

    >>> {name: values.tolist() for name, values in grid(a=[1, 2], b=[5, 6]).items()}
    {'a': [1, 1, 2, 2], 'b': [5, 6, 5, 6]}
    """
    columns = np.meshgrid(*axes.values(), indexing="ij")
    return {name: column.ravel() for name, column in zip(axes, columns, strict=True)}
