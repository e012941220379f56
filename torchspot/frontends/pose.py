"""Features of 2-D or 3-D keypoints, for any skeleton."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.base import LONGEST_GAP_S, FrontEnd, Glimpse, Suits, sample_frames
from torchspot.frontends.gaps import Bridge, bridge_points, hold_known
from torchspot.frontends.layout import point_layout
from torchspot.frontends.skeleton import bone_weights, landmarks
from torchspot.ops.devices import upload
from torchspot.ops.random import normal
from torchspot.recording import Recording, Times

MOST_LANDMARKS = 24
POSTURES = 24
"""The principal components kept of the distances between landmarks."""

LEAST_CONFIDENCE = 0.1

CLAMP = 8.0
"""Subject sizes. A tracker's glitch must not outweigh a whole gesture."""


class PoseState(NamedTuple):
    bridge: Bridge
    seen_s: Tensor  # (streams, 1): when a point was last known


class PoseFrontEnd(FrontEnd):
    """Measures a subject's shape and movement in units of their own size.

    The features are each point's place and velocity about the centre, the centre's velocity, and a
    summary of the distances between points, which no rotation changes. A missing point (NaN, all
    zeros, or of low confidence) keeps its place on the moving body until it is seen again.

    `fit` finds the arguments: the `points` of the skeleton, the `width` of a point in a frame, and
    how many of those values are `coordinates`. A `layout` such as "xyc" tells it the last two.
    """

    kind = "pose"
    settings: ClassVar[Mapping[str, str]] = {"pose_layout": "layout"}
    frame_axes = 2
    resolution = 1e-4
    rest: Tensor
    pairs: Tensor
    bones: Tensor
    posture_mean: Tensor
    posture_axes: Tensor
    usual_size: Tensor

    def __init__(
        self, points: int = 0, width: int = 0, coordinates: int = 0, layout: str | None = None
    ) -> None:
        super().__init__()
        self.layout = layout
        if width - coordinates not in (0, 1):
            raise InputError(f"A point of {width} values cannot have {coordinates} coordinates.")
        self._allocate(points, width, coordinates)
        self.register_load_state_dict_post_hook(_check_pairs)

    @classmethod
    def suits(cls, glimpse: Glimpse) -> Suits:
        if glimpse.settings.get("pose_layout"):
            return Suits.ALONE
        return Suits.YES if glimpse.kind == "pose" else Suits.NO

    def _allocate(self, points: int, width: int, coordinates: int) -> None:
        self.points, self.width, self.coordinates = points, width, coordinates
        marks = min(points, MOST_LANDMARKS)
        pairs = marks * (marks - 1) // 2
        self.register_buffer("rest", torch.zeros(points, coordinates))
        self.register_buffer("pairs", torch.zeros(2, pairs, dtype=torch.long))
        self.register_buffer("bones", torch.zeros(pairs))
        self.register_buffer("posture_mean", torch.zeros(pairs))
        self.register_buffer("posture_axes", torch.zeros(pairs, min(pairs, POSTURES)))
        self.register_buffer("usual_size", torch.ones(()))

    def fit(self, recordings: Sequence[Recording]) -> None:
        device = self.rest.device
        frames = sample_frames(recordings, 20_000).float()
        layout = point_layout(frames, recordings[0], self.layout)
        width, coordinates = len(layout), len(layout.removesuffix("c"))
        self._allocate(frames[0].numel() // width, width, coordinates)
        points = self._points(frames[None])[0]
        points = points[points.isfinite().flatten(1).any(1)]
        if len(points) == 0:
            raise InputError("No point is ever known. Check that the recordings hold poses.")
        offsets = points - points.nanmean(1, keepdim=True)
        self.rest = offsets.nanmedian(0).values.nan_to_num()
        offsets = torch.where(offsets.isnan(), self.rest, offsets)
        if self.points > 1:
            self.pairs = torch.combinations(landmarks(offsets, MOST_LANDMARKS)).T.contiguous()
            self._fit_postures(self._distances(offsets))
        else:
            self.usual_size = points.std(0, correction=0).norm().clamp_min(1e-30)
        self.to(device)

    def _fit_postures(self, distances: Tensor) -> None:
        self.bones = bone_weights(distances, min(self.points, MOST_LANDMARKS) - 1)
        sizes = distances @ self.bones
        self.usual_size = sizes.median().clamp_min(1e-30)
        postures = (distances / sizes[:, None].clamp_min(0.01 * self.usual_size)).clamp_max(CLAMP)
        self.posture_mean = postures.mean(0)
        centred = (postures - self.posture_mean).double()
        axes = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)
        self.posture_axes = axes[:, :POSTURES].float().contiguous()

    def forward(
        self, frames: Tensor, times: Times, state: PoseState | None = None
    ) -> tuple[Tensor, PoseState]:
        points = self._points(frames)
        seconds = torch.as_tensor(times, device=points.device).expand(points.shape[:2])
        if state is None:
            state = PoseState(
                Bridge.at_rest(self.rest, points.shape[0]), seconds[:, :1] - torch.inf
            )
        known = ~points[..., 0].isnan()
        seen_s = hold_known(seconds.masked_fill(~known.any(2), torch.nan), state.seen_s)
        points, bridge = bridge_points(points, known, state.bridge)

        points = points / self.usual_size
        centres = points.mean(2)
        distances = self._distances(points)
        sizes = distances @ self.bones if self.points > 1 else torch.ones_like(centres[..., 0])
        sizes = sizes[..., None].clamp_min(1e-6)
        measurements = [
            (seconds - seen_s <= LONGEST_GAP_S)[..., None].float(),
            sizes,
            centres,
            ((points - centres[:, :, None]).flatten(2) / sizes).clamp(-CLAMP, CLAMP),
            ((distances / sizes).clamp_max(CLAMP) - self.posture_mean) @ self.posture_axes,
        ]
        return torch.cat(measurements, -1), PoseState(bridge, seen_s[:, -1:])

    def doubts(self, state: PoseState, channels: Sequence[str] | None) -> list[str]:
        if state.seen_s.max() > -torch.inf:
            return []
        unsure = f", or has a confidence below {LEAST_CONFIDENCE}" * (self.width > self.coordinates)
        return [f"No point is ever visible: each is missing or zero{unsure}."]

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        end = 2 + self.coordinates
        change = measurements - previous
        both_seen = measurements[..., :1] * previous[..., :1]
        velocity = (change[..., 2:end] * both_seen / measurements[..., 1:2]).clamp(-1, 1)
        return torch.cat([velocity, measurements[..., end:], change[..., end:]], -1)

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements[..., 0] > 0.5

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        clips, time, _ = measurements.shape
        like, size = measurements, self.coordinates
        widths = [2, (self.points + 1) * size, self.posture_axes.shape[1]]
        head, places, postures = measurements.split(widths, 2)
        # `matrix_exp` would wait for a GPU, so the turns are made on the host.
        skew = normal((clips, size, size), 0.12, generator, like.new_empty(0, device="cpu"))
        stretch = normal((clips, 1, size), 0.06, generator, like).exp()
        view = upload(torch.linalg.matrix_exp(skew - skew.mT), like.device) * stretch
        places = (places.reshape(clips, -1, size) @ view).view(clips, time, -1)
        # Another person moves farther or less far, and is built a little differently.
        reach = normal((clips, 1, 1), 0.25, generator, like).exp()
        build = normal((clips, 1, self.points * size), 0.03, generator, like)
        habit = normal((clips, 1, postures.shape[2]), 0.08, generator, like)
        parts = [head, places[..., :size] * reach, places[..., size:] + build, postures + habit]
        return torch.cat(parts, -1)

    def config(self) -> dict[str, Any]:
        return {"points": self.points, "width": self.width, "coordinates": self.coordinates}

    def _points(self, frames: Tensor) -> Tensor:
        """Return `(streams, time, points, coordinates)`, with NaN for missing points."""
        shape = frames.shape[2:]
        if shape not in ((self.points, self.width), (self.points * self.width,)):
            raise InputError(
                f"A frame is {tuple(shape)}, but the model was trained on {self.points} "
                f"points of {self.width} values."
            )
        values = frames.reshape(*frames.shape[:2], self.points, self.width).to(self.rest.dtype)
        points = values[..., : self.coordinates]
        extent = points.abs().sum(-1, keepdim=True)
        at_origin = extent == 0
        # Trackers write zeros for a lost point, but a root joint can also sit at the origin.
        lost = at_origin & ((at_origin.sum(2, keepdim=True) > 1) | (self.coordinates == 2))
        lost |= ~extent.isfinite()
        if self.width > self.coordinates:
            lost |= values[..., -1:] < LEAST_CONFIDENCE
        return points.masked_fill(lost, torch.nan)

    def _distances(self, points: Tensor) -> Tensor:
        # With frames as the last axis, picking a point is one plain copy.
        axes = points.flatten(0, -3).permute(2, 1, 0).contiguous()
        squares = points.new_zeros(self.pairs.shape[1], axes.shape[2])
        for axis in axes:
            gaps = axis.index_select(0, self.pairs[0]).sub_(axis.index_select(0, self.pairs[1]))
            squares.addcmul_(gaps, gaps)
        return squares.sqrt_().T.unflatten(0, points.shape[:-2])


def _check_pairs(frontend: PoseFrontEnd, _: object) -> None:
    if ((frontend.pairs < 0) | (frontend.pairs >= frontend.points)).any():
        raise ValueError("A pair names a point that the skeleton lacks.")
