"""A front end, and a scorer and a decoder for each layer: the whole way from frames to events."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from torchspot.errors import InputError, warn
from torchspot.events import Event, Kind
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.custom import attributes_of, restore_attributes
from torchspot.frontends.registry import restore_frontend
from torchspot.ops.devices import supported
from torchspot.ops.ragged import hold_last_frame, within
from torchspot.pipeline.decoder import LONGEST_WAIT, Decoder
from torchspot.pipeline.feeding import feed
from torchspot.pipeline.joint import JointDecoder
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.migration import decoded, encoded, upgrade_state
from torchspot.pipeline.peaks import InstantDecoder
from torchspot.pipeline.scorer import Scorer, Scores
from torchspot.pipeline.scorers import BankScorer, InstantScorer
from torchspot.pipeline.settings import (
    DetectorSettings,
    checked_rate,
    checked_threshold,
    whole_steps,
)
from torchspot.pipeline.stream import Stream, Streams
from torchspot.pipeline.summary import TrainingSummary
from torchspot.progress import Progress, silent
from torchspot.recording import Source, as_frames, as_recording


class Detector(nn.Module):
    """A model that owns its whole way from raw frames to events.

    Its `state_dict` describes its structure too, so a new, unfitted model can load one.
    """

    kind: ClassVar[str]
    """The name in checkpoints."""

    settings_type: ClassVar[type[DetectorSettings]]
    scorers: ClassVar[tuple[type[Scorer], ...]] = BankScorer, InstantScorer
    decoders: ClassVar[tuple[type[Decoder], ...]] = JointDecoder, InstantDecoder

    frontend: FrontEnd
    layers: Sequence[Layer]
    _anchor: Tensor

    def __init__(self, fps: float | None, settings: dict[str, Any]) -> None:
        super().__init__()
        self.fps = self.given_fps = checked_rate(fps)  # A rate that `fit` found binds no refit.
        self.settings: Any = self.settings_type.checked(settings)
        self.summary = TrainingSummary()
        self.labels: tuple[str, ...] = ()
        self.channels: tuple[str, ...] | None = None
        self.threshold = 0.5
        self.max_delay: float = self.settings.max_delay or 2.0
        self.frozen_after: int | None = None  # The repeats from which a sensor counts as stuck.
        self.has_own_modules = False
        self.register_buffer("_anchor", torch.empty(0), persistent=False)
        self.register_load_state_dict_pre_hook(upgrade_state)

    @property
    def trainer(self) -> Any:
        """The `Trainer` class that fits it."""
        raise NotImplementedError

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
        if self.labels and self.trainer.starts_afresh:
            warn("fit starts afresh, and forgets what the model has learnt. adapt adds to it.")
        self.trainer.of(self, recordings, labels, subjects, progress).fit()
        return self

    def adapt(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        *,
        progress: Progress = silent,
        **settings: Any,
    ) -> Self:
        """Learn another person or more labels as well, without the first recordings.

        Events of a label that has no example here may go unlabelled. The `settings` may be `kinds`
        and `layers` for new labels, `seed` and `training_steps`.
        """
        self.trainer.adapt(self, recordings, labels, settings, progress)
        return self

    def assemble(self, frontend: FrontEnd, layers: Sequence[Layer]) -> Self:
        """Take these parts."""
        self.frontend = frontend
        self.__setattr__("layers", nn.ModuleList(layers))
        self.labels = tuple(label for layer in layers for label in layer.scorer.labels)
        return self

    @property
    def device(self) -> torch.device:
        """Where the model computes. Input is moved there."""
        return self._anchor.device

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Refuse `to` another device than the CPU or CUDA, before anything has moved."""
        supported(fn(self._anchor).device)
        return super()._apply(fn, recurse)

    @property
    def rate(self) -> float:
        """The steps a second of a fitted model."""
        if not self.labels or self.fps is None:
            raise InputError("The model is not trained. Call fit first, or load a checkpoint.")
        return self.fps

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each label."""
        return {label: kind for layer in self.layers for label, kind in layer.kinds.items()}

    @property
    def least_delay(self) -> float:
        """The least `max_delay` in seconds: how far the model looks past an event's end."""
        rate = self.rate
        return (self.frontend.delay + max(layer.least_delay for layer in self.layers)) / rate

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
        streams = self.streams(1, fps=fps, threshold=threshold, max_delay=max_delay)
        for _, (events,) in feed(as_recording(recording), streams, progress):
            yield from events

    def stream(
        self,
        *,
        actors: Sequence[str] | None = None,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
    ) -> Stream:
        """Start a live stream, whose events are those of `spot` however it is cut."""
        limits = {"fps": fps, "threshold": threshold, "max_delay": max_delay}
        return Stream(self.streams(1, actors=actors, **limits))

    def streams(
        self,
        count: int,
        *,
        actors: Sequence[str] | None = None,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
    ) -> Streams:
        """Start a number of live streams that advance as a batch, each with the same `actors`."""
        thresholds = [self.threshold if threshold is None else threshold]
        return self.start(count, actors, fps, thresholds, max_delay)

    def start(
        self,
        count: int,
        actors: Sequence[str] | None,
        fps: float | None,
        thresholds: Sequence[float],
        max_delay: float | None,
        curves: bool = False,
    ) -> Streams:
        """Start `Streams` that decide under several thresholds, and may keep their `curves`."""
        if count < 1:
            raise InputError("Start at least one stream.")
        delay, rate = self.delay_steps(max_delay), checked_rate(fps) or self.rate
        reader = self.frontend.reader(self.device, self.channels, actors or None)
        return Streams(
            self, count, reader, rate, [*map(checked_threshold, thresholds)], delay, curves
        )

    def delay_steps(self, max_delay: float | None = None) -> int:
        """Return the steps that layers may take to decide, if the model can keep to that delay."""
        rate, least = self.rate, self.least_delay
        if max_delay is None:
            max_delay = max(self.max_delay, least)
        elif not 0 <= max_delay <= 3600:
            raise InputError(f"The maximum delay is {max_delay}. Give seconds, up to an hour.")
        if max_delay * rate > LONGEST_WAIT:
            raise InputError(f"A delay of {max_delay:g} s is too long at {rate:g} fps.")
        if max_delay < min(least - 1e-9, round(least, 3)):  # As `describe` shows it.
            raise InputError(
                f"The model needs a delay of at least {round(least, 3)} s, "
                f"not {max_delay:g} s. Allow more, or train with a smaller max_delay."
            )
        return whole_steps(max(max_delay, least), rate) - self.frontend.delay

    @torch.no_grad()
    def forward(self, batch: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Score how well each label ends at each frame of `(batch, time, ...)`.

        Frames are at the model's rate. The result is `(batch, time, [actors,] labels)`, as a log of
        odds, and `-inf` in padding.
        """
        batch, rate = batch if isinstance(batch, Tensor) else as_frames(batch), self.rate
        if lengths is None and batch.ndim > 1:
            lengths = torch.full(batch.shape[:1], batch.shape[1], device=batch.device)
        lengths = torch.as_tensor([] if lengths is None else lengths)
        if batch.ndim < 3 or lengths.shape != batch.shape[:1]:
            raise InputError(
                f"Give a batch (batch, time, ...) and a length for each entry. This batch is "
                f"{tuple(batch.shape)}; a single recording needs recording[None]."
            )
        count, time = batch.shape[:2]
        if batch.numel() == 0:
            return torch.empty(count, time, len(self.labels), device=self.device)
        reader = self.frontend.reader(self.device, self.channels, None)
        times: Any = torch.arange(time, dtype=torch.float64, device="cpu") / rate
        if not torch.compiler.is_compiling():  # An array would fix a graph's length.
            times = times.numpy()
        with self.evaluating():
            parts = [*reader.push(hold_last_frame(batch, lengths), times, 0)]
            values = torch.cat([part.values for part in (*parts, *reader.flush())], 1)
            actors = values.shape[0] // count
            lengths = lengths.to(self.device).repeat_interleave(actors)
            layers = [self._label_scores(layer, values, lengths, actors) for layer in self.layers]
        scores = torch.cat(layers, 2).masked_fill(~within(lengths, time)[..., None], -math.inf)
        return scores.unflatten(0, (count, actors)).transpose(1, 2) if reader.actors else scores

    def _label_scores(self, layer: Layer, values: Tensor, lengths: Tensor, actors: int) -> Tensor:
        scorer = layer.scorer
        blocks = scorer.whole(self.frontend, scorer.padded(values, lengths), actors)
        rows, visible, _ = zip(*blocks, strict=True)
        whole = Scores(torch.cat(rows, 1), torch.cat(visible, 1))
        scores = layer.decoder.label_scores(scorer, whole)
        return scores[:, torch.arange(values.shape[1], device=self.device) // scorer.stride]

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch dropout and batch statistics off, and autocast unless a user's module needs it."""
        may_train = self.training or self.has_own_modules  # A walk through all is slow.
        training = [module for module in self.modules() if module.training] if may_train else []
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

    def describe(self) -> dict[str, Any]:
        """Return what a user wants to know of the model, as JSON values."""
        least_delay, layers = self.least_delay, [layer.scorer.describe() for layer in self.layers]
        details = {
            name: [own[name] for own in layers if name in own] for own in layers for name in own
        }
        return (
            {"kind": self.kind, **self._basics(), "preset": self.settings.preset}
            | {"features": self.frontend.kind, **self.frontend.describe()}
            | (layers[0] if len(layers) == 1 else details)
            | {"least_delay_s": round(least_delay, 3)}
            | {"max_delay_s": round(max(self.max_delay, least_delay), 3)}
            | {"training": self.summary.sentences()}
        )

    def config(self) -> dict[str, Any]:
        """Return, as JSON values, all that is not in a parameter or a buffer."""
        config = self._basics() | {"settings": self.settings.model_dump(mode="json")}
        if not self.labels:
            return config
        return config | {
            "frontend": {"kind": self.frontend.kind, **self.frontend.config()},
            "attributes": attributes_of(self.frontend),
            "layers": [layer.config() for layer in self.layers],
            "max_delay": self.max_delay,
            "frozen_after": self.frozen_after,
            "summary": self.summary.model_dump(mode="json"),
        }

    def configure(self, config: dict[str, Any]) -> None:
        """Take the structure that `config` describes, with tensors yet to be loaded."""
        self.fps, self.labels = checked_rate(config["fps"]), ()
        self.channels = config["channels"] and tuple(map(str, config["channels"]))
        self.threshold = checked_threshold(config["threshold"])
        self.settings = self.settings_type.checked(config["settings"])
        if not config["labels"]:
            return
        self.summary = TrainingSummary(**config["summary"])
        self.given_fps = self.given_fps or self.fps
        self.max_delay = float(config["max_delay"])
        self.frozen_after = config["frozen_after"] and int(config["frozen_after"])
        decoders = {known.model_fields["kind"].default: known for known in self.decoders}
        layers = []
        for layer in config["layers"]:
            decoder = decoders[layer["decoder"]["kind"]](**layer["decoder"])
            layers.append(Layer(layer["name"], self._restored_scorer(layer["scorer"]), decoder))
        self.assemble(self._restored_frontend(config["frontend"]), layers)
        restore_attributes(self.frontend, config.get("attributes", {}))
        if self.labels != tuple(config["labels"]):
            raise ValueError("The parts of the model do not belong together.")
        self.delay_steps()

    def _restored_frontend(self, config: dict[str, Any]) -> FrontEnd:
        return restore_frontend(**config)

    def _restored_scorer(self, config: dict[str, Any]) -> Scorer:
        own = dict(config)
        return {known.kind: known for known in self.scorers}[own.pop("kind")].from_config(own)

    def get_extra_state(self) -> Tensor:
        return encoded(self.config())

    def set_extra_state(self, state: Tensor) -> None:
        if (config := decoded(state)) != self.config():
            self.configure(config)
            self.to(self.device).eval()

    def _basics(self) -> dict[str, Any]:
        return {
            "fps": self.fps,
            "labels": list(self.labels),
            "channels": None if self.channels is None else list(self.channels),
            "threshold": self.threshold,
        }
