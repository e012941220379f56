"""Rendered video of a squash match seen from the ceiling, with exact hits and tracks."""

import cv2
import numpy as np
import torch
from numpy.random import default_rng
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from torchspot.errors import InputError
from torchspot.recording import ArrayRecording
from torchspot.synthetic.match_play import ACTORS, FPS, Array, Play, play
from torchspot.synthetic.video import RenderedVideo
from torchspot.tracking.courts import COURTS

WIDTH, HEIGHT = 384, 288
FRAME_VALUES = HEIGHT * WIDTH * 3
NOISE_OFFSETS, NOISE_LEVEL = 1 << 16, 3
COURT = COURTS["squash"]
SUBPIXEL = 4

SKIN, RACKET = (196, 142, 110), (60, 60, 66)
CLOTHES = (
    {"shirt": (178, 52, 48), "shorts": (44, 44, 52), "hair": (58, 42, 32)},
    {"shirt": (58, 88, 150), "shorts": (226, 226, 230), "hair": (104, 78, 48)},
)
# Strokes from the floor up: the joints that each joins, its colour and its width in pixels.
STROKES = (
    (("left_foot", "left_knee", "hips", "right_knee", "right_foot"), "skin", 4),
    (("left_knee", "hips", "right_knee"), "shorts", 6),
    (("hand", "throat", "rim_left", "tip", "rim_right", "throat"), "racket", 1),
    (("free_hand", "left_shoulder", "right_shoulder", "hand"), "skin", 3),
    (("hips", "left_shoulder", "right_shoulder", "hips"), "shirt", 9),
    (("head", "head"), "hair", 7),
)


class SquashMatch(RenderedVideo):
    """RGB video, 384 x 288 at 25 frames a second.

    `events` are the hits and `rallies` the spans from a first hit to a last. `tracks` has the
    players' feet in metres and their bodies' centres in pixels. `marks` has each court mark's
    pixel, and `background` is the empty court.
    """

    fps, values_a_frame = FPS, FRAME_VALUES

    def __init__(self, frames: int, seed: int) -> None:
        rng = default_rng(seed)
        game = play(frames, rng)
        self.name, self.events, self.rallies = f"rendered-squash-{seed}", game.hits, game.rallies
        self.marks = {name: tuple(_pixels(at, 0).tolist()) for name, at in COURT.marks.items()}
        self.background = torch.from_numpy(_empty_court())
        self.tracks = ArrayRecording(
            torch.from_numpy(np.dstack([game.places, _pixels(game.places, 1.1)])).float(),
            fps=FPS,
            name=f"{self.name} tracks",
            channels=("x", "y", "image_x", "image_y"),
            actors=ACTORS,
        )
        joints = _joints(game)
        self._strokes = [
            np.stack([joints[name] * 2**SUBPIXEL for name in names], 2).astype(np.int32)
            for names, _, _ in STROKES
        ]
        self._shadows = _pixels(game.places + np.array([0.12, 0.15]), 0).round().astype(int)
        self._noise_offsets = rng.integers(NOISE_OFFSETS, size=frames)
        noise = NOISE_LEVEL * rng.standard_normal(FRAME_VALUES + NOISE_OFFSETS, np.float32)
        self._noise = noise.round().astype(np.int8).view(np.uint8)

    def frame_count(self) -> int:
        return len(self._shadows)

    def frame_shape(self) -> tuple[int, ...]:
        return HEIGHT, WIDTH, 3

    def frames(self, start: int = 0, stop: int | None = None) -> Tensor:
        """Render a slice of the video, as bytes `(time, 288, 384, 3)`."""
        numbers = range(self.frame_count())[start:stop]
        images = np.repeat(self.background.numpy()[None], len(numbers), 0)
        palettes = [{"skin": SKIN, "racket": RACKET, **clothes} for clothes in CLOTHES]
        y, x = np.mgrid[-20:21, -20:21]
        shade = np.dstack(3 * [255 - 50 * np.exp(-(x**2 + y**2) / 110)]).round().astype(np.uint8)
        for image, frame in zip(images, numbers, strict=True):
            for column, row in self._shadows[frame].tolist():
                floor = image[row - 20 : row + 21, column - 20 : column + 21]
                cv2.multiply(floor, shade, floor, 1 / 255)
            for points, (_, part, width) in zip(self._strokes, STROKES, strict=True):
                for line, palette in zip(points[frame], palettes, strict=True):
                    cv2.polylines(image, [line], False, palette[part], width, cv2.LINE_8, SUBPIXEL)
            # Bytes wrap around, so this adds signed noise. No colour is near enough to 0 or 255.
            image += self._noise[self._noise_offsets[frame] :][:FRAME_VALUES].reshape(image.shape)
        return torch.from_numpy(images)


