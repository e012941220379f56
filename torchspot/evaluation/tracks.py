"""How well found tracks agree with true ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from torchspot.errors import InputError
from torchspot.tracking.assignment import assign


@dataclass(frozen=True)
class TrackScore:
    """Shares from 0 to 1. A position is right if it lies inside a true box, one to one.

    `found` is the share of true boxes that hold a position, and `true` that of positions in a box.
    With each track paired to one true actor for the whole recording, `identity` is the share of
    frames in which every true actor holds the right track, and `idf1` is the F1 of such positions.
    """

    found: float
    true: float
    identity: float
    idf1: float


def score_tracks(truth: ArrayLike, sizes: ArrayLike, positions: ArrayLike) -> TrackScore:
    """Score `positions` `(time, tracks, 2)` against boxes centred on `truth` `(time, actors, 2)`.

    `sizes` are the boxes' widths and heights, broadcast to `truth`. NaN means absent.

    >>> score_tracks([[[0, 0]], [[9, 9]]], 2, [[[0.5, 0]], [[5, 5]]])
    TrackScore(found=0.5, true=0.5, identity=0.5, idf1=0.5)
    """
    centres, points = np.asarray(truth, float), np.asarray(positions, float)
    if len(centres) != len(points) or not centres.shape[2:] == points.shape[2:] == (2,):
        raise InputError(
            f"Tracks of shape {points.shape} do not match a truth of {centres.shape}. "
            "Give both as (time, actors, 2), over the same frames."
        )
    reach = np.broadcast_to(np.asarray(sizes, float) / 2, centres.shape)
    present, placed = np.isfinite(centres).all(-1), np.isfinite(points).all(-1)
    together, matched = np.zeros((centres.shape[1], points.shape[1])), 0
    for frame in range(len(centres)):
        actors, tracks = np.flatnonzero(present[frame]), np.flatnonzero(placed[frame])
        offsets = abs(centres[frame, actors, None] - points[frame, tracks])
        inside = (offsets <= reach[frame, actors, None]).all(-1)
        matched += int((assign(np.where(inside, -1.0, 1.0), 0.0) >= 0).sum())
        together[actors[:, None], tracks] += inside

    # An actor with no track, numbered -1, gets the added one, which is never anywhere.
    padded = np.pad(points, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    right = (abs(centres - padded[:, assign(-together, 0.0)]) <= reach).all(-1)
    boxes, claims, busy = int(present.sum()), int(placed.sum()), present.any(1)
    return TrackScore(
        found=matched / max(boxes, 1),
        true=matched / max(claims, 1),
        identity=float((right == present).all(1)[busy].sum() / max(busy.sum(), 1)),
        idf1=2 * int(right.sum()) / max(boxes + claims, 1),
    )
