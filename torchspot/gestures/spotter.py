"""The gesture spotter."""

from collections.abc import Sequence
from typing import Any, Self

from torch import nn

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.custom import as_frontend
from torchspot.gestures.decoder import PaperDecoder
from torchspot.gestures.given import BankTrainer, Calibrator
from torchspot.gestures.preset import MorguetLang
from torchspot.gestures.settings import GestureSettings
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import check_framewise
from torchspot.pipeline.confidence import USUAL_THRESHOLD
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.joint import JointDecoder
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.pooling import Pooling
from torchspot.pipeline.scorer import Scorer
from torchspot.pipeline.scorers import BankScorer
from torchspot.progress import Progress, silent
from torchspot.recording import Source
from torchspot.training.labelled import Labelled
from torchspot.training.trainer import Trainer


class GestureSpotter(Detector):
    """Finds gestures, states and instants in any recording or live stream.

    Args:
        fps: the rate of recordings that carry no time, and the model's own.
        frontend: a module of your own that maps frames `(frames, ...)` to `(frames, features)`, or
            a `FrontEnd`. `fit` leaves its weights as they are.
        bank: a bank of your own, which takes the front end's features as they are. If it is
            trained the spotter is ready, and `calibrate` tunes it. If not, `fit` trains it.
        settings: the fields of `GestureSettings`, such as `features`, `preset` and `seed`.

    >>> import torch
    >>> signal = 0.05 * torch.randn(200, 2)
    >>> signal[50:80, 0] += torch.linspace(1, 3, 30)
    >>> spotter = GestureSpotter(fps=50, emissions="gaussian")
    >>> spotter = spotter.fit([signal], [[Event("push", 50, 79)]])
    >>> [(event.label, event.end_frame) for event in spotter.spot(signal.roll(70, 0))]
    [('push', 149)]
    """

    kind = "gestures"
    settings_type = GestureSettings
    decoders = (*Detector.decoders, PaperDecoder)

    settings: GestureSettings

    def __init__(
        self,
        fps: float | None = None,
        *,
        frontend: nn.Module | None = None,
        bank: HMMBank | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(fps, settings)
        self._own_bank = bank is not None
        self._given: dict[str, nn.Module] = {}  # To `configure`, in place of a checkpoint's code.
        self.has_own_modules = frontend is not None or self._own_bank
        if self.has_own_modules and self.settings.features:
            raise InputError("Give either features or modules of your own, not both.")
        if bank is not None and (self.settings.preset or fps is None):
            raise InputError("A spotter around your own bank needs fps, and takes no preset.")
        if bank is not None and not all(isinstance(label, str) for label in bank.labels):
            raise InputError(f"A spotter's labels are text, but the bank has {bank.labels}.")
        if self.has_own_modules:
            self.frontend = as_frontend(frontend)
        if bank is not None:
            kinds = [self.settings.kinds.get(label) for label in bank.labels]
            decoder = JointDecoder(lasting=tuple(n for n, x in enumerate(kinds) if x == "state"))
            self.assemble(self.frontend, [Layer(None, BankScorer(Pooling(), bank), decoder)])
            self.threshold = USUAL_THRESHOLD
            with self.evaluating():
                check_framewise(bank.emissions, bank.transition_logits.new_empty(bank.features))
        if (given := next(self.parameters(), None)) is not None:
            self.to(given.device)

    @property
    def trainer(self) -> type[Trainer]:
        if self._own_bank:
            return BankTrainer
        return MorguetLang if self.settings.preset else Trainer

    @property
    def bank(self) -> HMMBank:
        """The hidden Markov models of the first layer."""
        return self.get_submodule("layers.0.scorer.bank")  # type: ignore[return-value]

    def calibrate(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        *,
        progress: Progress = silent,
    ) -> Self:
        """Set the decisions, confidence and threshold from recordings that the model never saw."""
        labelled = Labelled(recordings, labels, None, self.rate, self.device, self.channels)
        if self.settings.preset:
            raise InputError("The preset sets its thresholds in fit. Fit it again instead.")
        Calibrator(self, labelled, progress).fit()
        return self

    def configure(
        self,
        config: dict[str, Any],
        frontend: nn.Module | None = None,
        emissions: nn.Module | None = None,
    ) -> None:
        """Take the structure in `config`, around the user's `frontend` and `emissions` if any."""
        modules = {"frontend": frontend, "emissions": emissions}
        self._given = {name: module for name, module in modules.items() if module is not None}
        super().configure(config)
        self._given = {}

    def _restored_frontend(self, config: dict[str, Any]) -> FrontEnd:
        if "frontend" in self._given or config["kind"] == "identity":
            self.has_own_modules = True
            return as_frontend(self._given.get("frontend"))
        if config["kind"] != "custom":
            return super()._restored_frontend(config)
        if not self.has_own_modules:
            raise InputError(
                "The model's front end is a module of your own, and a checkpoint holds no code. "
                "Load it in Python with torchspot.load(path, frontend=module)."
            )
        return self.frontend

    def _restored_scorer(self, config: dict[str, Any]) -> Scorer:
        if config["kind"] != BankScorer.kind:
            return super()._restored_scorer(config)
        if self._own_bank and self.bank.config() == config["bank"]:
            return BankScorer(Pooling(**config["pooling"]), self.bank)
        self._own_bank = "emissions" in self._given
        return BankScorer.from_config(config, self._given.get("emissions"))
