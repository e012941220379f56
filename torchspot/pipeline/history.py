"""The recent past of a stream, in constant memory."""

import numpy as np


class History:
    """Rows addressed by their place in the stream. The latest chunk and `keep` more are held."""

    def __init__(self, keep: int) -> None:
        self.keep = keep
        self.count = 0
        self._rows = np.empty(0)
        self._first = 0
        self._pinned: dict[int, np.ndarray] = {}

    def append(self, rows: np.ndarray) -> None:
        """Add rows along the first axis."""
        used = self.count - self._first
        if used + len(rows) > len(self._rows) or self.count == 0:
            kept = min(used, self.keep)
            grown = np.empty((2 * kept + len(rows), *rows.shape[1:]), rows.dtype)
            if kept:
                grown[:kept] = self._rows[used - kept : used]
            self._rows, self._first, used = grown, self.count - kept, kept
        self._rows[used : used + len(rows)] = rows
        self.count += len(rows)

    def at(self, places: np.ndarray) -> np.ndarray:
        """Return the rows at these places, or the last row for places not yet reached."""
        rows = self._rows[places.clip(self._first, self.count - 1) - self._first]
        for place, row in self._pinned.items():
            rows[places == place] = row
        return rows

    def pin(self, places: np.ndarray) -> None:
        """Hold on to just these older rows, which must still be known."""
        places = np.unique(places[places < self.count - self.keep])
        self._pinned = dict(zip(places.tolist(), self.at(places), strict=True))

    def span(self, start: int, stop: int) -> np.ndarray:
        """Return a view of the rows from `start` up to `stop`."""
        return self._rows[start - self._first : stop - self._first]
