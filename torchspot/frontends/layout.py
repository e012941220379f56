"""Which values of a frame make a point: x, y, perhaps z, and perhaps a confidence c."""

import re
from collections.abc import Sequence

from torch import Tensor

from torchspot.errors import InputError
from torchspot.recording import Recording

LAYOUTS = ("xy", "xyz", "xyc", "xyzc")

LEAST_PIXELS = 5.0
"""Coordinates that are larger on average are no metres, and no shares of a picture."""

OVERSHOOT, STRAY_SHARE = 0.1, 0.1
"""Shares of a picture rarely lie farther outside 0 to 1. Places in metres often do."""

CLEARLY_LESS = 0.8
"""The right width of a point leaves at most this share of the scatter that a wrong one leaves."""

STEADIER, BONE_FRAMES, BONE_POINTS = 0.5, 2000, 32
"""Depth leaves at most this share of the variance of a bone's squared length, on such a sample."""


def axes_of(channels: Sequence[str]) -> str:
    """Return the axis that each name stands for, and c where it stands for none.

    >>> axes_of(["nose_x", "NoseY", "z12", "visibility", "ax"])
    'xyzcc'
    """
    words = (re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name) for name in channels)
    axes = ([word.lower() for word in name if word.lower() in ("x", "y", "z")] for name in words)
    return "".join(found[-1] if found else "c" for found in axes)


def point_layout(frames: Tensor, recording: Recording, given: str | None) -> str:
    """Return the layout of frames `(time, points, values)` or flat, sampled from `recording`.

    The user's word counts first, then the channels' names, then the numbers where they are plain.
    """
    fitting = [layout for layout in LAYOUTS if _fits(frames, len(layout))]
    if not fitting:
        raise InputError(
            "A pose is (points, 2), (points, 3), or a row of each point's x, y and perhaps z, "
            f"not {tuple(frames.shape[1:])}. For other data use --features signal."
        )
    if not frames.nan_to_num().any():
        raise InputError("No point is ever known. Check that the recordings hold poses.")
    if given and given not in fitting:
        raise InputError(
            f"{recording.name}: frames of {tuple(frames.shape[1:])} do not have the pose_layout "
            f"{given!r}. They could have {_either(fitting)}."
        )
    axes = axes_of(recording.channels or ())
    named = [layout for layout in fitting if axes and axes == layout * axes.count("x")]
    possible = [given] if given else named or _plausible(frames, fitting)
    if len(possible) > 1:
        raise InputError(
            f"{recording.name}: the numbers do not show which values make a point. Name the "
            f"columns, as in nose_x and nose_y, or give the setting pose_layout: "
            f"{_either(possible)}, where c is a confidence."
        )
    return possible[0]


def _fits(frames: Tensor, width: int) -> bool:
    return frames.shape[2:] == (width,) or (frames.ndim == 2 and frames.shape[1] % width == 0)


def _either(layouts: Sequence[str]) -> str:
    return " or ".join(map(repr, layouts))


def _plausible(frames: Tensor, layouts: list[str]) -> list[str]:
    """Return those of the layouts that the numbers do not rule out."""
    confident = {layout: _is_confidence(frames, len(layout)) for layout in layouts if "c" in layout}
    if sure := [layout for layout in confident if confident[layout]]:
        return sure
    layouts = [layout for layout in layouts if confident.get(layout) is not False] or layouts
    scatters = {len(layout): _scatter(frames, len(layout)) for layout in layouts}
    # Two points of two values pass for one of four, so the narrower counts wherever it fits.
    if 2 in scatters and CLEARLY_LESS * scatters[2] < scatters.get(4, 0) < CLEARLY_LESS:
        del scatters[4]
    widths = [w for w in scatters if not CLEARLY_LESS * scatters[w] > min(scatters.values())]
    return [layout for layout in layouts if len(layout) in widths]


def _is_confidence(frames: Tensor, width: int) -> bool | None:
    """Whether the last of each `width` values is a confidence. None if it might be anything."""
    values = frames.reshape(-1, width)
    known = values[values.isfinite().all(1)]
    places, last = known[:, :2], known[:, -1]
    if not last.any() or last.min() < 0 or last.max() > 1:
        return False
    if places.abs().mean() > LEAST_PIXELS:
        return True
    outside = ((places - 0.5).abs() > 0.5 + OVERSHOOT).float().mean() > STRAY_SHARE
    return (
        False
        if width == 3 and (outside or _has_bones(frames.reshape(len(frames), -1, 3)))
        else None
    )


def _has_bones(points: Tensor) -> bool:
    """Whether the third value steadies most points' distance to another, as only a depth does."""
    points = points[:: 1 + len(points) // BONE_FRAMES, :BONE_POINTS]
    squares = (points[:, :, None] - points[:, None]).square()
    flat, deep = (
        (x - x.nanmean(0)).square().nanmean(0) for x in (squares[..., :2].sum(3), squares.sum(3))
    )
    return bool((deep < STEADIER * flat).any(1).float().mean() > 0.5)


def _scatter(frames: Tensor, width: int) -> float:
    """Return the share of movement about the centre, which the right width of a point leaves least.

    A body moves as a whole. Where it hardly does, all widths leave about 1.
    """
    points = frames.reshape(len(frames), -1, width)
    if points.shape[1] < 2:
        return 1.0
    moved = points - points.nanmean(0)
    within = (moved - moved.nanmean(1, keepdim=True)).square().nanmean()
    return float(within / moved.square().nanmean()) * points.shape[1] / (points.shape[1] - 1)
