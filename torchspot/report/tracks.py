"""Video with its tracks drawn on it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from torchspot.io.video.timed import write_timed_video
from torchspot.recording import Recording
from torchspot.report.canvas import DARK, EVENT, SIDE, letter
from torchspot.report.images import pictures
from torchspot.report.style import font_for
from torchspot.tracking.tracker import first_image
from torchspot.tracking.tracks import Tracks

COLOURS = (86, 180, 233), (230, 159, 0), (0, 230, 160), (255, 120, 200), (240, 228, 66)
WHITE = 255, 255, 255
NUMBER_LEFT, DIGIT_WIDTH = 74, 14
TRAIL_S, DOT = 1.0, 4


def write_tracked_video(path: Path | str, video: Recording, tracks: Tracks) -> None:
    """Write an MP4 with each actor's name and trail, each frame's number, and any doubts."""
    write_timed_video(path, _frames(video, tracks), draft=True)


def _frames(video: Recording, tracks: Tracks) -> Iterator[tuple[float, np.ndarray]]:
    colours = {actor: COLOURS[n % len(COLOURS)] for n, actor in enumerate(tracks.actors)}
    font = font_for(["0123456789", *colours]).fname
    scale = SIDE / max(first_image(video).shape[:2])
    pixels = np.rint((tracks.points[:, -2:] + 0.5) * scale).astype(np.int32)
    times = tracks.times[tracks.frames.searchsorted(tracks.row_frames)]
    actors, doubts = np.array(tracks.row_actors), defaultdict(list)
    for frame, actor, reason in tracks.flags:
        doubts[frame].append(f"{actor} {reason}")
    for frame, time, image in pictures(video, 1, SIDE):
        now, stop = tracks.row_frames.searchsorted([frame, frame + 1])
        recent = slice(times.searchsorted(time - TRAIL_S), stop)
        for actor, (x, y) in zip(
            tracks.row_actors[now:stop], pixels[now:stop].tolist(), strict=True
        ):
            cv2.polylines(
                image, [pixels[recent][actors[recent] == actor]], False, colours[actor], 2
            )
            cv2.circle(image, (x, y), DOT + 1, DARK, cv2.FILLED)
            cv2.circle(image, (x, y), DOT, colours[actor], cv2.FILLED)
            letter(image, actor, colours[actor], font, x, y - 2 * DOT, above=True)
        colour = EVENT if frame in doubts else WHITE
        letter(image, "\n".join(["frame", *doubts.get(frame, ())]), colour, font, 8, 6)
        for place, digit in enumerate(str(frame)):  # One by one, since each is set only once.
            letter(image, digit, colour, font, NUMBER_LEFT + DIGIT_WIDTH * place, 6)
        yield time, image
