"""What a tracker carries from one chunk to the next, and the loop over a chunk's frames."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from torchspot.tracking.background import changed_pixels
from torchspot.tracking.blobs import Pixels
from torchspot.tracking.calibration import Calibration, project
from torchspot.tracking.courts import COURTS
from torchspot.tracking.ends import Ends
from torchspot.tracking.people import People
from torchspot.tracking.scene import Batch, Scene
from torchspot.tracking.threshold import MovingThreshold
from torchspot.tracking.tracks import Correction, Tracks

TRANSFER_PIXELS = 1 << 20
"""Changed pixels go to the host once a chunk, or when this many wait."""

FLOODED = 0.5
"""Where more than this share of a frame has changed, it is the light or the camera."""

RUN_OFF_M = 2.0
"""People farther than this from a calibrated court are onlookers."""


class TrackerState:
    """One video's background, threshold, people and corrections still to come."""

    def __init__(
        self,
        scene: Scene,
        threshold: MovingThreshold,
        players: int | None,
        view: Calibration | None,
        corrections: Sequence[Correction],
        ends: bool,
    ) -> None:
        self.scene, self.threshold = scene, threshold
        height, width = scene.size
        x, y = scene.shape[1] / width, scene.shape[0] / height
        self._to_source = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        self._to_feet = None
        if view:
            self._to_feet = view.body_to_feet(scene.shape) @ self._to_source
            self._court_size = np.max([*COURTS[view.court].marks.values()], 0).tolist()
        self.corrections = deque(
            Correction(frame, actor, *project(np.linalg.inv(self._to_source), point).tolist())
            for frame, actor, *point in corrections
        )
        self._ends = Ends(height / 2) if ends else None
        names = (correction.actor for correction in corrections)
        self.people = People(players, (height, width), self._on_court if view else None, names)

    @property
    def background(self) -> Tensor | None:
        """The empty scene as RGB bytes at the working size, or None during the warm-up."""
        return self.scene.background

    def follow(self, batches: Iterable[Batch]) -> Tracks:
        """Follow the people through these frames."""
        people, area = self.people, self.scene.size.numel()
        frames, times, row_frames, actors, centres, flags, sizes = [], [], [], [], [], [], []
        for frame, time, changed in self._changes(batches):
            pixels = changed[changed[:, 3] > self.threshold.level]
            people.update(pixels if len(pixels) < FLOODED * area else pixels[:0], time)
            while self.corrections and self.corrections[0].frame <= frame:
                due = [one for one in self.corrections if one.frame == self.corrections[0].frame]
                people.correct([self.corrections.popleft() for _ in due])
            seen = sum(person.seen == time for person in people.people)
            self.threshold.update(len(pixels), typical=seen == people.count)
            frames.append(frame)
            times.append(time)
            sizes.append(people.size.breadth())
            reported = [person for person in people.people if people.is_reported(person)]
            ends = self._ends.names({one.name: one.y for one in reported}) if self._ends else {}
            for person in reported:
                row_frames.append(frame)
                actors.append(ends.get(person.name, person.name))
                centres.append((person.x, person.y))
            flags += [(frame, ends.get(name, name), reason) for name, reason in people.doubts()]
        views = [view for view in (self._to_feet, self._to_source) if view is not None]
        points = np.hstack([project(view, np.reshape(centres, (-1, 2))) for view in views])
        return Tracks(
            np.array(frames, np.int64),
            np.array(times, np.float64),
            np.array(row_frames, np.int64),
            actors,
            points.astype(np.float32),
            flags,
            np.reshape(sizes, (-1, 3)),
        )

    def _changes(self, batches: Iterable[Batch]) -> Iterator[tuple[int, float, Pixels]]:
        """Yield each frame's number, its time, and the pixels that any threshold could keep."""
        found: list[Tensor] = []
        moments: list[tuple[int, float]] = []
        for images, times, numbers, differences in batches:
            # The level falls by one a frame at most, and only toward a target.
            least = self.threshold.level
            if self.threshold.target or self.people.count:
                least = max(least - len(moments) - len(images), self.threshold.lowest)
            found.append(changed_pixels(images, differences, least))
            found[-1][:, 0] += len(moments)
            moments += zip(numbers.tolist(), times.tolist(), strict=True)
            if sum(map(len, found)) > TRANSFER_PIXELS:
                yield from _by_frame(found, moments)
                found, moments = [], []
        if found:
            yield from _by_frame(found, moments)

    def _on_court(self, x: float, y: float) -> bool:
        assert self._to_feet is not None
        across, along, depth = (self._to_feet @ (x, y, 1)).tolist()
        return all(
            -RUN_OFF_M * depth < place < (size + RUN_OFF_M) * depth
            for place, size in zip((across, along), self._court_size, strict=True)
        )


def _by_frame(
    found: list[Tensor], moments: list[tuple[int, float]]
) -> Iterator[tuple[int, float, Pixels]]:
    pixels = torch.cat(found).cpu().numpy()
    bounds = pixels[:, 0].searchsorted(np.arange(len(moments) + 1)).tolist()
    for (number, time), (start, stop) in zip(moments, pairwise(bounds), strict=True):
        yield number, time, pixels[start:stop]
