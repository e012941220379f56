"""A video with its tracks, and whether the two belong together."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import DamagedRecordingError, InputError, warn
from torchspot.frontends.reader import Conformed
from torchspot.recording import (
    ArrayRecording,
    Recording,
    RecordingView,
    Source,
    Times,
    as_recording,
)
from torchspot.tracking.tracker import first_image
from torchspot.tracking.tracks import Correction

FLOOR, IMAGE = ("x", "y"), ("image_x", "image_y")

LARGEST_COURT_M = 20
"""Positions that all lie below this are metres, not pixels."""

DRIFT_S, DRIFT = 0.2, 0.02
"""Two clocks differ if they part by more than both these seconds and this share."""

UNTRACKED_S = 10
"""Players may walk out of view this long before the video ends."""

CLOCK_FRAMES = 25
"""About how many frames are decoded to learn a video's rate."""


class Footage(RecordingView):
    """A video, with tracks that have a row for each of its frames.

    Their `image_x, image_y`, or else their `x, y`, are pixels of the video.
    """

    def __init__(self, video: Source, tracks: Source) -> None:
        self.video, self.tracks = as_recording(video, "video"), as_recording(tracks, "tracks")
        super().__init__(self.video)
        self.given_tracks = self.tracks
        if self.video.kind != "video" or self.tracks.kind == "video":
            raise InputError(
                f"{self.name} and {self.tracks.name} are not a video and its tracks. "
                "Give tracks that have no video as the recording itself."
            )

    def positions(self) -> ArrayRecording:
        """Return `x, y` and any `image_x, image_y`, at the video's times, or say what is amiss."""
        given = self.tracks
        channels = FLOOR + IMAGE if is_calibrated(given) else FLOOR
        source = Conformed(given, channels, 1)
        if not (chunks := list(source.chunks())):
            raise InputError(f"{given.name} has no rows. Give the tracks of {self.name}.")
        points = torch.cat([chunk.frames for chunk in chunks]).float()
        checked_points(points, given.name)
        first = chunks[0].first_frame
        rows, frames = first + len(points), self.frame_count()
        clock = _clock(self.video, max(rows, frames or 0))
        timed = [chunk.times for chunk in chunks if chunk.times is not None]
        times = np.concatenate(timed) if timed else None
        if first and times is not None:
            times = np.append(np.linspace(0, times[0], first, endpoint=False), times)
        if clock is not None and times is not None:
            own, video = times[-1] - times[0], clock[rows - 1] - clock[0]
            if abs(own - video) > max(DRIFT_S, DRIFT * video):
                raise InputError(
                    f"{given.name} has {(rows - 1) / own:.4g} frames a second, but {self.name} has "
                    f"{(rows - 1) / video:.4g}. Number the rows by the video's frames."
                )
        if frames is not None and rows > frames:
            raise InputError(
                f"{given.name} has {rows} frames, but {self.name} has {frames}. "
                "Give the tracks of this video, and count their frames from 0."
            )
        if clock is not None and clock[-1] - clock[rows - 1] > UNTRACKED_S:
            warn(
                f"{given.name} ends after {rows} of the {frames} frames of {self.name}, so the "
                "rest has no hits. Check that its rows are numbered by the video's frames."
            )
        times = times if clock is None else clock[:rows]
        return ArrayRecording(
            torch.cat([points.new_full((first, *points.shape[1:]), torch.nan), points]),
            times=times,
            name=given.name,
            channels=given.channels and channels,
            actors=source.actors,
        )


class Corrected(RecordingView):
    """A video whose players a model tracks with these `corrections`, which name them."""

    def __init__(self, video: Source, corrections: Iterable[Correction]) -> None:
        super().__init__(as_recording(video, "video"))
        self.corrections = sorted(corrections)
        frames = self.frame_count()
        if self.corrections and frames and (last := self.corrections[-1].frame) >= frames:
            raise InputError(
                f"A correction is for frame {last}, but {self.name} has {frames} frames. "
                "Count them from 0."
            )


def located(points: ArrayRecording, video: Recording) -> Tensor:
    """Return `(frames + 1, actors, 2 or 4)`, whose last two channels are pixels of `video`.

    The last row is unknown, and serves all frames past the table's end.
    """
    rows = checked_points(torch.as_tensor(points.frames), points.name)
    height, width = first_image(video).shape[:2]
    pixels = rows[..., -2:][rows[..., -2:].isfinite().all(-1)]
    if (pixels < min(LARGEST_COURT_M, min(height, width) / 8)).all():
        raise InputError(
            f"{points.name} has no pixels of {video.name}. Add the columns image_x and "
            "image_y, as `torchspot track --court` does."
        )
    outside = ((pixels < -1) | (pixels > pixels.new_tensor([width, height]))).any(-1)
    if (share := float(outside.float().mean())) > 0.5:
        raise InputError(
            f"{video.name} is {width}x{height}, and {share:.0%} of the positions in {points.name} "
            "lie outside it. Give pixels of this video."
        )
    return torch.cat([rows, torch.full_like(rows[:1], torch.nan)])


def is_calibrated(tracks: Recording) -> bool:
    """Return whether tracks have both metres and pixels."""
    if tracks.channels is None:
        return (tracks.frame_shape() or ())[-1:] == (4,)
    return set(IMAGE) <= {name.casefold() for name in tracks.channels}


def checked_points(points: Tensor, name: str) -> Tensor:
    """Return `(time, actors, 2 or 4)`, adding the axis of a lone actor."""
    if points.ndim not in (2, 3) or points.shape[-1] not in (2, 4) or 0 in points.shape[1:]:
        raise InputError(
            f"{name}: a frame is {tuple(points.shape[1:])}, which is no track. Give x and y for "
            "each actor, as `torchspot track` writes them."
        )
    return points[:, None] if points.ndim == 2 else points


def _clock(video: Recording, frames: int) -> Times | None:
    """Return the times of so many frames. Those not known without decoding keep the mean rate."""
    if (times := video.times) is None:
        times = np.empty(0)
        with suppress(DamagedRecordingError):
            for chunk in video.chunks(64):
                if (
                    chunk.times is None
                    or chunk.first_frame != len(times)
                    or len(times) > CLOCK_FRAMES
                ):
                    break
                times = np.append(times, chunk.times)
    if len(times) < 2:
        return None
    step = (times[-1] - times[0]) / (len(times) - 1)
    return np.append(times, times[-1] + step * np.arange(1, frames - len(times) + 1))
