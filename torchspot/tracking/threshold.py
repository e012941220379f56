"""The threshold that moves by one each frame toward a target pixel count."""

from statistics import median_low

TARGET_FRAMES = 50


class MovingThreshold:
    """A level of difference that stays put until it has a `target`.

    It keeps within half and twice its start, so that an empty court does not fill with noise.

    >>> threshold = MovingThreshold(40, target=100)
    >>> [threshold.update(count) for count in (150, 120, 100, 90)]
    [41, 42, 42, 41]
    """

    def __init__(self, level: int, target: int | None = None) -> None:
        self.level, self.target = level, target
        self.lowest, self.highest = level // 2, min(2 * level, 254)
        self._counts: list[int] = []

    def update(self, count: int, *, typical: bool = False) -> int:
        """Take the number of pixels above the level, and return the next frame's level.

        A missing target becomes the median count of the first 50 `typical` frames.
        """
        if self.target is not None:
            step = (count > self.target) - (count < self.target)
            self.level = min(max(self.level + step, self.lowest), self.highest)
        elif typical:
            self._counts.append(count)
            if len(self._counts) == TARGET_FRAMES:
                self.target = median_low(self._counts)
        return self.level
