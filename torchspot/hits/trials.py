"""Held-out figures for many settings of a hit detector."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from torchspot.detection.summary import Validation
from torchspot.errors import InputError
from torchspot.evaluation.grids import Share, nested
from torchspot.hits.detector import HitDetector
from torchspot.hits.preset import SWEEPS, candidates
from torchspot.hits.reading import Material, read_material
from torchspot.hits.settings import HitSettings
from torchspot.hits.sweep import RATES
from torchspot.lazy import pd
from torchspot.progress import Progress


class HitSweep:
    """Rates and fits detectors on the same `examples`: recordings, labels and subjects."""

    settings = HitSettings
    reading = ("preset", "max_delay", "scales", "players", "window", "warmup_s")

    def __init__(
        self, examples: tuple, fps: float | None, device: torch.device, progress: Progress
    ) -> None:
        self._recordings, self._labels, self._subjects = examples
        self._fps, self._device, self._progress = fps, device, progress
        self._read: dict[tuple, Material] = {}

    @staticmethod
    def is_batched(name: str) -> bool:
        """Return whether a setting is a scale's, whose values are searched as a batch."""
        return name.partition(".")[0] in SWEEPS

    @classmethod
    def check_axis(cls, name: str, preset: str | None) -> None:
        """Refuse to vary a setting that the model does not have."""
        if not preset and cls.is_batched(name):
            raise InputError(f'{name} belongs to the preset. Add preset = "pers".')

    def rate(
        self, values: dict[str, Any], axes: Mapping[str, list[Any]], share: Share, split: bool
    ) -> tuple[pd.DataFrame, Validation]:
        """Return the figures of a share of the combinations of batched `axes`.

        The preset's scales are searched apart, so a row has the settings of one.
        """
        scales = {name: values.get(name, {}) | own for name, own in nested(axes).items()}
        settings = HitSettings.checked(values | scales)
        tape, _, budget = self._material(settings)
        if "fine" in scales and not settings.scales and tape.images.shape[1] == 0:
            raise InputError(
                "The fine scale needs video, and the recordings are tracks alone. Remove [fine]."
            )
        if not settings.preset:
            summary = self.fit(values).summary
            figures = summary.expected_f1, summary.expected_recall, summary.false_events
            table = pd.DataFrame([figures], columns=["f1", "recall", "false_events"])
            return share(table), tape.validation

        tables, folds = [], range(1 if split else tape.fold_count)
        for name, every in candidates(tape, settings, budget.ahead).items():
            if len(rows := share(every)):
                rated = [SWEEPS[name](tape, rows, fold, self._progress)[RATES] for fold in folds]
                rates = dict(zip(RATES, np.mean(rated, 0).T, strict=True))
                tables.append(
                    rows.astype("Int64").add_prefix(f"{name}.").assign(scale=name, **rates)
                )
        return pd.concat(tables) if tables else pd.DataFrame(), tape.validation

    def fit(self, values: dict[str, Any]) -> HitDetector:
        """Return a detector that has learnt from all of the recordings."""
        detector = HitDetector(self._fps, **values).to(self._device)
        return detector.learn(self._material(detector.settings), self._progress)

    def _material(self, settings: HitSettings) -> Material:
        key = tuple(getattr(settings, name) for name in self.reading)
        if key not in self._read:
            self._read.clear()  # A match's windows are too large to keep several.
            self._read[key] = read_material(
                self._recordings,
                self._labels,
                settings,
                fps=self._fps,
                subjects=self._subjects,
                device=self._device,
                progress=self._progress,
            )
        return self._read[key]
