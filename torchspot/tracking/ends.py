"""The two ends of a net sport's court, as a camera behind it sees them."""

from collections.abc import Mapping

from torchspot.events import ENDS


class Ends:
    """Says which of the tracks "1" and "2" is at which end. The near one is lower in the picture.

    While one is unseen, each keeps its end. Until both were seen, the `middle` row decides.

    >>> ends = Ends(middle=50)
    >>> [ends.names(rows)["2"] for rows in ({"1": 40}, {"1": 45, "2": 30}, {"2": 60})]
    ['near', 'far', 'far']
    """

    def __init__(self, middle: float) -> None:
        self._middle, self._first_is_near, self._has_seen_both = middle, False, False

    def names(self, rows: Mapping[str, float]) -> dict[str, str]:
        """Take the rows of those who are seen in the next frame, and return each track's end."""
        self._has_seen_both |= len(rows) == 2
        if len(rows) == 2 or (rows and not self._has_seen_both):
            self._first_is_near = rows.get("1", self._middle) > rows.get("2", self._middle)
        return dict(zip("21" if self._first_is_near else "12", ENDS, strict=True))
