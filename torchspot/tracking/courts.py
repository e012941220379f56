"""The built-in courts, in metres.

Looking at the front wall, or down the court from the near end, x runs to the right from the left
side line and y runs toward the viewer from the far end.
"""

from typing import NamedTuple

Point = tuple[float, float]


class Court(NamedTuple):
    """A floor's named marks, and its painted lines as pairs of those names."""

    marks: dict[str, Point]
    lines: list[tuple[str, str]]


def _grid(rows: dict[str, float], columns: dict[str, float]) -> dict[str, Point]:
    return {f"{row}_{column}": (x, y) for row, y in rows.items() for column, x in columns.items()}


def _squash() -> Court:
    width, length, short, box = 6.4, 9.75, 5.465, 1.625
    marks = _grid(
        {"front": 0, "short": short, "box": short + box, "back": length},
        {"left": 0, "right": width},
    )
    marks |= _grid(
        {"short": short, "box": short + box}, {"inner_left": box, "inner_right": width - box}
    )
    marks |= {"t": (width / 2, short), "back_middle": (width / 2, length)}
    lines = [(f"{row}_left", f"{row}_right") for row in ("front", "short", "back")]
    for side in "left", "right":
        corner = f"box_inner_{side}"
        lines += [(f"front_{side}", f"back_{side}")]
        lines += [(f"short_inner_{side}", corner), (f"box_{side}", corner)]
    return Court(marks, [*lines, ("t", "back_middle")])


def _badminton() -> Court:
    rows = {
        "far": 0,
        "far_long": 0.76,
        "far_short": 4.72,
        "near_short": 8.68,
        "near_long": 12.64,
        "near": 13.4,
    }
    sides = {"left": 0, "singles_left": 0.46, "singles_right": 5.64, "right": 6.1}
    lines = [(f"{row}_left", f"{row}_right") for row in rows]
    lines += [(f"far_{side}", f"near_{side}") for side in sides]
    lines += [(f"{end}_middle", f"{end}_short_middle") for end in ("far", "near")]
    return Court(_grid(rows, sides | {"middle": 3.05}), lines)


COURTS = {"squash": _squash(), "badminton": _badminton()}
