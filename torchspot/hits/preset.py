"""The method of Perš et al.: search each scale's parameters, then fuse the scales."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.evaluation.grids import Share, central_best_row, nested, steadied
from torchspot.events import Kind
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.hits.scales import SCALES, FineScale
from torchspot.hits.scorer import RacketScorer
from torchspot.hits.settings import SWITCHES, HitSettings
from torchspot.hits.sweep import RATES, settings_table, sweep_coarse, sweep_fine
from torchspot.hits.tape import HitTape
from torchspot.hits.trainer import GAP_S, REACH_S, RacketTrainer
from torchspot.lazy import pd
from torchspot.ops.projections import LDA, Fusion
from torchspot.pipeline.detector import Detector
from torchspot.progress import Progress, silent
from torchspot.tracking.windows import WINDOW
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.instants import Timing, instants_trial, peak_reach_s
from torchspot.training.labelled import Labelled
from torchspot.training.segments import Segment

SWEEPS = {"coarse": sweep_coarse, "fine": sweep_fine}

MANY_SAMPLES = 2000
"""A quarter of fewer cannot choose among hundreds of settings, so all folds take turns."""

LONGEST_APART_S = 0.8
"""A linear score has echoes around a hit, so a peak must stand alone for as long as hits allow."""


class PaperScorer(RacketScorer):
    """Fuses `scales`, given as each one's parameters by its name. `rooted` is the fine scale's."""

    kind = "pers"

    def __init__(
        self,
        labels: Sequence[str],
        gap: int,
        fps: float,
        scales: dict[str, dict[str, int]],
        rooted: bool = False,
    ) -> None:
        super().__init__(labels, gap, fps)
        count = len(labels)
        parts = [SCALES[name](**chosen, labels=count) for name, chosen in scales.items()]
        for scale in (scale for scale in parts if isinstance(scale, FineScale)):
            scale.rooted = rooted
        self.rooted = rooted
        self.scales: Any = nn.ModuleList(parts)
        self.fusion, self.naming = Fusion(len(parts), 1), LDA(len(parts) * count, count)
        self.before = max(0, *(-scale.offsets[0] for scale in parts))
        self.after = max(0, *(scale.offsets[-1] for scale in parts))

    def config(self) -> dict[str, Any]:
        scales = {scale.name: scale.chosen for scale in self.scales}
        return super().config() | {"scales": scales, "rooted": self.rooted}

    def describe(self) -> dict[str, Any]:
        listed = {
            scale.name: ", ".join(f"{name} {value}" for name, value in scale.chosen.items())
            for scale in self.scales
        }
        return {"scales": [f"{name} ({values})" for name, values in listed.items()]}

    def encode(self, windows: Tensor) -> Tensor:
        fine = [scale for scale in self.scales if isinstance(scale, FineScale)]
        return fine[0].encode(windows.unflatten(-1, (WINDOW, WINDOW))) if fine else windows[..., :0]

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

    @torch.no_grad()
    def fit(self, tape: HitTape) -> list[PaperScorer]:
        """Learn the scales from all samples, and their fusion from held-out scores.

        Returns, for each fold, a scorer whose scales never saw it.
        """
        samples, others = tape.continuous, []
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
        balanced = slice(len(tape.samples.places))  # They come first.
        self.fusion.fit(hit[balanced], 2 * samples.is_hit[balanced, None] - 1)
        # Hits vary more than other moments, so zero is moved to where both err equally.
        self.fusion.bias -= self.fusion(hit[balanced]).quantile(0.5)
        self.naming.fit(label[samples.is_hit], samples.labels[samples.is_hit])
        for scale in self.scales:
            scale.fit(tape, samples)
        return others


class Pers(RacketTrainer):
    """Trains as the paper does. Its scales are searched apart, so a sweep's row is about one."""

    figure = "total_rate"
    can_split = True

    def __init__(self, detector: Detector, labelled: Labelled, progress: Progress = silent) -> None:
        super().__init__(detector, labelled, progress)
        for label, kind in self.settings.kinds.items():
            if kind != "instant":
                raise InputError(_no_instant(label))
        if self.settings.turns:
            raise InputError("The preset pers judges each player alone, and knows no turns.")

    def frontends(self) -> list[FrontEnd]:
        view = {"side": WINDOW, "silhouettes": True}
        return [self.labelled.frontend("players", dict(self.settings) | view)]

    def kind(self, label: str, segments: Sequence[Segment], frontend: FrontEnd) -> Kind:
        raise InputError(_no_instant(label))

    def timing(self, examples: Examples) -> Timing:
        # A short delay is better spent on the scales.
        apart_s = 0 if self.settings.max_delay else peak_reach_s(examples, LONGEST_APART_S)
        return Timing.of(examples, REACH_S, gap_s=GAP_S, apart_s=apart_s)

    def trial(self, examples: Examples, quick: Trial | None = None) -> Trial:
        tape, (gap, ahead, rules) = self.tape(examples), self.timing(examples)
        tables = search(tape, self.settings, ahead, self.progress)
        chosen = {name: best_parameters(table) for name, table in tables.items()}
        scorer = PaperScorer(tape.labels, gap, tape.fps, chosen, rooted=True).to(examples.device)
        return instants_trial(examples, scorer, scorer.fit(tape), rules, REACH_S)

    def adopt(self, trials: Sequence[Trial]) -> None:
        super().adopt(trials)
        assert isinstance(self.detector.frontend, PlayersFrontEnd)
        self.detector.frontend.places = None  # The scales read no places.

    @classmethod
    def is_batched(cls, name: str) -> bool:
        return name.partition(".")[0] in SWEEPS

    def rate(
        self, axes: Mapping[str, list[Any]], share: Share, split: bool
    ) -> tuple[pd.DataFrame, Examples]:
        values, examples = self.settings.model_dump(), self.hits()
        scales = {name: values[name] | own for name, own in nested(axes).items()}
        settings, tape = HitSettings.checked(values | scales), self.tape(examples)
        if "fine" in scales and not settings.scales and tape.images.shape[1] == 0:
            raise InputError(
                "The fine scale needs video, and the recordings are tracks alone. Remove [fine]."
            )
        tables = []
        for name, every in candidates(tape, settings, self.timing(examples).ahead).items():
            if len(rows := share(every)):
                rates = dict(rated(name, tape, rows, split, self.progress)[RATES])
                tables.append(
                    rows.astype("Int64").add_prefix(f"{name}.").assign(scale=name, **rates)
                )
        return pd.concat(tables) if tables else pd.DataFrame(), examples

    @classmethod
    def best(cls, table: pd.DataFrame, looped: list[str], swept: list[str]) -> pd.DataFrame:
        """Return each scale's best row, under the shared settings that give their best mean."""
        choices = [
            pd.concat(
                [central_best_row(rows, swept, cls.figure) for _, rows in alike.groupby("scale")]
            )
            for _, alike in table.groupby(looped or np.zeros(len(table)), sort=False, dropna=False)
        ]
        means = [rows[:1].assign(total_rate=rows.total_rate.mean()) for rows in choices]
        return choices[
            central_best_row(pd.concat(means, ignore_index=True), looped, cls.figure).index[0]
        ]

    @classmethod
    def rivals(cls, table: pd.DataFrame, row: pd.DataFrame) -> pd.DataFrame:
        return table[table.scale == row.scale.item()]


