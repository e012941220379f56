"""Rendered video of a hand that gestures and idles, with exact labels and masks."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from torch import Tensor

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.synthetic.anatomy import Array, Pose, bones
from torchspot.synthetic.catalogue import GESTURES, MOVEMENTS
from torchspot.synthetic.drawing import HEIGHT, WIDTH, draw_hands, draw_masks
from torchspot.synthetic.video import RenderedVideo

__all__ = ["GESTURES", "HandRecording", "hand_clip", "hand_stream"]

FPS = 50
FRAME_VALUES = HEIGHT * WIDTH * 3
NOISE_OFFSETS = 1 << 18

STUDIO_SEED, STUDIO_NOISE = 0, 6.0
"""The studio's scene, and its camera's noise in grey levels, at which a mask's edge flickers."""

# How far each part of a pose strays: while idle, from one performance to the next, and always.
IDLING = np.array(Pose(0.2, 0.1, 0.1, 0.2, 0.15, 0.3, 0.25, 0.2, *4 * [0.07]))
SLOPPINESS = np.array(Pose(0.04, 0.03, 0.06, 0.07, 0.08, 0.12, *6 * [0.06]))
TREMOR = SLOPPINESS / 12


class HandRecording(RenderedVideo):
    """RGB video of `poses`, 192 x 144 at 50 frames a second.

    `seed` chooses the table, the skin, the light, the noise and the hand's size and place. In the
    `studio` it chooses only the noise: as in Morguet and Lang's recordings, there is one performer,
    one table and one steady light.
    """

    fps, values_a_frame = FPS, FRAME_VALUES

    def __init__(
        self, poses: Array, events: Sequence[Event], seed: int, studio: bool = False
    ) -> None:
        rng, frames = default_rng([STUDIO_SEED if studio else seed, 1]), len(poses)
        self.name, self.poses, self.events = f"hands-{seed}", poses, list(events)
        y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
        lamp = 1 - 0.05 * ((x - rng.uniform(-1, 1)) ** 2 + (y - rng.uniform(-1, 1)) ** 2)
        self._table = (lamp[..., None] * rng.normal([72, 96, 108], 5)).astype(np.uint8)
        skin = [185, 128, 98] + rng.random() * np.array([43, 54, 58])
        self._noise_level = STUDIO_NOISE if studio else rng.uniform(2, 4)

        drift = np.zeros((frames, 7)) if studio else _wander(rng, frames, 7, period=400)
        self._skin = skin + 3 * drift[:, :3]
        self._origin = rng.uniform([88, 112], [104, 118]) + 2 * drift[:, 3:5]
        self._size = rng.uniform(56, 64) * (1 + 0.025 * drift[:, 5])
        self._light = rng.uniform(0.88, 1.02) * (1 + 0.035 * drift[:, 6])
        camera = default_rng([seed, 2]) if studio else rng
        self._noise_offsets = camera.integers(NOISE_OFFSETS, size=frames)

    def frame_count(self) -> int:
        return len(self.poses)

    def frames(self, start: int = 0, stop: int | None = None) -> Tensor:
        """Render a slice of the video, as bytes `(time, 144, 192, 3)`."""
        part = slice(start, stop)
        skeletons = bones(self.poses[part])
        images = np.repeat(self._table[None], len(skeletons), 0)
        draw_hands(images, skeletons, self._origin[part], self._size[part], self._skin[part])
        gain = self._noise_level / 32
        for image, light, at in zip(
            images, self._light[part], self._noise_offsets[part], strict=True
        ):
            noise = _noise()[at : at + FRAME_VALUES].reshape(image.shape)
            cv2.addWeighted(
                cv2.GaussianBlur(image, (3, 3), 0), light, noise, gain, -128 * gain, image
            )
        return torch.from_numpy(images)

    def masks(self, start: int = 0, stop: int | None = None) -> Tensor:
        """Return which pixels of a slice show the hand or the arm, `(time, 144, 192)`."""
        part = slice(start, stop)
        masks = draw_masks(bones(self.poses[part]), self._origin[part], self._size[part])
        return torch.from_numpy(masks)


