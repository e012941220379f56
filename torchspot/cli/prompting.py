"""Leading a person through prompts in the terminal while a camera runs."""

import math
import signal
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event

import numpy as np
import typer

from torchspot.cli.printing import note
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.gestures.prompts import Movement, Prompt
from torchspot.recording import Recording

MAX_SIDE = 640


class Session:
    """Prompts follow the frames' own times, so they agree with the video on any machine."""

    def __init__(self, prompts: Sequence[Prompt]) -> None:
        self.prompts, self.movement = prompts, Movement()
        self.damage: DamagedRecordingError | None = None
        self._stop, self._shown = Event(), ""

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let Ctrl-C end `film` between two frames, and not halfway through a write."""

        def ask_to_stop(*_: object) -> None:
            self._stop.set()
            signal.signal(signal.SIGINT, usual)  # A second one ends a camera that hangs.

        usual = signal.signal(signal.SIGINT, ask_to_stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def film(self, camera: Recording) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each frame's time and image until the prompts are over, showing what is due."""
        try:
            for frames, times, _ in camera.chunks(MAX_SIDE):
                assert times is not None
                if frames.shape[3:] != (3,):
                    raise InputError(f"{camera.name} gives no colour images. Give a video.")
                self.movement.push(frames, times)
                yield from zip(times.tolist(), frames.numpy(), strict=True)
                if self._stop.is_set() or times[-1] >= self.prompts[-1].over_s:
                    return
                self._show(times[-1])
        except DamagedRecordingError as error:
            self.damage = error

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
            note(line)
            self._shown = line
