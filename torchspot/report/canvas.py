"""Drawing the frames of an overlay, in order of time."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from math import floor, inf
from string import digits

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from torchspot.events import Event, Ongoing
from torchspot.recording import Times
from torchspot.report.images import Picture
from torchspot.report.sights import SEEN, Sight
from torchspot.report.style import curve_name, font_for

SIDE, PANEL, ROW = 640, 260, 36
PIXELS_A_SECOND = 64
"""The pace of the curves, of which the panel thus shows the last four seconds."""

AHEAD = 2 * PIXELS_A_SECOND
"""The curves are drawn this far ahead at once, and then slide into view."""

SHOWN_S = 0.5
"""An event stays in view this long after its end, or an instant would never be seen."""

DARK, GREY, CURVE, EVENT = (24, 28, 33), (95, 104, 115), (86, 180, 233), (255, 200, 40)

Colour = tuple[int, int, int]


class Canvas:
    """Takes curves and events as they are found, and forgets them once they are out of view.

    Curves are known up to `known_s`, and should be so `AHEAD` of any frame that is drawn.
    """

    _image: np.ndarray

    def __init__(self, threshold: float) -> None:
        self.known_s, self._threshold = -inf, threshold
        self._names: list[str] = []
        self._times, self._scores = np.empty(0), np.empty((0, 0))
        self._coming: list[tuple[float, float, str]] = []  # A heap of starts, ends and captions.
        self._current: list[tuple[float, float, str]] = []
        self._ongoing: Sequence[Ongoing] = ()
        self._size: tuple[int, int] | None = None
        self._strip, self._strip_left = np.empty((0, 0, 3), np.uint8), 0

    def add_curves(self, times: Times, curves: Mapping[tuple[str, str | None], np.ndarray]) -> None:
        """Append the next steps of the curves, which are keyed by label and actor."""
        self._names = [curve_name(*key) for key in curves]
        scores = np.array([*curves.values()])
        self._scores = np.hstack([self._scores, scores]) if len(self._times) else scores
        self._times = np.append(self._times, times)
        self.known_s = times[-1] if len(times) else self.known_s

    def add_events(self, events: Iterable[Event], ongoing: Sequence[Ongoing] = ()) -> None:
        """Add events that are final. Those that are `ongoing` replace the last such."""
        for event in events:
            heappush(self._coming, (event.start_s or 0, event.end_s or 0, _caption(event)))
        self._ongoing = ongoing

    def drawn(self, sight: Sight, picture: Picture) -> tuple[float, np.ndarray]:
        """Return a frame's seconds and its image, which the next frame overwrites."""
        width, height = self._size = self._size or self._lay_out(picture.image)
        view, image = self._image[:height, :width], picture.image
        if image.shape == view.shape:
            view[:] = image
            sight.tint(view)
        else:  # It is quicker to tint before enlarging.
            sight.tint(image := image.copy())
            cv2.resize(image, self._size, view)
        sight.ring(view)
        for actor, (x, y) in sight.pixels(view).items():
            letter(view, actor, SEEN, self._font, x, y - 30, above=True)
        if captions := self._captions(picture.time):
            cv2.rectangle(view, (1, 1), (width - 2, height - 2), EVENT, 3)
            letter(view, "\n".join(captions), EVENT, self._font, 12, 8)
        cv2.max(self._curves(picture.time), self._legend, self._image[:, width:])
        return picture.time, self._image

    def _lay_out(self, first: np.ndarray) -> tuple[int, int]:
        """Draw the names and thresholds, and return the picture's size."""
        scale, rows = SIDE / max(first.shape[:2]), len(self._names)
        height, width = (2 * max(1, round(side * scale / 2)) for side in first.shape[:2])
        self._row = int(np.clip(height // rows, 0.75 * ROW, 2 * ROW))
        whole = max(height, rows * self._row + rows * self._row % 2)
        self._image = np.zeros((whole, width + PANEL, 3), np.uint8)
        self._font = font_for([digits, *self._names]).fname
        legend, font = Image.new("RGB", (PANEL, whole), DARK), ImageFont.truetype(self._font, 12)
        draw, levels = ImageDraw.Draw(legend), self._heights(np.array([[self._threshold]]))[:, 0]
        for row, (name, level) in enumerate(zip(self._names, levels, strict=True)):
            draw.line((0, level, PANEL, level), GREY)
            draw.text((6, row * self._row + 1), name, "white", font)
        self._legend = np.asarray(legend)
        return width, height

    def _captions(self, time: float) -> list[str]:
        while self._coming and self._coming[0][0] <= time:
            self._current.append(heappop(self._coming))
        self._current = [one for one in self._current if time <= one[1] + SHOWN_S]
        begun = [_caption(one) for one in self._ongoing if one.start_s <= time]
        return [caption for _, _, caption in self._current] + begun

    def _curves(self, time: float) -> np.ndarray:
        """Return the curves up to a time, as wide as the panel."""
        left = floor(time * PIXELS_A_SECOND) + 1 - PANEL
        if left + PANEL > self._strip_left + self._strip.shape[1]:
            self._strip = np.zeros((len(self._image), PANEL + AHEAD, 3), np.uint8)
            self._strip_left, ends = left, np.array([left, left + PANEL + AHEAD])
            first, stop = self._times.searchsorted(ends / PIXELS_A_SECOND)
            shown = slice(max(first - 1, 0), stop + 1)
            y = self._heights(self._scores[:, shown])
            x = np.broadcast_to(self._times[shown] * PIXELS_A_SECOND - left, y.shape)
            if x.size:
                lines = list(np.stack([x, y], -1).astype(np.int32))
                cv2.polylines(self._strip, lines, False, CURVE, 1, cv2.LINE_AA)
            self._times, self._scores = self._times[shown.start :], self._scores[:, shown.start :]
        return self._strip[:, left - self._strip_left :][:, :PANEL]

    def _heights(self, scores: np.ndarray) -> np.ndarray:
        """Return the pixel rows of scores `(curves, steps)`."""
        floors = np.arange(1, len(self._names) + 1)[:, None] * self._row - 3
        return floors - scores * (self._row - 6)


def _caption(event: Event | Ongoing) -> str:
    return f"{curve_name(event.label, event.actor)}  {event.confidence:.2f}"


def letter(
    image: np.ndarray,
    text: str,
    colour: Colour,
    font_file: str,
    x: int,
    y: int,
    *,
    above: bool = False,
) -> None:
    """Write from a top left corner, or centred `above` a point, as near it as keeps all in view."""
    colours, mask = (
        part[: len(image), : image.shape[1]] for part in _text(text, colour, font_file)
    )
    height, width = mask.shape
    x, y = (x - width // 2, y - height) if above else (x, y)
    x, y = max(0, min(x, image.shape[1] - width)), max(0, min(y, len(image) - height))
    cv2.copyTo(colours, mask, image[y : y + height, x : x + width])


@lru_cache(256)
def _text(text: str, colour: Colour, font_file: str) -> tuple[np.ndarray, np.ndarray]:
    """Return outlined text as RGB and a mask. OpenCV's fonts know only ASCII."""
    font = ImageFont.truetype(font_file, 20)
    *_, width, height = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((2, 2), text, font)
    image = Image.new("RGBA", (int(width) + 2, int(height) + 2), (*DARK, 0))
    ImageDraw.Draw(image).text((2, 2), text, colour, font, stroke_width=2, stroke_fill=DARK)
    return np.asarray(image.convert("RGB")), (np.asarray(image)[..., 3] > 127).view(np.uint8)