def hand_stream(repeats: int, seed: int) -> HandRecording:
    """Return every gesture `repeats` times, shuffled, with idle movement around each.

    >>> video = hand_stream(repeats=2, seed=0)
    >>> len(video.events), tuple(video.frames(0, 5).shape)
    (24, (5, 144, 192, 3))
    """
    performer = _Performer(default_rng(seed))
    performer.idle()
    for label in performer.rng.permutation(GESTURES * repeats).tolist():
        performer.gesture(label, frames=round(70 * performer.rng.uniform(0.8, 1.2)))
        performer.idle()
    return HandRecording(performer.poses(), performer.events, seed)


def hand_clip(label: str, seed: int, frames: int = 70, studio: bool = False) -> HandRecording:
    """Return one gesture, cut to its first and last frame. It moves alike in the `studio`."""
    if label not in GESTURES:
        raise InputError(f"There is no gesture {label!r}. Choose from {', '.join(GESTURES)}.")
    if frames < 1:
        raise InputError(f"A clip needs at least one frame, not {frames}.")
    performer = _Performer(default_rng(seed))
    performer.gesture(label, frames)
    return HandRecording(performer.poses(), performer.events, seed, studio)


class _Performer:
    """Strings key poses together. Each is reached from the one before, so the hand never jumps."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.keys, self.times = [self._relaxed()], [-1.0]
        self.events: list[Event] = []

    def gesture(self, label: str, frames: int) -> None:
        start, place = round(self.times[-1]) + 1, self.keys[-1][:2]
        end = start + frames - 1
        self.events.append(Event(label, start, end, start_s=start / FPS, end_s=end / FPS))
        shares = self.rng.uniform(0.75, 1.25, len(MOVEMENTS[label]))
        pose, reach = Pose(), self.rng.uniform(0.8, 1.15)
        for change, share in zip(MOVEMENTS[label], shares / shares.sum(), strict=True):
            pose = pose._replace(**change)
            key = self.rng.normal(pose, SLOPPINESS)
            key[:2] = place + reach * key[:2]
            self._move(key, share * frames)

    def idle(self) -> None:
        """Relax, then rest, drift or fidget a few times."""
        self._move(self._relaxed(), int(self.rng.integers(22, 40)))
        for action in self.rng.choice(["rest", "drift", "fidget"], self.rng.integers(1, 4)):
            if action == "fidget":
                for _ in range(3):
                    key = np.concatenate([self.keys[-1][:6], self._relaxed()[6:]])
                    self._move(key, int(self.rng.integers(7, 14)))
            else:
                key = self.keys[-1] if action == "rest" else self._relaxed()
                self._move(key, int(self.rng.integers(18, 45)))

    def poses(self) -> Array:
        frames = round(self.times[-1]) + 1
        poses = _ease(np.array(self.times), np.array(self.keys), frames)
        return poses + TREMOR * _wander(self.rng, frames, len(TREMOR), period=8)

    def _relaxed(self) -> Array:
        pose = self.rng.uniform(Pose() - IDLING, Pose() + IDLING)
        pose[-4:] += self.rng.uniform(-0.15, 0.2)  # Idle fingers mostly curl together.
        return pose

    def _move(self, key: Array, frames: float) -> None:
        self.keys.append(key)
        self.times.append(self.times[-1] + frames)


def _ease(times: Array, keys: Array, frames: int) -> Array:
    """Pass through `keys` at `times`, slowing to a halt at each."""
    progress = np.interp(np.arange(frames), times, np.arange(len(times)))
    before = np.minimum(progress.astype(int), len(times) - 2)
    share = (progress - before)[:, None]
    return keys[before] + share**2 * (3 - 2 * share) * (keys[before + 1] - keys[before])


def _wander(rng: Generator, frames: int, channels: int, period: int) -> Array:
    """Return smooth noise `(frames, channels)` of about unit size that turns every `period`."""
    times = np.arange(0.0, frames + period, period)
    return _ease(times, rng.uniform(-1.7, 1.7, (len(times), channels)), frames)


@cache
def _noise() -> NDArray[np.uint8]:
    """Return a pool to cut each frame's noise from, since fresh noise costs more than drawing."""
    values = default_rng(0).normal(128, 32, FRAME_VALUES + NOISE_OFFSETS)
    return values.round().clip(0, 255).astype(np.uint8)
