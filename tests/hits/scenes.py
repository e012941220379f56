"""Made-up rallies: two players take turns to dart away and back, and hit at the far end."""

from dataclasses import replace
from functools import cache
from itertools import product

import cv2
import numpy as np
import torch

from torchspot import ArrayRecording, Comparison, Event, HitDetector, score
from torchspot.events import ENDS

FPS = 15
VIEW = {"window": 40, "warmup_s": 8}
FINE = {"crop": 60, "size": 6, "length": 3, "delay": [-1, 0]}
COARSE = {"smoothing": [1, 3], "window": [9, 15], "delay": [-2, 0]}


def rally(frames, seed):
    """Return positions `(frames, 2, 2)` and hits. A long dart is a drive, a short one a drop."""
    generator = torch.Generator().manual_seed(seed)
    positions = 0.01 * torch.randn(frames, 2, 2, generator=generator) + torch.tensor(
        [[2, 5], [4, 6]]
    )
    moments = torch.randint(16, 26, (frames,), generator=generator).cumsum(0)
    hits = []
    for number, frame in enumerate(moments[moments < frames - 10].tolist()):
        long = bool(torch.rand((), generator=generator) < 0.5)
        dart = (1 - (torch.arange(frames) - frame).abs() / 6).relu()
        positions[:, number % 2, 1] -= dart * (2.5 if long else 1.2)
        hits.append(Event("drive" if long else "drop", frame, frame, actor=str(number % 2)))
    return positions, hits


@cache
def fitted_on_tracks(preset, **settings):
    positions, hits = rally(2000, 0)
    detector = HitDetector(FPS, preset=preset, training_steps=150, coarse=COARSE, **settings)
    return detector.fit([positions], [hits])


def f1(truth, found):
    return score([Comparison(truth, found, fps=FPS)]).total.f1


def named(positions, *actors):
    return ArrayRecording(positions, actors=actors, channels="xy", name="game.csv")


def keys(events):
    return [(e.label, e.start_frame, e.actor, e.emitted_frame) for e in events]


def net_play(frames, seed):
    """Film `rally` from behind a net, in 96 x 80 pixels. Whoever hits swings a racket.

    Returns the video, the pixels of the far and the near player, and their hits.
    """
    positions, hits = rally(frames, seed)
    sway = torch.sin(torch.arange(frames)[:, None] / torch.tensor([11, 14]))
    y = torch.tensor([24, 62]) + 3 * (positions[..., 1] - torch.tensor([5, 6]))
    pixels = torch.stack([torch.tensor([40, 54]) + 22 * sway, y], -1).round()
    images = np.full((frames, 80, 96, 3), 120, np.uint8)
    for image, places in zip(images, pixels.int().tolist(), strict=True):
        for (x, y), colour in zip(places, [(220, 40, 40), (20, 20, 160)], strict=True):
            image[y - 6 : y + 7, x - 2 : x + 3] = colour
    for hit, step in product(hits, range(-2, 3)):
        x, y = pixels[hit.start_frame + step, int(hit.actor)].int().tolist()
        cv2.line(images[hit.start_frame + step], (x, y), (x + 4 * step, y - 13), (250,) * 3, 1)
    hits = [replace(hit, label="hit", actor=ENDS[int(hit.actor)]) for hit in hits]
    return ArrayRecording(torch.from_numpy(images), fps=FPS, name="net"), pixels, hits
