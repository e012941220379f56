"""Small views of events, for the report."""

from base64 import b64encode
from collections.abc import Collection

import cv2
import numpy as np

from torchspot.pipeline.inspection import Inspection
from torchspot.report.images import Picture, frames_through, jpeg, pictures, scaled
from torchspot.report.views import Numbers

Span = tuple[int, int]

SIDE, STRIP, HEIGHT = 112, 3, 72
LINES = [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (86, 180, 233), (0, 0, 0)]


class ImageThumbnails:
    """Keeps an early, the middle and a late frame of each span, from pictures that pass by."""

    def __init__(self, inspection: Inspection, spans: Collection[Span]) -> None:
        self._inspection, self._rows, read = inspection, {}, inspection.frames
        for span in spans:
            places = frames_through(*span, STRIP + 2, inspection.fps)[1:-1]
            self._rows[span] = read.take(read.searchsorted(places), mode="clip")
        self._missing = {number for row in self._rows.values() for number in row}
        self._images: dict[int, np.ndarray] = {}

    def note(self, picture: Picture) -> Picture:
        """Keep a picture if it is wanted, and pass it on."""
        if picture.number in self._missing:
            self._missing.remove(picture.number)
            self._images[picture.number] = scaled(picture.image, SIDE)
        return picture

    def urls(self) -> dict[Span, str]:
        """Return each span's strip as a data URL. Frames that did not pass by are read now."""
        rest = pictures(self._inspection.recording, self._inspection.fps, SIDE)
        while self._missing:
            self.note(next(rest))
        return {
            span: _data_url(np.hstack([self._images[number] for number in row]))
            for span, row in self._rows.items()
        }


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
