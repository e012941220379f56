"""Bridging missing values without looking ahead."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torchspot.ops.devices import eager_on_cpu
from torchspot.ops.scans import latest_true, running_sum


def hold_known(values: Tensor, before: Tensor) -> Tensor:
    """Replace what is not finite in `(streams, time, ...)` by the latest finite value.

    `before`, `(streams, 1, ...)`, stands in until there is one.
    """
    extended = torch.cat([before, values], 1)
    return extended.gather(1, latest_true(extended.isfinite(), 1))[:, 1:]


def has_gaps(values: Tensor) -> bool:
    """Return whether there may be anything to bridge. Asking a GPU costs more than bridging."""
    return not eager_on_cpu(values) or not math.isfinite(values.sum().item())


class Bridge(NamedTuple):
    """The latest frame of a body, with a time axis of one."""

    points: Tensor  # (streams, 1, points, coordinates), bridged
    last_seen: Tensor  # Each point where it was last known.
    known: Tensor  # (streams, 1, points)

    @classmethod
    def at_rest(cls, rest: Tensor, streams: int) -> "Bridge":
        points = rest.expand(streams, 1, *rest.shape)
        return cls(points, points, torch.zeros_like(points[..., 0], dtype=torch.bool))


def bridge_points(points: Tensor, known: Tensor, before: Bridge) -> tuple[Tensor, Bridge]:
    """Carry the NaN points of `(streams, time, points, coordinates)` along with the others."""
    bridged = last_seen = points
    if has_gaps(points):
        last_seen = hold_known(points, before.last_seen)
        steps = last_seen.diff(dim=1, prepend=before.last_seen)
        steady = known & torch.cat([before.known, known[:, :-1]], 1)
        voters = torch.where(steady.any(2, keepdim=True), steady, known)[..., None]
        step = (steps * voters).sum(2, keepdim=True) / voters.sum(2, keepdim=True).clamp_min(1)
        travel = running_sum(step, 1, torch.float64)
        carried = hold_known(points - travel, before.points.double()) + travel
        bridged = torch.where(known[..., None], points, carried.to(points.dtype))
    return bridged, Bridge(bridged[:, -1:], last_seen[:, -1:], known[:, -1:])
