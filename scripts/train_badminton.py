"""Train the ready model `badminton_hits` from court positions alone, as cameras would see them.

python scripts/train_badminton.py DATA/shuttleset_trajectories badminton_hits.safetensors
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d, median_filter

import torchspot
from torchspot import ArrayRecording, Event, HitDetector
from torchspot.events import ENDS
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.tracking.windows import FRAMING

FPS = 30
NET = np.array([3.05, 6.7])
"""The middle of the court, in metres."""

CAMERAS = 2
"""Each rally is filmed so many times."""

BEHIND_M, ASIDE_M, TILT_DEGREES = (11, 32), 1.5, (11, 30)
"""How far a camera is from the net along the court, and off its axis, and how it looks down."""

NET_WIDTH, AIM = (0.27, 0.55), (0.07, 0.13)
"""The net's share of the picture's width, and how far off the middle it may be in each side."""

BODY_CENTRE_M, SMOOTHING_FRAMES = (0.85, 1.1), (1.5, 3.5)
"""A body's centre is above the ankles, and moves more smoothly."""

SWAYS = (10, 0.1), (3, 0.05), (0.7, 0.015)
"""The frames and the most metres of noise, as bending, limbs and a tracker add it."""

BEFORE_S, AFTER_S, READY_S = (0.5, 7), (1, 8), (0.3, 2.5)
"""The data end with each rally, so walks are made up for these times, and a wait for the serve."""

WALKING_M_S, BRAKING_FRAMES = (0.4, 1.6), (5, 12)


def walk(start: np.ndarray, frames: int, rng: Generator) -> np.ndarray:
    """Return `(frames, 2)`: someone who strolls and stands in the half in which they start."""
    side, places, times = np.sign(start[1] - NET[1]), [start], [0.0]
    while times[-1] < frames:
        goal = NET + np.array([rng.uniform(-3.2, 3.2), side * rng.uniform(0.5, 6.5)])
        seconds = np.linalg.norm(goal - places[-1]) / rng.uniform(*WALKING_M_S)
        places += [goal, goal]
        times += [*times[-1] + FPS * np.cumsum([seconds, rng.exponential(1)])]
    path = np.stack([np.interp(range(frames), times, axis) for axis in np.transpose(places)], 1)
    path = gaussian_filter1d(path, 6, 0, mode="nearest")
    return path - path[0] + start


def with_pauses(rally: np.ndarray, rng: Generator) -> tuple[np.ndarray, int]:
    """Put walks before and after one rally `(frames, 2, 2)`. Also return the frames before it."""
    before, after = (round(FPS * rng.uniform(*seconds)) for seconds in (BEFORE_S, AFTER_S))
    paths = []
    for own in rally.transpose(1, 0, 2):
        wait = min(before - 1, round(FPS * rng.uniform(*READY_S)))
        coming = walk(own[0], before - wait, rng)[::-1]
        braking = rng.uniform(*BRAKING_FRAMES)
        slowed = 1 - np.exp(-np.arange(1, after + 1)[:, None] / braking)
        going = own[-1] + (own[-1] - own[-5]) / 4 * braking * slowed
        going += (walk(going[-1], after, rng) - going[-1]) * slowed**4
        paths.append(np.concatenate([coming, own[:1].repeat(wait, 0), own, going]))
    return np.stack(paths, 1), before


def filmed(places: np.ndarray, rng: Generator) -> np.ndarray:
    """Return the pixels of the bodies above `places` `(frames, 2, 2)`, from a random camera."""
    places = gaussian_filter1d(places, rng.uniform(*SMOOTHING_FRAMES), 0, mode="nearest")
    heights = np.broadcast_to(rng.uniform(*BODY_CENTRE_M, (2, 1)), (len(places), 2, 1))
    bodies = np.dstack([places - NET, heights])
    for frames, most in SWAYS:
        noise = gaussian_filter1d(rng.normal(size=bodies.shape), frames, 0)
        bodies += noise * most * rng.uniform(0.3, 1) / noise.std()

    behind, tilt = rng.uniform(*BEHIND_M), np.radians(rng.uniform(*TILT_DEGREES))
    eye = np.array([rng.uniform(-ASIDE_M, ASIDE_M), behind, behind * np.tan(tilt)])
    ahead = -eye / np.linalg.norm(eye)
    right = np.cross([0, 0, 1], ahead)
    right /= np.linalg.norm(right)
    seen = (bodies - eye) @ np.stack([right, np.cross(right, ahead), ahead]).T
    focal = rng.uniform(*NET_WIDTH) * FRAMING[0] / (2 * NET[0]) * np.linalg.norm(eye)
    aim = np.multiply(FRAMING, np.add((0.5, 0.55), rng.uniform(-1, 1, 2) * AIM))
    return focal * seen[..., :2] / seen[..., 2:] + aim


def examples(folder: Path, rng: Generator) -> list[tuple[ArrayRecording, list[Event], str]]:
    """Return each film of each rally, with its hits and its match."""
    made = []
    for file in (
        f for split in ("train", "test") for f in torchspot.read_labels(folder / f"{split}.csv")
    ):
        table = np.array(torchspot.open_recording(file.path).frames, float)
        frames, known = np.arange(len(table)), np.isfinite(table).all((1, 2))
        columns = [np.interp(frames, frames[known], x[known]) for x in table.reshape(-1, 4).T]
        rally = median_filter(np.stack(columns, 1).reshape(-1, 2, 2), (5, 1, 1), mode="nearest")
        for _ in range(CAMERAS):
            places, before = with_pauses(rally, rng)
            pixels = ArrayRecording(
                filmed(places, rng).astype("float32"), actors=ENDS, channels="xy"
            )
            moments = [(hit.start_frame + before, ENDS[int(hit.actor) - 1]) for hit in file.events]
            hits = [Event("hit", frame, frame, actor=actor) for frame, actor in moments]
            made.append((pixels, hits, file.path.parent.name))
    return made


def trained(folder: Path, seed: int = 0, **settings) -> HitDetector:
    """Return a model that tracks two players in video, and reads their paths."""
    tracks, hits, matches = zip(*examples(folder, np.random.default_rng(seed)), strict=True)
    model = HitDetector(FPS, seed=seed, **settings).fit(tracks, hits, subjects=matches)
    view = {"window": None, "side": 0, "calibrated": False, "players": 2, "ends": True}
    frontend = model.frontend.config() | {"view": view | {"warmup_s": model.settings.warmup_s}}
    model.channels = None
    return model.assemble(PlayersFrontEnd(**frontend), model.layers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="shuttleset_trajectories")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    torchspot.save(trained(arguments.folder), arguments.out)
