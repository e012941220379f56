"""Video with a model's sight, scores and events drawn on it."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from string import digits

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import check_output
from torchspot.io.video.timed import check_mp4, write_timed_video
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.inspection import Inspection
from torchspot.recording import Recording
from torchspot.report.images import pictures, shows_images
from torchspot.report.sights import SEEN, Sight, sights
from torchspot.report.style import curve_name, font_for

SIDE, PANEL, ROW = 640, 260, 36
WINDOW_S = 4.0
SHOWN_S = 0.5
"""An event stays in view this long after its end, or an instant would never be seen."""

DARK, GREY, CURVE, EVENT = (24, 28, 33), (95, 104, 115), (86, 180, 233), (255, 200, 40)


def check_overlay(path: Path, recording: Recording, others: Sequence[Path]) -> None:
    """Refuse an overlay that cannot be made or would replace one of `others`, before long work."""
    check_mp4(path)
    check_output(path, others)
    if path.resolve() in (other.resolve() for other in others):
        raise InputError(f"{path} is given twice. Choose another --overlay.")
    if not shows_images(recording):
        raise InputError(f"{recording.name} has no images to draw on. Use torchspot report.")


def write_overlay(path: Path | str, model: Detector, inspection: Inspection) -> None:
    """Write the inspected video as an MP4, with the model's sight, scores and events on it."""
    write_timed_video(path, overlay_frames(model, inspection))


def overlay_frames(model: Detector, inspection: Inspection) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each frame's seconds and image, with the last seconds' scores in a panel beside it."""
    recording, events = inspection.recording, inspection.events[inspection.threshold]
    starts, stops = np.array([*map(inspection.span_s, events)]).reshape(-1, 2).T
    names = [digits, *starmap(curve_name, inspection.curves), *(recording.actors or ())]
    font, panel = ImageFont.truetype(font_for(names).fname, 20), None
    frames = zip(pictures(recording, model.rate, SIDE), sights(model, recording), strict=True)
    for (_, time, image), sight in frames:
        panel = panel or _Panel(inspection, len(image), font.font_variant(size=12))
        current = np.flatnonzero((starts <= time) & (time < stops + SHOWN_S))
        image = _annotated(image, sight, [events[n] for n in current], font)
        scores = panel.at(time)
        image = cv2.copyMakeBorder(image, 0, len(scores) - len(image), 0, 0, cv2.BORDER_CONSTANT)
        yield time, np.hstack([image, scores])


class _Panel:
    """A row for each curve. Its name and threshold are drawn once."""

    def __init__(self, inspection: Inspection, height: int, font: ImageFont.FreeTypeFont) -> None:
        self._inspection, rows = inspection, len(inspection.curves)
        self._row = int(np.clip(height // rows, 0.75 * ROW, 2 * ROW))
        blank = Image.new("RGB", (PANEL, max(height, rows * self._row)), DARK)
        draw = ImageDraw.Draw(blank)
        for row, key in enumerate(inspection.curves):
            level = self._height(row, np.array(inspection.threshold)).item()
            draw.line((0, level, PANEL, level), GREY)
            draw.text((6, row * self._row + 1), curve_name(*key), "white", font)
        self._blank = np.asarray(blank)

    def at(self, time: float) -> np.ndarray:
        panel, times = self._blank.copy(), self._inspection.score_times
        recent = slice(*times.searchsorted([time - WINDOW_S, time], "right"))
        x = (PANEL - 4) * (1 - (time - times[recent]) / WINDOW_S)
        lines = [
            np.stack([x, self._height(row, curve[recent])], 1).astype(np.int32)
            for row, curve in enumerate(self._inspection.curves.values())
        ]
        return cv2.polylines(panel, lines, False, CURVE, 1, cv2.LINE_AA) if len(x) else panel

    def _height(self, row: int, scores: np.ndarray) -> np.ndarray:
        return (row + 1) * self._row - 3 - scores * (self._row - 6)


def _annotated(
    image: np.ndarray, sight: Sight, events: Sequence[Event], font: ImageFont.FreeTypeFont
) -> np.ndarray:
    image = sight.drawn(image)
    if not events and not sight.points:
        return image
    canvas = Image.fromarray(image)  # OpenCV's fonts know only ASCII.
    draw = ImageDraw.Draw(canvas)
    for actor, (x, y) in sight.pixels(image).items():
        draw.text((x, y - 30), actor, SEEN, font, "md", stroke_width=2, stroke_fill=DARK)
    if events:
        text = "\n".join(f"{curve_name(e.label, e.actor)}  {e.confidence:.2f}" for e in events)
        draw.rectangle((0, 0, canvas.width - 1, canvas.height - 1), outline=EVENT, width=4)
        draw.text((14, 10), text, EVENT, font, stroke_width=2, stroke_fill=DARK)
    return np.asarray(canvas)
