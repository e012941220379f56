"""Held-out figures for many settings of a gesture spotter."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from torchspot.detection.summary import Validation
from torchspot.errors import InputError
from torchspot.evaluation.grids import Share
from torchspot.evaluation.search import batch_size, distinct, grid
from torchspot.evaluation.tally import Intervals, figures, tally
from torchspot.events import counted_frames
from torchspot.frontends.base import FrontEnd
from torchspot.gestures.calibration import HeldOut, propose
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.fitting import Examples
from torchspot.gestures.joint import JointDecoder, accepted
from torchspot.gestures.model import Model
from torchspot.gestures.peak_search import Emitted
from torchspot.gestures.preset import Preset, fit_preset_bank, paper_settings, passages
from torchspot.gestures.settings import FRONT_END_SETTINGS, GestureSettings
from torchspot.gestures.spotter import GestureSpotter
from torchspot.gestures.takes import Take
from torchspot.gestures.training import train
from torchspot.hmm.bank import HMMBank
from torchspot.progress import Progress, silent

JOINT = ("entry_weight", "bonus", "threshold")
TOO_FEW = "Too few examples to hold some out. Label at least two of each gesture."


@dataclass
class _ReadOnce(Examples):
    """Examples that each front end measures once, however often they are trained on."""

    frontends: dict[tuple, list[FrontEnd]] = field(default_factory=dict)
    takes: dict[FrontEnd, tuple[list[Take], float]] = field(default_factory=dict)

    def fitted_frontends(self, settings: GestureSettings, device: torch.device) -> list[FrontEnd]:
        key = tuple(getattr(settings, name) for name in GestureSweep.reading)
        if key not in self.frontends:
            self.frontends[key] = super().fitted_frontends(settings, device)
        return self.frontends[key]

    def measured(self, frontend: FrontEnd, *how: Any) -> tuple[list[Take], float]:
        if frontend not in self.takes:
            self.takes[frontend] = super().measured(frontend, *how)
        return self.takes[frontend]


class GestureSweep:
    """Rates and fits spotters on the same `examples`: recordings, labels and subjects."""

    settings = GestureSettings
    reading = ("preset", "features", *FRONT_END_SETTINGS)

    def __init__(
        self, examples: tuple, fps: float | None, device: torch.device, progress: Progress
    ) -> None:
        self._examples = _ReadOnce.checked(*examples)
        self._fps, self._device, self._progress = fps, device, progress
        self._banks: dict[GestureSettings, dict[int, HMMBank]] = {}

    @staticmethod
    def is_batched(name: str) -> bool:
        """Return whether a setting keeps shapes, so that its values are a batch."""
        decides = name.startswith("paper.") and name not in ("paper.fillers", "paper.background")
        return decides or name in JOINT

    @staticmethod
    def check_axis(name: str, preset: str | None) -> None:
        """Refuse to vary a setting that the model does not have."""
        if preset and name in JOINT:
            raise InputError(
                f"{name} belongs to the default model. The preset has paper.entry_weight and "
                "paper.relative_threshold."
            )
        if not preset and name.startswith("paper."):
            raise InputError(f'{name} belongs to the preset. Add preset = "morguet-lang".')

    def rate(
        self, values: dict[str, Any], axes: Mapping[str, list[Any]], share: Share, split: bool
    ) -> tuple[pd.DataFrame, Validation]:
        """Return the figures of a share of the combinations of batched `axes`."""
        settings, examples = GestureSettings.checked(values), self._examples
        if not settings.preset:
            model = train(examples, self._fps, settings, None, None, self._device, self._progress)
            rows = pd.DataFrame(grid(**axes)) if axes else pd.DataFrame(index=[0])
            return sweep_joint(model, share(rows)), model.summary.validation

        frontend = examples.fitted_frontends(settings, self._device)[0]
        how = self._fps, settings, self._device, self._progress, StepFeatures()
        corpus = examples.corpus(frontend, *how)
        own = {name.removeprefix("paper."): axis for name, axis in axes.items()}
        rows = paper_settings(corpus, own)
        banks = self._banks.setdefault(settings.model_copy(update={"paper": None}), {})
        table = sweep_preset(corpus, share(rows), split, banks, self._progress)
        fixed = [n for n in rows if n not in own and getattr(settings.paper, str(n)) is not None]
        table = table.drop(columns=fixed).rename(columns={n: f"paper.{n}" for n in rows})
        return table, "subjects" if corpus.folds.by_subject else "recordings"

    def fit(self, values: dict[str, Any]) -> GestureSpotter:
        """Return a spotter that has learnt from all of the recordings."""
        spotter = GestureSpotter(self._fps, **values).to(self._device)
        return spotter.learn(self._examples, self._progress)


def sweep_preset(
    corpus: Corpus,
    settings: pd.DataFrame,
    split: bool = False,
    banks: dict[int, HMMBank] | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Rate rows of `paper_settings` on every fold, or with `split` on the first.

    `banks` keeps each fold's bank for later calls that train it alike.
    """
    folds, banks = corpus.folds, {} if banks is None else banks
    if folds.rare:
        raise InputError(TOO_FEW)
    counts, frames = np.zeros((len(settings), 4), int), 0
    for fold, held_out in enumerate(folds.takes[: 1 if split else None]):
        if fold not in banks:
            banks[fold] = fit_preset_bank(corpus, folds.without(fold))
        preset = Preset(corpus, folds.without(fold), banks[fold])
        tested = Emitted(preset.bank, passages(corpus, held_out, corpus.settings.paper.fillers))
        counts += preset.search(settings, tested, progress)
        frames += int(tested.lengths.sum())
    return paper_figures(corpus, settings, counts, frames)


