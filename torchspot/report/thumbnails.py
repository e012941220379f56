"""Small views of events, for the report."""

from base64 import b64encode
from collections.abc import Collection
from itertools import takewhile

import cv2
import numpy as np

from torchspot.pipeline.inspection import Inspection
from torchspot.report.images import frames_through, jpeg, pictures
from torchspot.report.views import Numbers

Span = tuple[int, int]

SIDE, STRIP, HEIGHT = 112, 3, 72
LINES = [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (86, 180, 233), (0, 0, 0)]


def image_thumbnails(inspection: Inspection, spans: Collection[Span]) -> dict[Span, str]:
    """Return an early, the middle and a late frame of each span, as a data URL."""
    read, wanted = inspection.frames, {}
    for span in spans:
        places = frames_through(*span, STRIP + 2, inspection.fps)[1:-1]
        wanted[span] = read.take(read.searchsorted(places), mode="clip")
    numbers = {number for row in wanted.values() for number in row}
    frames = pictures(inspection.recording, inspection.fps, SIDE)
    last = max(numbers, default=-1)
    needed = takewhile(lambda picture: picture.number <= last, frames)
    images = {number: image for number, _, image in needed if number in numbers}
    return {span: _data_url(np.hstack([images[n] for n in row])) for span, row in wanted.items()}


def signal_thumbnail(numbers: Numbers, span: Span, fps: float) -> str:
    """Return a plot of a span's channels, each at the scale of its usual values and its own."""
    first, last = frames_through(*span, 2, fps).clip(0)
    image = np.full((HEIGHT, STRIP * SIDE, 3), 255, np.uint8)
    for channel, usual, colour in zip(numbers.channels, numbers.usual, LINES, strict=False):
        values = channel[first : last + 1].astype(float)
        if (known := np.isfinite(values)).any():
            scale = np.append(values[known], usual)
            x = np.linspace(0, image.shape[1] - 1, len(values))
            y = HEIGHT - 3 - (HEIGHT - 6) * (values - scale.min()) / (np.ptp(scale) or 1)
            line = np.stack([x, y], 1)[known].astype(np.int32)
            cv2.polylines(image, [line], False, colour, 1, cv2.LINE_AA)
    return _data_url(image)


def _data_url(image: np.ndarray) -> str:
    return "data:image/jpeg;base64," + b64encode(jpeg(image)).decode()