def squash_match(frames: int = 20_000, seed: int = 0) -> SquashMatch:
    """Return a rendered match. 20,000 frames hold about 155 hits by each player.

    >>> match = squash_match(frames=200, seed=0)
    >>> match.tracks.frame_shape(), tuple(match.frames(0, 5).shape)
    ((2, 4), (5, 288, 384, 3))
    """
    if frames < 1:
        raise InputError(f"A match needs at least one frame, not {frames}.")
    return SquashMatch(frames, seed)


def _pixels(places: ArrayLike, height: float) -> Array:
    """Project court points `(..., 2)` through a slightly tilted camera, front wall to the left."""
    across, along = np.moveaxis(np.asarray(places) - [3.2, 4.875], -1, 0)
    below, tilt = 9 - height, 0.08
    depth = below * np.cos(tilt) + across * np.sin(tilt)
    up = across * np.cos(tilt) - below * np.sin(tilt)
    return np.stack([along, -up], -1) * (280 / depth[..., None]) + [191.5, 124]


def _joints(game: Play) -> dict[str, Array]:
    """Return each joint's pixel `(time, players, 2)`."""
    # Places on the floor as complex numbers, where a product turns.
    ahead, centre = np.exp(1j * game.heading), game.places @ np.array([1, 1j])
    arm = np.exp(1j * game.arm)
    hand, step = 0.2j + 0.6 * game.reach * arm, 0.4 * game.stride
    racket = arm * (0.35 + 0.35 * game.reach)
    body = {
        "left_foot": (step - 0.13j, 0.0),
        "right_foot": (0.13j - step, 0.0),
        "left_knee": (0.6 * step - 0.12j, 0.55),
        "right_knee": (0.12j - 0.6 * step, 0.55),
        "hips": (-0.04, 0.95),
        "left_shoulder": (0.04 - 0.15j, 1.4),
        "right_shoulder": (0.04 + 0.15j, 1.4),
        "head": (0.09, 1.65),
        "free_hand": (0.1 - 0.6 * step - 0.36j, 1.0),
        "hand": (hand, 1.05),
        "throat": (hand + 0.5 * racket, 1.0),
        "rim_left": (hand + (0.8 - 0.15j) * racket, 1.0),
        "rim_right": (hand + (0.8 + 0.15j) * racket, 1.0),
        "tip": (hand + racket, 1.0),
    }
    return {
        name: _pixels((centre + ahead * offset)[..., None].view(float), height)
        for name, (offset, height) in body.items()
    }


def _empty_court() -> NDArray[np.uint8]:
    def outline(names: tuple[str, ...]) -> list[np.ndarray]:
        return [(_pixels([COURT.marks[name] for name in names], 0) * 2**SUBPIXEL).astype(np.int32)]

    image = np.full((HEIGHT, WIDTH, 3), (214, 214, 208), np.uint8)
    corners = "front_left", "front_right", "back_right", "back_left"
    floor = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), outline(corners), 1, shift=SUBPIXEL)
    boards = default_rng(0).normal(1, 0.025, (HEIGHT // 3, 1, 1)).repeat(3, 0) * [212, 182, 134]
    image = np.where(floor[..., None], boards, image).astype(np.uint8)
    for line in COURT.lines:
        cv2.polylines(image, outline(line), False, (170, 56, 50), 1, cv2.LINE_AA, SUBPIXEL)
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    return (image * (1 - 0.1 * (x**2 + y**2))[..., None]).astype(np.uint8)
