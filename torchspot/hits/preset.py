"""The method of Perš et al.: search each scale's parameters, then fuse the scales."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.hits.scales import SCALES, FineScale
from torchspot.hits.scorer import Scorer
from torchspot.hits.settings import HitSettings
from torchspot.hits.sweep import RATES, settings_table, sweep_coarse, sweep_fine
from torchspot.hits.tape import Tape
from torchspot.lazy import pd
from torchspot.ops.projections import LDA, Fusion
from torchspot.progress import Progress, silent

SWEEPS = {"coarse": sweep_coarse, "fine": sweep_fine}


class PaperScorer(Scorer):
    """Fuses `scales`, given as each one's parameters by its name."""

    def __init__(self, labels: int, scales: dict[str, dict[str, int]]) -> None:
        super().__init__()
        parts = [SCALES[name](**chosen, labels=labels) for name, chosen in scales.items()]
        self.scales: Any = nn.ModuleList(parts)
        self.fusion, self.naming = Fusion(len(parts), 1), LDA(len(parts) * labels, labels)
        self.before = max(0, *(-scale.offsets[0] for scale in parts))
        self.after = max(0, *(scale.offsets[-1] for scale in parts))

    def config(self) -> dict[str, Any]:
        return {"scales": {scale.name: scale.chosen for scale in self.scales}}

    def describe(self) -> list[str]:
        return [
            f"{scale.name} ({', '.join(f'{name} {value}' for name, value in scale.chosen.items())})"
            for scale in self.scales
        ]

    def encode(self, images: Tensor) -> Tensor:
        fine = [scale for scale in self.scales if isinstance(scale, FineScale)]
        return fine[0].encode(images) if fine else images.flatten(-2)[..., :0].float()

    def forward(self, paths: Tensor, codes: Tensor) -> Tensor:
        scores = []
        for scale in self.scales:
            first, last = scale.offsets[0], scale.offsets[-1]
            read = slice(self.before + first, paths.shape[1] - self.after + last)
            scores.append(scale(paths[:, read], codes[:, read].nan_to_num()))
        hit, label = _parted(torch.stack(scores, -2))
        # Least squares aim at 1 and -1, so twice that is about a log of odds. Tracking errors
        # give scores far beyond, which the inverse sine tames.
        return torch.cat([(2 * self.fusion(hit)).asinh(), self.naming(label)], -1)

    def fit(self, tape: Tape) -> list[PaperScorer]:
        """Learn the scales from all samples, and their fusion from held-out scores.

        Returns, for each fold, a scorer whose scales never saw it.
        """
        samples, others = tape.samples, []
        scores = self.fusion.weight.new_empty(
            len(samples.places), len(self.scales), 1 + len(tape.labels)
        )
        for fold in range(tape.fold_count):
            held_out = samples.folds == fold
            others.append(other := copy.deepcopy(self))
            other.fusion, other.naming = self.fusion, self.naming
            for number, scale in enumerate(other.scales):
                scale.fit(tape, samples.where(~held_out))
                scores[held_out, number] = scale.score(tape, samples.places[held_out])
        hit, label = _parted(scores)
        self.fusion.fit(hit, 2 * samples.is_hit[:, None] - 1)
        self.naming.fit(label[samples.is_hit], samples.labels[samples.is_hit])
        for scale in self.scales:
            scale.fit(tape, samples)
        return others


def search(
    tape: Tape, settings: HitSettings, ahead: int | None = None, progress: Progress = silent
) -> dict[str, pd.DataFrame]:
    """Sweep each scale. With a `max_delay`, no setting looks over `ahead` ticks past a hit."""
    tables = candidates(tape, settings, ahead)
    return {name: SWEEPS[name](tape, rows, progress=progress) for name, rows in tables.items()}


def candidates(tape: Tape, settings: HitSettings, ahead: int | None) -> dict[str, pd.DataFrame]:
    """Return the settings that `search` tries for each scale."""
    tables = {}
    for name in dict.fromkeys(settings.scales or list(SCALES)[: 1 + (tape.images.shape[1] > 0)]):
        rows = settings_table(getattr(settings, name), tape.fps)
        if ahead is not None and settings.max_delay:
            with torch.device("meta"):
                ends = [SCALES[name](**row).offsets[-1] for row in _parameters(rows)]
            rows = rows[[end <= ahead for end in ends]]
        if rows.empty:
            raise InputError(
                f"No setting of the {name} scale keeps to a max_delay of {settings.max_delay:g} s. "
                "Allow more, or search shorter windows and earlier delays."
            )
        tables[name] = rows
    return tables


def best_parameters(table: pd.DataFrame) -> dict[str, int]:
    """Return the setting with the best total rate. Of equals, the first is the simplest."""
    return _parameters(table.drop(columns=RATES))[int(table.total_rate.argmax())]


def _parameters(rows: pd.DataFrame) -> list[dict[str, int]]:
    return [dict(zip(rows.columns, row, strict=True)) for row in rows.to_numpy().tolist()]


def _parted(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Part `(..., scales, 1 + labels)` into the scores for a hit and those for its label."""
    labels = scores[..., 1:]
    return scores[..., 0], (labels - labels.mean(-1, keepdim=True)).flatten(-2)