def search(
    tape: HitTape, settings: HitSettings, ahead: int | None = None, progress: Progress = silent
) -> dict[str, pd.DataFrame]:
    """Sweep each scale. With a `max_delay`, no setting looks over `ahead` steps past a hit."""
    tables, split = candidates(tape, settings, ahead), len(tape.samples.places) > MANY_SAMPLES
    return {name: rated(name, tape, rows, split, progress) for name, rows in tables.items()}


def rated(
    name: str, tape: HitTape, rows: pd.DataFrame, split: bool, progress: Progress
) -> pd.DataFrame:
    """Add a scale's mean rates over the folds, or with `split` those of the first."""
    folds = range(1 if split else tape.fold_count)
    rates = np.mean([SWEEPS[name](tape, rows, fold, progress)[RATES] for fold in folds], 0)
    return rows.assign(**dict(zip(RATES, rates.T, strict=True)))


def candidates(tape: HitTape, settings: HitSettings, ahead: int | None) -> dict[str, pd.DataFrame]:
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
    """Return the setting with the best total rate, in a mean with its neighbours."""
    names = [name for name in table.columns if name not in RATES]
    table = steadied(table, names, [name for name in names if name not in SWITCHES], "total_rate")
    return _parameters(central_best_row(table, names, "total_rate")[names])[0]


def _no_instant(label: str) -> str:
    return (
        f"The preset pers finds only instants, and {label!r} is none. Give each of its events a "
        "single frame, or use the default model."
    )


def _parameters(rows: pd.DataFrame) -> list[dict[str, int]]:
    return [dict(zip(rows.columns, row, strict=True)) for row in rows.to_numpy().tolist()]


def _parted(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Part `(..., scales, 1 + labels)` into the scores for a hit and those for its label."""
    labels = scores[..., 1:]
    return scores[..., 0], (labels - labels.mean(-1, keepdim=True)).flatten(-2)
