"""The twelve gestures of Morguet and Lang. Their paper names them; the movements are our own."""

Change = dict[str, float]


def _shape(curl: float, spread: float, **others: float) -> Change:
    curls = dict.fromkeys(("thumb", "forefinger", "middle", "ring", "little"), curl)
    return {**curls, "spread": spread, **others}


FLAT, OPEN, FIST = _shape(0.03, 0.05), _shape(0, 1), _shape(0.95, 0.1)
POINT, CUPPED = _shape(0.95, 0.15, forefinger=0), _shape(0.6, 0.1, thumb=0.2)


def _wave(side: int) -> list[Change]:
    """Sweep the edge of the hand twice to the left (-1) or the right (1)."""
    return [
        FLAT | {"roll": 1.0, "yaw": 0.2 * side},
        {"x": 0.35 * side, "yaw": -0.6 * side},
        {"x": 0.2 * side, "yaw": 0},
        {"x": 0.55 * side, "yaw": -0.6 * side},
    ]


def _grab(x: float, y: float) -> list[Change]:
    """Reach out with an open hand, close it and lift it."""
    return [
        OPEN | {"x": x / 2, "y": y / 2, "z": 0.3, "yaw": -x / 3},
        {"x": x, "y": y, "z": 0},
        FIST,
        {"z": 0.5},
    ]


MOVEMENTS: dict[str, list[Change]] = {
    "go_to_the_front": [
        CUPPED | {"y": -0.05, "pitch": -0.5},
        FLAT | {"y": 0.25, "pitch": 0.2},
        CUPPED | {"y": 0.12, "pitch": -0.5},
        FLAT | {"y": 0.42, "pitch": 0.2},
    ],
    "go_to_the_left": _wave(-1),
    "go_to_the_rear": [
        FLAT | {"y": 0.2, "roll": 2.6},
        CUPPED | {"y": 0, "pitch": 0.4},
        FLAT | {"y": 0.08, "pitch": 0},
        CUPPED | {"y": -0.2, "pitch": 0.5},
    ],
    "go_to_the_right": _wave(1),
    "take_this": [POINT | {"z": 0.4, "pitch": 0.3}, {"y": 0.35}, {"z": 0, "pitch": -0.4}],
    "no": [
        POINT | {"z": 0.3, "pitch": 0.4},
        *({"yaw": 0.45 * side, "x": -0.06 * side} for side in (1, -1, 1, -1)),
    ],
    "reset": [
        OPEN | {"x": -0.4, "yaw": 0.25},
        {"x": 0.4, "yaw": -0.25},
        {"x": -0.3, "yaw": 0.2},
    ],
    "grab": _grab(0, 0.22),
    "release": [FIST | {"z": 0.5}, {"y": 0.15, "z": 0.1}, OPEN | {"pitch": 0.2}, {"z": 0.4}],
    "grab_on_the_left": _grab(-0.6, 0.1),
    "grab_on_the_right": _grab(0.6, 0.1),
    "stop_action": [
        OPEN | {"z": 0.4, "pitch": 0.6, "y": -0.1},
        {"z": 0.8, "pitch": 1.0, "y": 0.15},
        {"y": 0.18},
    ],
}
"""Each gesture's key poses, as changes to the pose before. `x` and `y` count from its start."""

GESTURES = tuple(MOVEMENTS)