def paper_figures(
    corpus: Corpus, settings: pd.DataFrame, counts: np.ndarray, frames: int
) -> pd.DataFrame:
    """Add the usual figures to the settings, and the paper's f and total delay."""
    table = settings.assign(**figures(counts, frames / corpus.fps / 3600))
    return table.assign(
        false_per_keyword_hour=table.false_per_hour / len(corpus.labels),
        total_delay=table.delay + np.maximum(table.smoothing_after, table.peak_after),
        causal_delay=table.delay + table.smoothing_after + table.peak_after,
    )


@torch.no_grad()
def sweep_joint(model: Model, settings: pd.DataFrame) -> pd.DataFrame:
    """Rate rows of any of `JOINT` on the takes that calibrated a model, as its training does."""
    decoder, held_out, labels = model.decoder, model.held_out, model.bank.labels
    if not (isinstance(decoder, JointDecoder) and isinstance(held_out, HeldOut)):
        raise InputError(TOO_FEW)
    usual = decoder.entry_weight, decoder.bonus, model.threshold
    missing = {name: x for name, x in zip(JOINT, usual, strict=True) if name not in settings}
    weights, bonuses, thresholds = settings.assign(**missing)[[*JOINT]].to_numpy(float).T
    steps = [visible.shape[1] for _, visible in held_out.blocks]
    counted = counted_frames(held_out.truth, sum(steps) * model.steps.stride)
    before = np.append(0, counted.cumsum())
    truth = Intervals.of([event for event in held_out.truth if not event.is_marker], labels)
    size = batch_size(max(*steps, decoder.memory) * len(labels), model.bank.state_counts.device)
    counts = np.zeros((len(settings), 4), int)
    counts[:, 0] = len(truth.labels)
    for values, rows, places in distinct(np.arange(len(settings)), [weights, bonuses], size):
        batch = {"entry_weights": values[:, 0], "bonuses": values[:, 1]}
        if (proposals := propose(model, held_out, batch)) is None:
            continue
        for threshold in np.unique(thresholds[rows]):
            found = accepted(proposals, threshold, np.full((len(values), 3), -1))
            spans = np.stack([found.starts, found.ends], 1)
            bounds = np.stack([found.starts, found.ends + 1])
            kept = 2 * np.diff(before.take(bounds, mode="clip"), axis=0) >= np.diff(bounds, axis=0)
            events = Intervals(found.models, spans), found.confidences, found.streams
            own = thresholds[rows] == threshold
            counts[rows[own]] = tally(truth, *events, kept, len(values))[0, places[own]]
    return settings.assign(**figures(counts, before[-1] / model.fps / 3600))
