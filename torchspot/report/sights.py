"""What a model saw in each frame of a video, and its picture."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.pipeline.detector import Detector
from torchspot.recording import Recording
from torchspot.report.images import readable
from torchspot.tracking.footage import Footage, located
from torchspot.tracking.tracker import first_image

SEEN = (0, 230, 160)


class Sight(NamedTuple):
    """A mask that is stretched over the frame, and actors' x and y as shares of its sides."""

    mask: Tensor | None = None
    points: dict[str, list[float]] | None = None

    def drawn(self, image: np.ndarray) -> np.ndarray:
        """Return a copy of an image with the mask as a tint, and a ring around each actor."""
        size, image = image.shape[1::-1], image.copy()
        if self.mask is not None:
            share = cv2.resize(0.55 * self.mask.numpy(), size, interpolation=cv2.INTER_NEAREST)
            x, y, width, height = cv2.boundingRect((share > 0).view(np.uint8))
            share, part = (whole[y : y + height, x : x + width] for whole in (share, image))
            if part.size:
                tint = cv2.rectangle(np.empty_like(part), (0, 0), size, SEEN, cv2.FILLED)
                part[:] = cv2.blendLinear(part, tint, 1 - share, share)
        for centre in self.pixels(image).values():
            cv2.circle(image, centre, max(size) // 24, SEEN, 1 + max(size) // 400, cv2.LINE_AA)
        return image

    def pixels(self, image: np.ndarray) -> dict[str, tuple[int, int]]:
        """Return where each actor who is in view lies in an image of the frame."""
        height, width = image.shape[:2]
        points = (self.points or {}).items()
        return {
            actor: (int(x * width), int(y * height))
            for actor, (x, y) in points
            if 0 <= x <= 1 and 0 <= y <= 1
        }


def sights(model: Detector, video: Recording) -> Iterator[Sight]:
    """Yield what the model sees in each readable frame, read at the size at which it spots."""
    frontend = model.frontend
    if isinstance(frontend, PlayersFrontEnd):
        height, width = first_image(video).shape[:2]
        for actors, pixels in (
            _given(video) if isinstance(video, Footage) else _tracked(model, frontend, video)
        ):
            for shares in ((pixels + 0.5) / torch.tensor([width, height])).tolist():
                yield Sight(points=dict(zip(actors, shares, strict=True)))
        return
    state = None
    for frames, times, _ in readable(video, model.rate, frontend.max_side):
        with torch.no_grad(), model.evaluating():
            masks, state = frontend.sight(frames[None].to(model.device), times, state)
        yield from map(Sight, [None] * len(frames) if masks is None else masks[0].float().cpu())


def _given(footage: Footage) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    points = footage.positions()
    try:
        rows = located(points, footage)[..., -2:].cpu()
    except InputError:  # A model of tracks alone needs no pixels.
        rows = torch.empty(1, 0, 2)
    actors = (points.actors or ("",))[: rows.shape[1]]
    for _, _, numbers in readable(footage, 1, 64):
        yield actors, rows[numbers.clip(max=len(rows) - 1)]


def _tracked(
    model: Detector, frontend: PlayersFrontEnd, video: Recording
) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    assert frontend.view is not None
    tracker, actors = frontend.view.tracker, frontend.view.actors
    state = tracker.start(first_image(video).shape, name=video.name)
    for frames, times, numbers in readable(video, model.rate, frontend.max_side):
        tracks, _ = tracker(frames.to(model.device), times, state, int(numbers[0]))
        yield actors, tracks.positions(actors)
    yield actors, tracker.flush(state).positions(actors)
