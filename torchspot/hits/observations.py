"""The one way in for tracks, video, or both, in training and in use."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.sources import Conformed
from torchspot.detection.stream import frame_times
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.hits.footage import FLOOR, Footage, checked_points, is_video, located
from torchspot.hits.video import MAX_SIDE, Observed, VideoObserver, View
from torchspot.recording import Chunk, Recording, Times
from torchspot.tracking.scene import image_shape
from torchspot.tracking.tracker import first_image


class Observer:
    """Turns the chunks of one stream into `Observed` frames. Without a `view`, they are tracks.

    `actors` is settled by the first frames: unnamed ones count from "0", and tracked ones from "1".
    """

    def __init__(
        self, view: View | None, device: torch.device, actors: Sequence[str] | None = None
    ) -> None:
        self.view, self.device, self.name = view, device, "The stream"
        self.actors: Sequence[str | None] | None = actors
        self._video: VideoObserver | None = None
        self._tracks: Tensor | None = None
        self._has_tracks: bool | None = None

    def open(self, recording: Recording) -> Recording:
        """Prepare for a recording, and return the part of it whose chunks are to be pushed."""
        if self.view is None:
            recording = recording.points() if isinstance(recording, Footage) else recording
            if is_video(recording):
                raise InputError(
                    f"{recording.name} is video, but the model reads tracks. Make them with "
                    "`torchspot track`, in the units of its training."
                )
            recording = Conformed(recording, FLOOR, 1)
            self.actors = recording.actors
        elif isinstance(recording, Footage):
            points = recording.points()
            self._tracks, self.actors = located(points, recording), points.actors or [None]
            self._video = VideoObserver(self.view, first_image(recording).shape, recording.name)
        elif not is_video(recording):
            raise InputError(
                f"{recording.name} is no video, but the model reads video. Give the video, and its "
                "tracks with --tracks or in a column 'tracks'."
            )
        else:
            self.actors = self.view.actors
        self.name = recording.name
        return recording

    def push(
        self, frames: Tensor, times: Times, first_frame: int, tracks: Tensor | None = None
    ) -> Iterator[Observed]:
        """Take at least one frame. With images, `tracks` are their positions if those are known."""
        frames = frames.to(self.device)
        if self.view is None:
            positions = self._named(frames)[..., :2].float().transpose(0, 1)
            ready = np.column_stack([first_frame + np.arange(len(times)), times])
            return iter([Observed(positions, times, first_frame, ready)])
        if self._tracks is not None:
            rows = torch.arange(first_frame, first_frame + len(frames))
            tracks = self._tracks[rows.clamp_max(len(self._tracks) - 1)]
        tracks = None if tracks is None else self._named(tracks)
        if self.view.calibrated and (tracks is None or tracks.shape[-1] < 4):
            raise InputError(
                f"{self.name}: the model needs tracks in metres with image_x and image_y. Make "
                "them with `torchspot track --court`, and give them with --tracks."
            )
        uneven = tracks is not None and len(tracks) != len(frames)
        if uneven or self._has_tracks == (tracks is None):
            raise InputError(f"{self.name}: give a row of tracks with every frame, or with none.")
        self._has_tracks = tracks is not None
        if tracks is None:
            self.actors = self.view.actors
        if self._video is None:
            self._video = VideoObserver(self.view, image_shape(frames, self.name), self.name)
        return self._video.push(frames, times, first_frame, tracks)

    def flush(self) -> Iterator[Observed]:
        """Give out the frames that still wait."""
        return self._video.flush() if self._video else iter(())

    def _named(self, points: Tensor) -> Tensor:
        lone, points = points.ndim == 2, checked_points(points, self.name)
        if self.actors is None:
            self.actors = [None] if lone else [*map(str, range(points.shape[1]))]
        if points.shape[1] != len(self.actors):
            raise InputError(
                f"{self.name} has {len(self.actors)} actors, but these frames have "
                f"{points.shape[1]}. Give NaN for anyone who is absent."
            )
        return points


class Observations(Recording):
    """A recording as `Observed` values `(time, actors, values)`. `fps` times one with no time."""

    def __init__(
        self, recording: Recording, view: View | None, device: torch.device, fps: float | None
    ) -> None:
        self._recording, self._view, self._device, self._fps = recording, view, device, fps
        self._opened: tuple[Observer, Recording] | None = self._open()
        observer, self._source = self._opened
        self.name, self.lanes = self._source.name, tuple(observer.actors or [None])
        self.actors = tuple(name for name in self.lanes if name is not None) or None

    def frame_count(self) -> int | None:
        return self._source.frame_count()

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for values, times, first, _ in self.observed():
            yield Chunk(values.transpose(0, 1) if self.actors else values[0], times, first)

    def observed(self) -> Iterator[Observed]:
        """Yield all frames. Damage is raised after the last readable one."""
        (observer, source), self._opened = self._opened or self._open(), None
        try:
            for frames, times, first in source.chunks(MAX_SIDE):
                if times is None and self._fps is None:
                    raise InputError("Its frames carry no time. Give the frame rate with --fps.")
                seconds = frame_times(times, first, len(frames), self._fps or 1)
                yield from observer.push(frames, seconds, first)
        except DamagedRecordingError:
            yield from observer.flush()
            raise
        yield from observer.flush()

    def _open(self) -> tuple[Observer, Recording]:
        observer = Observer(self._view, self._device)
        return observer, observer.open(self._recording)
