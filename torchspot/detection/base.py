"""What gesture spotters and hit detectors share."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from torchspot.detection.probe import Probe
from torchspot.detection.settings import Settings
from torchspot.detection.sources import Conformed, named_errors
from torchspot.detection.stream import Run, Stream, Streams
from torchspot.detection.summary import TrainingSummary
from torchspot.detection.uploads import uploaded_ahead
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.events import Event
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, Times, as_frames, as_recording

Source = Recording | Tensor | np.ndarray


class Detector(nn.Module):
    """A model that owns its whole way from raw frames to events.

    Its `state_dict` describes its structure too, so a new, unfitted model can load one.
    """

    kind: ClassVar[str]
    """The name in checkpoints."""

    settings_type: ClassVar[type[Settings]]

    _anchor: Tensor

    def __init__(self, fps: float | None, settings: dict[str, Any]) -> None:
        super().__init__()
        self.fps = self._given_fps = checked_rate(fps)  # A rate that `fit` found binds no refit.
        self.settings: Any = self.settings_type.checked(settings)
        self.summary = TrainingSummary()
        self.labels: tuple[str, ...] = ()
        self.channels: tuple[str, ...] | None = None
        self.threshold = 0.5
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    # What a kind of model supplies.

    @property
    def max_side(self) -> int | None:
        """The longer image side that is enough, so that a decoder can shrink frames at once."""
        return None

    @property
    def frame_axes(self) -> int | None:
        """Where a frame has more axes than this, the first lists actors."""
        return None

    @property
    def has_own_modules(self) -> bool:
        """Whether any part was given by the user."""
        return False

    def fit(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        *,
        subjects: Sequence[str | None] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Learn from recordings and the events in each. `subjects` says who is in each.

        Afterwards `summary` says what was chosen and which F1 to expect.
        """
        raise NotImplementedError

    def measure(self, frames: Tensor, times: Times, state: Any) -> tuple[Tensor, Any]:
        """Map frames `(streams, time, ...)` to values `(streams, time, ...)` on this device."""
        raise NotImplementedError

    def doubts(self, state: Any) -> list[str]:
        """Say what is doubtful about the input that left `measure` in `state`."""
        return []

    def start_run(self, streams: int, threshold: float, max_delay: float | None) -> Run:
        """Return the state in which to read new streams."""
        raise NotImplementedError

    def probe(self, streams: int) -> Probe:
        """Return a window on the model's work in new streams, for reports and overlays."""
        return Probe()

    def _fitted_config(self) -> dict[str, Any]:
        """Return a fitted model's own entries in `config`."""
        raise NotImplementedError

    def _details(self) -> dict[str, Any]:
        """Return its own entries in `describe`."""
        raise NotImplementedError

    # What all kinds offer.

    def config(self) -> dict[str, Any]:
        """Return, as JSON values, all that is not in a parameter or a buffer."""
        config = self._basics() | {"settings": self.settings.model_dump(mode="json")}
        if not self.labels:
            return config
        return config | self._fitted_config() | {"summary": self.summary.model_dump(mode="json")}

    def configure(self, config: dict[str, Any]) -> None:
        """Take the structure that `config` describes, with tensors yet to be loaded."""
        self.fps, self.labels = checked_rate(config["fps"]), tuple(map(str, config["labels"]))
        self.channels = config["channels"] and tuple(map(str, config["channels"]))
        self.threshold = checked_threshold(config["threshold"])
        self.settings = self.settings_type.checked(config["settings"])
        if self.labels:
            self.summary = TrainingSummary(**config["summary"])
            self._given_fps = self._given_fps or self.fps

    def describe(self) -> dict[str, Any]:
        """Return what a user wants to know of the model, as JSON values."""
        head = {"kind": self.kind, **self._basics(), "preset": self.settings.preset}
        return head | self._details() | {"training": self.summary.sentences()}

    @property
    def device(self) -> torch.device:
        """Where the model computes. Input is moved there."""
        return self._anchor.device

    @property
    def rate(self) -> float:
        """The frames a second of a fitted model."""
        if not self.labels or self.fps is None:
            raise InputError("The model is not trained. Call fit first, or load a checkpoint.")
        return self.fps

    def spot(
        self,
        recording: Source,
        *,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
    ) -> list[Event]:
        """Return all events in a recording, in the order in which they became final.

        `fps` times a recording that carries no time, and defaults to the rate of training.
        `threshold` is the least confidence. `max_delay` is the most seconds from an event's end to
        its emission. Both default to what training chose.
        """
        return list(self.watch(recording, fps=fps, threshold=threshold, max_delay=max_delay))

    def watch(
        self,
        recording: Source,
        *,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
        progress: Progress = silent,
    ) -> Iterator[Event]:
        """Yield the events of `spot`, each as soon as it is final.

        A damaged or interrupted recording yields the events of all that was read before it raises.
        """
        source, stream = self.open(
            as_recording(recording), fps=fps, threshold=threshold, max_delay=max_delay
        )
        total = None if progress is silent else source.frame_count()
        chunks = source.chunks(self.max_side)
        # A live source has no length, and a thread waiting for it could not be stopped.
        if self.device.type == "cuda" and source.frame_count() is not None:
            chunks = uploaded_ahead(chunks, self.device)
        with named_errors(source.name):
            while True:
                try:
                    chunk = next(chunks, None)
                except (DamagedRecordingError, KeyboardInterrupt):
                    yield from stream.flush()
                    raise
                if chunk is None:
                    break
                yield from stream.push(chunk.frames, chunk.times, first_frame=chunk.first_frame)
                progress(source.name, chunk.first_frame + len(chunk.frames), total)
            yield from stream.flush()

    def conformed(self, recording: Recording) -> Recording:
        """Return a recording as `streams` takes it, once its actors are put first."""
        return Conformed(recording, self.channels, self.frame_axes)

    def open(self, recording: Recording, **limits: float | None) -> tuple[Recording, Stream]:
        """Return a recording as the model reads it, and a new `stream` to push its chunks into."""
        source = self.conformed(recording)
        stream = self.stream(actors=source.actors, **limits)
        stream.name = source.name
        return source, stream

    def stream(
        self,
        *,
        actors: Sequence[str] | None = None,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
    ) -> Stream:
        """Start a live stream, whose events are those of `spot` however it is cut."""
        streams = self.streams(actors or 1, fps=fps, threshold=threshold, max_delay=max_delay)
        return Stream(streams, has_actors=bool(actors))

    def streams(
        self,
        count: int | Sequence[str | None],
        *,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
    ) -> Streams:
        """Start a number of live streams, or one for each named actor, that advance as a batch."""
        actors: Sequence[str | None] = [None] * count if isinstance(count, int) else count
        if not actors:
            raise InputError("Start at least one stream.")
        threshold = self.threshold if threshold is None else checked_threshold(threshold)
        if max_delay is not None and not 0 <= max_delay <= 3600:
            raise InputError(f"The maximum delay is {max_delay}. Give seconds, up to an hour.")
        rate = self.rate
        return Streams(self, actors, checked_rate(fps) or rate, threshold, max_delay)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch dropout and batch statistics off, and autocast unless a user's module needs it."""
        training = [module for module in self.modules() if module.training]
        for module in training:
            module.training = False
        kind = self.device.type
        rounds = torch.is_autocast_enabled(kind) and not self.has_own_modules
        try:
            with torch.autocast(kind, enabled=False) if rounds else nullcontext():
                yield
        finally:
            for module in training:
                module.training = True

    def get_extra_state(self) -> Tensor:
        return torch.tensor(list(json.dumps(self.config()).encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        config = json.loads(bytes(state.tolist()))
        if config != self.config():
            self.configure(config)
            self.to(self.device).eval()

    def _basics(self) -> dict[str, Any]:
        return {
            "fps": self.fps,
            "labels": list(self.labels),
            "channels": None if self.channels is None else list(self.channels),
            "threshold": self.threshold,
        }


def checked_batch(batch: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Return a batch `(batch, time, ...)` and its lengths as tensors, if they agree."""
    batch, lengths = as_frames(batch), None if lengths is None else torch.as_tensor(lengths)
    if batch.ndim < 3 or (lengths is not None and lengths.shape != batch.shape[:1]):
        raise InputError(
            f"Give a batch (batch, time, ...) and a length for each entry. This batch is "
            f"{tuple(batch.shape)}; a single recording needs recording[None]."
        )
    return batch, lengths


def checked_rate(fps: float | None) -> float | None:
    """Return a frame rate that is unknown or positive."""
    if fps is not None and not 0 < fps <= 1e6:
        raise InputError(f"The frame rate is {fps}. Give frames a second, above 0 and up to 1e6.")
    return None if fps is None else float(fps)


def checked_threshold(threshold: float) -> float:
    """Return a threshold that is a confidence."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}. Give a confidence from 0 to 1.")
    return float(threshold)


def too_little_delay(max_delay: float, least_delay: float) -> InputError:
    """Return the error for a delay that a model cannot keep to."""
    return InputError(
        f"The model needs a delay of at least {math.ceil(least_delay * 1000) / 1000} s, "
        f"not {max_delay:g} s. Allow more, or train with a smaller max_delay."
    )
