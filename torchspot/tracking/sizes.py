"""How large a person looks at each row of the image, learnt from the blobs that pass."""

import numpy as np

from torchspot.tracking.blobs import Array

MEMORY = 1000
"""The latest blobs that are learnt from."""

LEAST_AREA = 12
"""A blob of fewer pixels is a speck."""

HEIGHT_SPREAD, REFITS = 0.15, 4
"""A blob whose height is off by this share counts half, in each of so many fits."""

LEAST_HEIGHT = 1 / 3
"""However far away, nobody is smaller than this share of the usual height."""


class BodySize:
    """On a flat floor a person's height in the image is linear in the row; the build is fixed."""

    def __init__(self) -> None:
        self.blobs = np.empty((0, 5))
        self.height, self.slope, self.row, self.slimness, self.fill = 5.0, 0.0, 0.0, 1.0, 8.0

    def at(self, row: float) -> tuple[float, float, float]:
        """Return a body's standard deviations along x and y, and its area, in pixels."""
        height = max(self.height + self.slope * (row - self.row), LEAST_HEIGHT * self.height)
        return self.slimness * height, height, self.fill * height**2

    def breadth(self) -> tuple[float, float, float]:
        """Return the root of a body's area at row 0, its growth with each row, and its least."""
        root, top = self.fill**0.5, self.height - self.slope * self.row
        return root * top, root * self.slope, root * LEAST_HEIGHT * self.height

    def learn(self, blobs: Array) -> None:
        """Take more blobs `(blobs, 5)` as `measure` describes them."""
        self.blobs = np.concatenate([self.blobs, blobs[blobs[:, 4] >= LEAST_AREA]])[-MEMORY:]
        if not len(self.blobs):
            return
        _, rows, widths, heights, areas = self.blobs.T
        # Weights by size outvote specks, and medians outvote groups.
        weights = trust = np.sqrt(areas)
        self.row = float(rows @ weights / weights.sum())
        offsets, self.slope = rows - self.row, 0.0
        for _ in range(REFITS):
            self.height = _median(heights - self.slope * offsets, trust)
            errors = (heights - self.height - self.slope * offsets) / self.height
            trust = weights / (1 + (errors / HEIGHT_SPREAD) ** 2)
            # The ridge keeps the line level until people have been seen at several depths.
            spread = trust @ (offsets**2 + self.height**2)
            self.slope = float(trust @ (offsets * (heights - self.height)) / spread)
        self.slimness = _median(widths / heights, trust)
        self.fill = _median(areas / heights**2, trust)


def _median(values: Array, weights: Array) -> float:
    order = values.argsort()
    below = weights[order].cumsum()
    return float(values[order[below.searchsorted(below[-1] / 2)]])
