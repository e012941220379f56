"""Whether a video shows a racket sport, where its labels do not say."""

from contextlib import suppress

import numpy as np

from torchspot.errors import InputError
from torchspot.recording import Recording
from torchspot.tracking import Tracker, Tracks

FRAMES, USUAL_FPS = 240, 30

SEEN = 0.6
"""Both players are found in at least this share of the frames."""

LARGEST, ROAMING = 0.1, 1.0
"""A body's breadth is at most this share of the picture, and it travels so many breadths."""


def shows_two_players(video: Recording, first: int) -> bool:
    """Return whether two small figures move about in the seconds from frame `first` on."""
    tracker, state, parts = Tracker(players=2), None, []
    with suppress(InputError):  # Training says what is wrong with the video.
        for frames, _, start in video.chunks(tracker.max_side):
            if start + len(frames) > first:
                times = (start + np.arange(len(frames))) / (video.fps or USUAL_FPS)
                part, state = tracker(frames, times, state, start)
                parts.append(part)
            if start + len(frames) >= first + FRAMES:
                break
    if state is None:
        return False
    places = Tracks.joined([*parts, tracker.flush(state)]).positions(["1", "2"]).numpy()
    both = places[np.isfinite(places).all((1, 2))]
    if len(both) < SEEN * len(places):
        return False
    breadth = state.people.size.at(float(both[..., 1].mean()))[2] ** 0.5
    travel = np.linalg.norm(np.ptp(both, axis=0), axis=1).min()
    return bool(breadth <= LARGEST * max(state.scene.size) and travel >= ROAMING * breadth)
