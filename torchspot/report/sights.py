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
from torchspot.recording import Recording, Times
from torchspot.report.images import readable
from torchspot.tracking.footage import Corrected, Footage, located
from torchspot.tracking.tracker import first_image
from torchspot.tracking.windows import Windows

SEEN, TINT = (0, 230, 160), 0.55

Chunks = Iterator[tuple[Tensor, Times, np.ndarray]]
"""Frames with their times and numbers."""


class Sight(NamedTuple):
    """A mask that is stretched over the frame, and actors' x and y as shares of its sides."""

    mask: Tensor | None = None
    points: dict[str, list[float]] | None = None

    def drawn(self, image: np.ndarray) -> np.ndarray:
        """Return a copy of an image with the mask as a tint, and a ring around each actor."""
        self.tint(image := image.copy())
        self.ring(image)
        return image

    def tint(self, image: np.ndarray) -> None:
        """Tint an image by the mask."""
        if self.mask is None:
            return
        mask = self.mask.numpy()
        x, y, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
        across, down = image.shape[1] / mask.shape[1], len(image) / len(mask)
        rows = slice(round(y * down), round((y + height) * down))
        part = image[rows, round(x * across) : round((x + width) * across)]
        if part.size:
            size, shares = part.shape[1::-1], TINT * mask[y : y + height, x : x + width]
            share = cv2.resize(shares, size, interpolation=cv2.INTER_NEAREST)
            tint = cv2.rectangle(np.empty_like(part), (0, 0), size, SEEN, cv2.FILLED)
            cv2.blendLinear(part, tint, 1 - share, share, part)

    def ring(self, image: np.ndarray) -> None:
        """Draw a ring around each actor."""
        side = max(image.shape[:2])
        for centre in self.pixels(image).values():
            cv2.circle(image, centre, side // 24, SEEN, 1 + side // 400, cv2.LINE_AA)

    def pixels(self, image: np.ndarray) -> dict[str, tuple[int, int]]:
        """Return where each actor who is in view lies in an image of the frame."""
        height, width = image.shape[:2]
        points = (self.points or {}).items()
        return {
            actor: (int(x * width), int(y * height))
            for actor, (x, y) in points
            if 0 <= x <= 1 and 0 <= y <= 1
        }


def sights(model: Detector, video: Recording, chunks: Chunks | None = None) -> Iterator[Sight]:
    """Yield what the model sees in each readable frame, read at the size at which it spots.

    Whoever reads the video at that size anyway can pass on its `chunks`.
    """
    frontend = model.frontend
    chunks = chunks or readable(video, model.rate, frontend.max_side)
    if isinstance(frontend, PlayersFrontEnd):
        for actors, part in players_in(frontend, video, chunks, model.device):
            for shares in part.tolist():
                yield Sight(points=dict(zip(actors, shares, strict=True)))
        return
    state = None
    for frames, times, _ in chunks:
        with torch.no_grad(), model.evaluating():
            masks, state = frontend.sight(frames[None].to(model.device), times, state)
        yield from map(Sight, [None] * len(frames) if masks is None else masks[0].float().cpu())


def players_in(
    frontend: PlayersFrontEnd, video: Recording, chunks: Chunks, device: torch.device
) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    """Yield the actors, and for the next frames their x and y as shares of the picture's sides."""
    height, width = first_image(video).shape[:2]
    for actors, pixels in (
        _given(video, chunks)
        if isinstance(video, Footage)
        else _tracked(frontend, video, chunks, device)
    ):
        yield actors, (pixels.cpu() + 0.5) / torch.tensor([width, height])


def _given(footage: Footage, chunks: Chunks) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    points = footage.positions()
    try:
        rows = located(points, footage)[..., -2:].cpu()
    except InputError:  # A model of tracks alone needs no pixels.
        rows = torch.empty(1, 0, 2)
    actors = (points.actors or ("",))[: rows.shape[1]]
    for _, _, numbers in chunks:
        yield actors, rows[numbers.clip(max=len(rows) - 1)]


def _tracked(
    frontend: PlayersFrontEnd, video: Recording, chunks: Chunks, device: torch.device
) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    assert frontend.view is not None
    corrections = video.corrections if isinstance(video, Corrected) else ()
    windows = Windows(frontend.view, first_image(video).shape, video.name, corrections)
    tracker, actors, state = frontend.view.tracker, windows.actors, windows.state
    for frames, times, numbers in chunks:
        tracks, _ = tracker(frames.to(device), times, state, int(numbers[0]))
        yield actors, tracks.positions(actors)
    yield actors, tracker.flush(state).positions(actors)
