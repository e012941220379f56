"""The tracker as a stream stage, and its run over a whole recording."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import inf
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torchspot.errors import DamagedRecordingError, InputError, warn
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, as_frames
from torchspot.tracking.calibration import Calibration
from torchspot.tracking.scene import Scene, image_shape
from torchspot.tracking.state import TrackerState
from torchspot.tracking.threshold import MovingThreshold
from torchspot.tracking.tracks import Correction, Tracks


@dataclass(frozen=True)
class Tracker:
    """Finds and follows people in the video of a fixed camera.

    `players` fixes their number. A pixel is foreground where it differs from the background by more
    than a threshold that starts at `threshold` and moves toward leaving `pixels` of them, counted
    at the working size of `max_side`. With `players` alone, that target is learnt. Without a given
    background, output starts after `warmup_s`. The background follows the scene by `drift` levels
    a second. `court` and `marks` are those of a `Calibration`. With `ends`, two players are named
    `near` and `far`, for the end of the court at which each is.

    >>> tracker = Tracker(players=2)
    >>> Tracker(**tracker.config()) == tracker
    True
    """

    players: int | None = None
    threshold: int = 40
    pixels: int | None = None
    warmup_s: float = 30.0
    drift: float = 1.0
    max_side: int = 384
    court: str | None = None
    marks: Mapping[str, Sequence[float]] | None = None
    ends: bool = False

    def __post_init__(self) -> None:
        limits = {"players": (1, 100), "threshold": (2, 254), "pixels": (1, inf)}
        limits |= {"warmup_s": (0, inf), "drift": (0, 100), "max_side": (16, inf)}
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                upper = "" if most == inf else f" to {most}"
                raise InputError(f"{name} is {value}. Give a number from {least}{upper}.")
        if (self.court is None) != (self.marks is None):
            raise InputError(
                "A calibration needs both a court and its marks. Give both or neither."
            )
        if self.ends and self.players != 2:
            raise InputError("Only two players have an end each. Track 2 players, or name no ends.")
        self.calibration()

    def config(self) -> dict[str, Any]:
        """Return the settings as JSON values, from which `Tracker(**config)` rebuilds it."""
        view = self.calibration()
        return asdict(self) | {"marks": view and {k: list(at) for k, at in view.marks.items()}}

    def calibration(self) -> Calibration | None:
        """Return the view of the court, if there is one."""
        return None if self.court is None else Calibration(self.court, self.marks or {})

    def start(
        self,
        shape: Sequence[int],
        background: Tensor | np.ndarray | None = None,
        corrections: Iterable[Correction] = (),
        name: str = "video",
    ) -> TrackerState:
        """Return the state before a video whose frames are `shape`, `(height, width, ...)`.

        Positions, marks and corrections are in that shape's pixels, also if frames come shrunk.
        """
        height, width = shape[:2]
        ordered = sorted(corrections)
        points = {f"mark '{mark}'": at for mark, at in (self.marks or {}).items()}
        points |= {f"correction of '{who}' in frame {at}": xy for at, who, *xy in ordered}
        for what, (x, y) in points.items():
            if not (-1 <= x <= width and -1 <= y <= height):
                raise InputError(
                    f"{name} is {width}x{height}, but the {what} is at {x:g}, {y:g}. "
                    "Give pixels of this video."
                )
        names = sorted({correction.actor for correction in ordered})
        if names and self.ends:
            raise InputError(f"{name}: corrections name people, and not ends. Give one of the two.")
        if len(names) > (self.players or inf):
            raise InputError(
                f"{name}: the corrections name {', '.join(names)}, but players is {self.players}. "
                "Spell each name one way, or track more players."
            )
        image = None if background is None else as_frames(background)
        return TrackerState(
            Scene((height, width), image, self.max_side, self.warmup_s, self.drift, name),
            MovingThreshold(self.threshold, self.pixels),
            self.players,
            self.calibration(),
            ordered,
            self.ends,
        )

    def __call__(
        self,
        frames: Tensor | np.ndarray,
        times: ArrayLike,
        state: TrackerState | None = None,
        first_frame: int | None = None,
    ) -> tuple[Tracks, TrackerState]:
        """Take bytes `(time, height, width, 3 or none)` and their seconds. Updates `state`.

        Returns the frames now tracked: none in the warm-up, then all so far. `first_frame` is the
        chunk's number where frames were skipped.
        """
        frames = as_frames(frames)
        state = state or self.start(image_shape(frames, "video"))
        return state.follow(state.scene.push(frames, times, first_frame)), state

    def flush(self, state: TrackerState) -> Tracks:
        """Track the frames of a stream that ends within the warm-up."""
        return state.follow(state.scene.flush())

    def run(
        self,
        recording: Recording,
        state: TrackerState,
        device: torch.device | str | None = None,
        progress: Progress = silent,
    ) -> Iterator[Tracks]:
        """Yield a recording's tracks part by part. Damage is raised after the last part."""
        total = recording.frame_count()
        try:
            for frames, times, first in recording.chunks(self.max_side):
                if times is None:
                    raise InputError(f"{recording.name} has no frame rate. Give --fps.")
                yield self(frames.to(device), times, state, first)[0]
                progress("Tracking", first + len(frames), total)
        except DamagedRecordingError:
            yield self.flush(state)
            raise
        yield self.flush(state)
        for doubt in state.scene.doubts():
            warn(f"{recording.name}: {doubt}")


def track(
    recording: Recording,
    *,
    background: Tensor | np.ndarray | None = None,
    corrections: Iterable[Correction] = (),
    device: torch.device | str | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Tracks:
    """Track a whole video with a `Tracker` of these settings."""
    tracker = Tracker(**settings)
    state = tracker.start(first_image(recording).shape, background, corrections, recording.name)
    return Tracks.joined(list(tracker.run(recording, state, device, progress)))


def first_image(recording: Recording) -> Tensor:
    """Return a video's first frame at its own size."""
    for chunk in recording.chunks():
        image_shape(chunk.frames, recording.name)
        return chunk.frames[0]
    raise InputError(f"{recording.name} has no frames. Give a video.")
