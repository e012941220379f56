"""Video with its tracks drawn on it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from torchspot.io.video.timed import write_timed_video
from torchspot.recording import Recording
from torchspot.report.canvas import DARK, EVENT, SIDE
from torchspot.report.images import pictures
from torchspot.report.style import font_for
from torchspot.tracking.tracker import first_image
from torchspot.tracking.tracks import Tracks

COLOURS = (86, 180, 233), (230, 159, 0), (0, 230, 160), (255, 120, 200), (240, 228, 66)
TRAIL_S, DOT = 1.0, 4


def write_tracked_video(path: Path | str, video: Recording, tracks: Tracks) -> None:
    """Write an MP4 with each actor's name and trail, each frame's number, and any doubts."""
    write_timed_video(path, _frames(video, tracks))


def _frames(video: Recording, tracks: Tracks) -> Iterator[tuple[float, np.ndarray]]:
    colours = {actor: COLOURS[n % len(COLOURS)] for n, actor in enumerate(tracks.actors)}
    font = ImageFont.truetype(font_for(["0123456789", *colours]).fname, 16)
    lettering: dict[str, Any] = {"font": font, "stroke_width": 2, "stroke_fill": DARK}
    pixels = (tracks.points[:, -2:] + 0.5) * SIDE / max(first_image(video).shape[:2])
    times = tracks.times[tracks.frames.searchsorted(tracks.row_frames)]
    doubts = defaultdict(list)
    for frame, actor, reason in tracks.flags:
        doubts[frame].append(f"{actor} {reason}")
    for frame, time, image in pictures(video, 1, SIDE):
        canvas, trails = Image.fromarray(image), defaultdict(list)
        draw = ImageDraw.Draw(canvas)
        now, stop = tracks.row_frames.searchsorted([frame, frame + 1])
        for row in range(times.searchsorted(time - TRAIL_S), stop):
            trails[tracks.row_actors[row]].append(tuple(pixels[row]))
        for actor, (x, y) in zip(tracks.row_actors[now:stop], pixels[now:stop], strict=True):
            draw.line(trails[actor], colours[actor], 2)
            draw.ellipse((x - DOT, y - DOT, x + DOT, y + DOT), colours[actor], DARK)
            draw.text((x + 2 * DOT, y), actor, colours[actor], anchor="lm", **lettering)
        note = "\n".join([f"frame {frame}", *doubts.get(frame, ())])
        draw.text((8, 6), note, EVENT if frame in doubts else "white", **lettering)
        yield time, np.asarray(canvas)
