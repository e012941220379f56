"""Leading a person through prompts in the terminal while a camera runs."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import typer

from torchspot.cli.printing import note
from torchspot.cli.stopping import on_stop
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.events import LABELLED, Event
from torchspot.gestures.prompts import Movement, Prompt, fitted_labels
from torchspot.io.labels.log import LabelLog
from torchspot.io.video.timed import GrowingVideo
from torchspot.recording import Recording

MAX_SIDE = 640


class Session:
    """Prompts follow the frames' own times, so they agree with the video on any machine.

    The video and the table agree at every moment, so the process may be killed at any.
    """

    _video: GrowingVideo

    def __init__(self, prompts: Sequence[Prompt], table: LabelLog) -> None:
        self.prompts, self._table, self._movement = prompts, table, Movement()
        self.failure: InputError | None = None
        """Why the camera or the disk ended the session early."""
        self._stopped, self._shown = False, ""
        self._over, self._settled = 0, list[Event]()  # The prompts that are over, and their labels.

    def record(self, camera: Recording) -> tuple[Path, list[Event]]:
        """Film until the prompts are over or a signal comes, and return the video and labels."""
        with on_stop(self._stop):
            frames = self._film(camera)
            if (first := next(frames, None)) is None:
                raise self.failure or InputError(f"{camera.name} has no frames. Give a video.")
            self._video = video = GrowingVideo(self._table.new_file("take-{:03}.mp4"))
            try:
                with self._table.room_held():
                    video.write(chain([first], frames))
            except InputError as error:
                if not video.frames:
                    raise
                self.failure = error
            finally:
                if video.frames:
                    self._table.put(video.path, events := self._labels())
                else:
                    video.path.unlink()
        return video.path, events

    def _stop(self) -> None:
        self._stopped = True

    def _film(self, camera: Recording) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each frame's time and image until the prompts are over, showing what is due."""
        try:
            for frames, times, _ in camera.chunks(MAX_SIDE):
                assert times is not None
                if frames.shape[3:] != (3,):
                    raise InputError(f"{camera.name} gives no colour images. Give a video.")
                self._movement.push(frames, times)
                yield from zip(times.tolist(), frames.numpy(), strict=True)
                if self._stopped or times[-1] >= self.prompts[-1].over_s:
                    return
                self._show(times[-1])
        except DamagedRecordingError as error:
            self.failure = error

    def _labels(self) -> list[Event]:
        """Label the frames that the video holds."""
        times, amounts = self._movement.first(self._video.frames)
        over = bisect_right(self.prompts, times[-1], key=lambda prompt: prompt.over_s)
        self._settled += fitted_labels(self.prompts[self._over : over], times, amounts)
        self._over = over
        return self._settled + fitted_labels(self.prompts[over : over + 1], times, amounts)

    def _save_labels(self) -> None:
        # The video runs ahead of its labels, and a gesture there must not count as background.
        if frames := self._video.frames:
            self._table.put(self._video.path, [Event(LABELLED, 0, frames - 1), *self._labels()])

    def _show(self, now: float) -> None:
        number = bisect_right(self.prompts, now, key=lambda prompt: prompt.over_s)
        prompt, bell = self.prompts[number], ""
        task = prompt.label or "move freely, with none of the gestures"
        if now < prompt.start_s:
            text = f"in {math.ceil(prompt.start_s - now)}: {task}"
        elif now < prompt.stop_s:
            text, bell = typer.style(f"NOW: {task}", bold=True, reverse=True), "\a"
        else:
            text = "rest"
        line = f"{number + 1}/{len(self.prompts)}  {text}{bell}"
        if line != self._shown:
            self._save_labels()
            self._shown = line
            try:
                note(line)
            except OSError:  # The terminal is gone, and its signal has not come yet.
                self._stop()
