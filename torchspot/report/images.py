"""A recording's frames as pictures."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from torchspot.errors import DamagedRecordingError
from torchspot.frontends.video import to_full_range
from torchspot.recording import Recording, Times


class Picture(NamedTuple):
    """A frame's number, its seconds, and its RGB bytes `(height, width, 3)`."""

    number: int
    time: float
    image: np.ndarray


def readable(
    recording: Recording, fps: float, max_side: int | None = None
) -> Iterator[tuple[Tensor, Times, np.ndarray]]:
    """Yield frames with their times and numbers. Naming any damage is left to the spotting."""
    with suppress(DamagedRecordingError):
        for chunk in recording.chunks(max_side):
            yield chunk.frames.cpu(), chunk.seconds(fps), chunk.numbers


def shows_images(recording: Recording) -> bool:
    """Return whether the frames are images, and not signals, poses or tracks."""
    if recording.actors or recording.channels:
        return False
    for frames, _, _ in readable(recording, 1, 64):
        coloured = frames.shape[3:] in ((1,), (3,)) and frames.dtype in (torch.uint8, torch.bool)
        return (frames.ndim == 3 or coloured) and min(frames.shape[1:3]) >= 8
    return False


def pictures(recording: Recording, fps: float, side: int) -> Iterator[Picture]:
    """Yield each frame, scaled to a longer side of `side`. `fps` times those with no time."""
    for frames, times, numbers in readable(recording, fps, side):
        images = to_full_range(frames[None])[0].reshape(*frames.shape[:3], -1)
        for image, time, number in zip(images, times.tolist(), numbers.tolist(), strict=True):
            yield Picture(number, time, scaled(image.expand(-1, -1, 3).contiguous().numpy(), side))


def scaled(image: np.ndarray, side: int) -> np.ndarray:
    """Return a new image with a longer side of `side`."""
    height, width = image.shape[:2]
    size = [max(1, round(n * side / max(height, width))) for n in (width, height)]
    way = cv2.INTER_AREA if size[0] < width else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=way)


def frames_through(first: int, last: int, count: int, fps: float) -> np.ndarray:
    """Return `count` frame numbers through a span. An instant gets half a second around it."""
    margin = 0.25 * fps * (first == last)
    return np.linspace(first - margin, last + margin, count).round().astype(int)


def jpeg(image: np.ndarray) -> bytes:
    """Encode an RGB or a grey image."""
    pixels = np.atleast_3d(image)[..., ::-1]
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
