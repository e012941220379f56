"""A figure that moves in a textured room, filmed by a camera that may move too."""

import cv2
import numpy as np
import torch

FPS, SIZE = 15, (96, 72)


def room(seed=0):
    noise = np.random.default_rng(seed).normal(size=(216, 288, 3))
    noise = cv2.GaussianBlur(noise, (0, 0), 2.5)
    return (110 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def film(figures, camera=None, seed=0):
    """Draw a bright block at each `(x, y, height)`. `camera` is each frame's x, y and degrees."""
    wall, frames = room(seed), []
    for (x, y, height), (right, down, turn) in zip(
        figures, np.zeros((len(figures), 3)) if camera is None else camera, strict=True
    ):
        image = wall.copy()
        if height:
            corners = np.array([96 + x, 72 + y]) + np.outer([-1, 1], [height / 4, height / 2])
            cv2.rectangle(image, *map(tuple, corners.round().astype(int).tolist()), (250,) * 3, -1)
        matrix = cv2.getRotationMatrix2D((144, 108), float(turn), 1)
        matrix[:, 2] -= 96 + right, 72 + down
        frames.append(cv2.warpAffine(image, matrix, SIZE))
    return torch.from_numpy(np.stack(frames))


def pacing(frames, x=48, y=36, height=20):
    """Nobody at first, then a figure that sways about a place."""
    sway = height / 4 * np.sin(np.arange(frames) / 2)
    return [(x + own, y, height * (number > 0)) for number, own in enumerate(sway)]


def shake(frames, pixels=2.0):
    moves = np.random.default_rng(1).uniform(-1, 1, (frames, 3)) * (pixels, pixels, 0.5)
    return moves * (np.arange(frames) > 0)[:, None]
