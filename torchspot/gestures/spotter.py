"""The gesture spotter."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from torchspot.detection.base import Detector, Source, checked_batch
from torchspot.detection.confidence import USUAL_THRESHOLD
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd, checked_finite
from torchspot.frontends.custom import as_frontend
from torchspot.frontends.registry import restore_frontend
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.fitting import Examples
from torchspot.gestures.joint import JointDecoder
from torchspot.gestures.model import Decoder, GestureRun, Model, Scorer
from torchspot.gestures.probe import GestureProbe
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.training import train
from torchspot.gestures.validation import calibrate_on
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import check_framewise
from torchspot.ops.ragged import hold_last_frame, within
from torchspot.progress import Progress, silent
from torchspot.recording import Times


class GestureSpotter(Detector):
    """Finds gestures, with their starts and ends, in recordings and live streams.

    Args:
        fps: the rate of recordings that carry no time, and the model's own.
        frontend: a module of your own that maps frames `(frames, ...)` to `(frames, features)`, or
            a `FrontEnd`. `fit` leaves its weights as they are.
        bank: a bank of your own, which takes the front end's features as they are. If it is
            trained the spotter is ready, and `calibrate` tunes it. If not, `fit` trains it.
        settings: the fields of `GestureSettings`, such as `features`, `preset` and `seed`.

    >>> from torchspot import Event
    >>> signal = 0.05 * torch.randn(200, 2)
    >>> signal[50:80, 0] += torch.linspace(1, 3, 30)
    >>> spotter = GestureSpotter(fps=50, emissions="gaussian")
    >>> spotter = spotter.fit([signal], [[Event("push", 50, 79)]])
    >>> [(event.label, event.end_frame) for event in spotter.spot(signal.roll(70, 0))]
    [('push', 149)]
    """

    kind = "gestures"
    settings_type = GestureSettings

    settings: GestureSettings
    frontend: FrontEnd
    steps: StepFeatures
    bank: HMMBank
    decoder: Decoder

    def __init__(
        self,
        fps: float | None = None,
        *,
        frontend: nn.Module | None = None,
        bank: HMMBank | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(fps, settings)
        self.max_delay = self.settings.max_delay or 2.0
        self._own_bank = bank is not None
        self._own_frontend = frontend is not None or self._own_bank
        if self._own_frontend and self.settings.features:
            raise InputError("Give either features or modules of your own, not both.")
        if bank is not None and (self.settings.preset or fps is None):
            raise InputError("A spotter around your own bank needs fps, and takes no preset.")
        if bank is not None and not all(isinstance(label, str) for label in bank.labels):
            raise InputError(f"A spotter's labels are text, but the bank has {bank.labels}.")
        if self._own_frontend:
            self.frontend = as_frontend(frontend)
        if bank is not None:
            self.steps, self.bank, self.decoder = StepFeatures(), bank, JointDecoder()
            self.labels, self.threshold = bank.labels, USUAL_THRESHOLD
            with self.evaluating():
                check_framewise(bank.emissions, bank.transition_logits.new_empty(bank.features))
        if (given := next(self.parameters(), None)) is not None:
            self.to(given.device)

    def fit(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        *,
        subjects: Sequence[str | None] | None = None,
        progress: Progress = silent,
    ) -> Self:
        return self.learn(Examples.checked(recordings, labels, subjects), progress)

    def learn(self, examples: Examples, progress: Progress = silent) -> Self:
        """Do what `fit` does, from checked examples."""
        frontend = self.frontend if self._own_frontend else None
        bank = self.bank if self._own_bank else None
        with self.evaluating():
            model = train(
                examples, self._given_fps, self.settings, frontend, bank, self.device, progress
            )
        return self._adopt(model, examples.channels)

    def calibrate(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        *,
        progress: Progress = silent,
    ) -> Self:
        """Set the decisions, confidence and threshold from recordings that the bank never saw."""
        examples = Examples.checked(recordings, labels, None, self.channels)
        rate = self.rate
        if not isinstance(self.decoder, JointDecoder):
            raise InputError("The preset sets its thresholds in fit. Fit it again instead.")
        with self.evaluating():
            corpus = examples.corpus(
                self.frontend, rate, self.settings, self.device, progress, self.steps, self.labels
            )
            return self._adopt(calibrate_on(corpus, self.bank), examples.channels)

    @torch.no_grad()
    def forward(self, batch: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Score how well each gesture ends at each frame of `(batch, time, ...)`.

        Frames are at the model's rate. The result is `(batch, time, models)`, `-inf` in padding.
        """
        batch, lengths = checked_batch(batch, lengths)
        times = np.arange(batch.shape[1]) / self.rate
        if 0 in batch.shape[:2]:
            return torch.empty(*batch.shape[:2], len(self.labels), device=self.device)
        with self.evaluating():
            measurements, _ = self.measure(hold_last_frame(batch, lengths), times, None)
            scorer = Scorer(self.frontend, self.steps, self.bank)
            scores = self.decoder.scores(
                self.bank, *scorer.whole(hold_last_frame(measurements, lengths))
            )
        scores = scores.repeat_interleave(self.steps.stride, 1)[:, : len(times)]
        if lengths is not None:
            scores[~within(lengths.to(self.device), len(times))] = -math.inf
        return scores

    @property
    def least_delay(self) -> float:
        """The least `max_delay` in seconds: how far the model looks past an event's end."""
        return self._model().least_delay

    @property
    def max_side(self) -> int | None:
        return self.frontend.max_side if self.labels else None

    @property
    def frame_axes(self) -> int | None:
        return self.frontend.frame_axes if self.labels else None

    @property
    def has_own_modules(self) -> bool:
        return self._own_frontend or self._own_bank

    def measure(self, frames: Tensor, times: Times, state: Any) -> tuple[Tensor, Any]:
        measurements, state = self.frontend(frames.to(self.device), times, state)
        return checked_finite(measurements), state

    def doubts(self, state: Any) -> list[str]:
        return self.frontend.doubts(state, self.channels)

    def start_run(self, streams: int, threshold: float, max_delay: float | None) -> GestureRun:
        model = self._model()
        max_delay = max(self.max_delay, model.least_delay) if max_delay is None else max_delay
        return GestureRun(model, streams, threshold, model.checked_wait(max_delay))

    def probe(self, streams: int) -> GestureProbe:
        return GestureProbe(self._model(), streams)

    def _fitted_config(self) -> dict[str, Any]:
        return {
            "frontend": {"kind": self.frontend.kind, **self.frontend.config()},
            "steps": self.steps.config(),
            "bank": self.bank.config(),
            "decoder": self.decoder.model_dump(mode="json"),
            "max_delay": self.max_delay,
        }

    def configure(
        self,
        config: dict[str, Any],
        frontend: nn.Module | None = None,
        emissions: nn.Module | None = None,
    ) -> None:
        """Take the structure in `config`, around the user's `frontend` and `emissions` if any."""
        super().configure(config)
        if not self.labels:
            return
        self.steps = StepFeatures(**config["steps"])
        self.decoder = TypeAdapter(Decoder).validate_python(config["decoder"])
        self.max_delay = float(config["max_delay"])

        kind = config["frontend"]["kind"]
        if frontend is not None or kind == "identity":
            self.frontend, self._own_frontend = as_frontend(frontend), True
        elif kind != "custom":
            self.frontend = restore_frontend(**config["frontend"])
        elif not self._own_frontend:
            raise InputError(
                "The model's front end is a module of your own, and a checkpoint holds no code. "
                "Load it in Python with torchspot.load(path, frontend=module)."
            )
        if not (self._own_bank and self.bank.config() == config["bank"]):
            self.bank = HMMBank.from_config(config["bank"], emissions)
            self._own_bank = emissions is not None
        if self.labels != self.bank.labels or not self._model().is_consistent():
            raise ValueError("The parts of the model do not belong together.")

    def _details(self) -> dict[str, Any]:
        model = self._model()
        return {
            "features": self.frontend.kind,
            "emissions": self.bank.config()["emissions"],
            "states": list(self.bank.states),
            "stride": self.steps.stride,
            "least_delay_s": round(model.least_delay, 3),
            "max_delay_s": round(self.max_delay, 3),
        }

    def _model(self) -> Model:
        rate = self.rate
        parts = self.frontend, self.steps, self.bank, self.decoder
        return Model(*parts, rate, self.threshold, self.max_delay, self.summary)

    def _adopt(self, model: Model, channels: tuple[str, ...] | None) -> Self:
        self.frontend, self.steps, self.bank = model.frontend, model.steps, model.bank
        self.decoder, self.threshold, self.summary = model.decoder, model.threshold, model.summary
        self.fps, self.max_delay = model.fps, model.max_delay
        self.labels, self.channels = model.bank.labels, channels
        return self.eval()
