"""Training as Morguet and Lang did it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from torchspot.errors import InputError
from torchspot.evaluation.grids import Share, central_best_row, steadied
from torchspot.evaluation.search import grid
from torchspot.evaluation.tally import figures
from torchspot.events import Kind
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.choice import suitable_kinds
from torchspot.gestures.decoder import PaperDecoder
from torchspot.gestures.paper_bank import feature_streams, fit_preset_bank
from torchspot.gestures.peak_search import Emitted, score_ranges, search_peaks
from torchspot.gestures.settings import PaperSettings, paper_frames
from torchspot.hmm.bank import HMMBank
from torchspot.lazy import pd
from torchspot.ops.peaks import smooth
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import LONGEST, PeakRules
from torchspot.pipeline.pooling import Pooling
from torchspot.pipeline.scorers import BankScorer
from torchspot.progress import Progress, silent
from torchspot.recording import GLANCE_SIDE
from torchspot.training.examples import Examples
from torchspot.training.held_out import HeldOut, Trial
from torchspot.training.labelled import Labelled
from torchspot.training.rating import TOO_FEW
from torchspot.training.segments import Segment
from torchspot.training.trainer import Trainer

DURATIONS = ("constant_length", *PeakRules.model_fields)
SEARCHED: dict[str, Sequence[float]] = {
    "entry_spread": (-2, 0, 2, 5, 10, 20, 40),
    "relative_threshold": [share / 100 for share in (*range(2, 31), *range(32, 61, 4))],
}
"""What is tried where nothing is given."""

BLURS = 4
"""A threshold is averaged with its neighbours so many times, to keep it from a cliff's edge."""

PAPER_FEATURES = {"hu_order": 2, "hand_side": 192}

SMOOTHING = 0.3
"""Scores are averaged over this share of the usual gesture."""

ANY_LENGTH = 4
"""A label whose lengths differ by no more than this factor can be taken for a gesture."""

TRAINED = {"scores", "fillers", "background"}
"""The paper's settings that change the models. The others only change their decisions."""


def paper_settings(examples: Examples, axes: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """Combine the `axes` with the examples's other `PaperSettings`, with durations in frames."""
    settings = examples.settings
    # Two gestures cannot end nearer to each other than the shortest lasts.
    shortest = min(LONGEST, *(int(np.median(lengths)) for lengths in examples.lengths.values()))
    given = dict.fromkeys(["peak_before", "least_distance"], shortest)
    given["smoothing_before"] = min(LONGEST, round(SMOOTHING * examples.usual_length))
    given |= settings.paper.model_dump(exclude=TRAINED, exclude_none=True)
    columns = {**{name: [value] for name, value in given.items()}, **axes}
    if "entry_weight" in columns and "entry_spread" in columns:
        raise InputError("Give either paper.entry_weight or paper.entry_spread, not both.")
    if "entry_weight" not in columns:
        has_entry = "N2" in columns["normalisation"]
        columns.setdefault("entry_spread", SEARCHED["entry_spread"] if has_entry else [0])
    columns.setdefault("relative_threshold", SEARCHED["relative_threshold"])
    for name in DURATIONS:
        columns[name] = [paper_frames(name, value, examples.fps) for value in columns[name]]
    names = (name for name in PaperSettings.model_fields if name in columns)
    table = pd.DataFrame(grid(**{name: sorted(set(columns[name])) for name in names}))
    if settings.max_delay:
        waits = table.smoothing_after + table.peak_after
        # If none keeps to the delay, the model says how much it needs.
        table = table[waits <= max(settings.max_delay * examples.fps + 1e-6, waits.min())]
    return table


class Preset:
    """A bank, and streams of the segments that trained it, which set its thresholds."""

    @torch.no_grad()
    def __init__(self, examples: Examples, segments: Sequence[Segment]) -> None:
        self.examples, self.bank = examples, (bank := fit_preset_bank(examples, segments))
        clips = examples.clips(segments)[0]
        best = torch.cat([bank.log_likelihoods(clip[None])[0].amax((1, 2)) for clip in clips])
        self.level, self.spread = float(best.mean()), float(best.std(correction=0))
        self.training = self.emitted(segments)

    def emitted(self, segments: Sequence[Segment]) -> Emitted:
        """Return the streams of some segments, with the bank's emissions."""
        fillers = self.examples.settings.paper.fillers
        return Emitted(self.bank, feature_streams(self.examples, segments, fillers))

    def weighted(self, settings: pd.DataFrame) -> pd.DataFrame:
        """Turn an `entry_spread`, in deviations of a frame's best score, into the entry weight."""
        if "entry_spread" not in settings:
            return settings
        return settings.assign(entry_weight=self.level + settings.entry_spread * self.spread)

    def search(
        self, settings: pd.DataFrame, tested: Emitted, progress: Progress = silent
    ) -> np.ndarray:
        """Count each setting's events. One is right if it ends within half a usual length."""
        tolerance = self.examples.usual_length / 2
        return search_peaks(self.weighted(settings), self.training, tested, tolerance, progress)

    @torch.no_grad()
    def trial(self, setting: pd.DataFrame) -> Trial:
        """Return the layer with the settings of a table's only row."""
        examples, (row,) = self.examples, self.weighted(setting).to_dict("records")
        rules = PeakRules(**{name: row[name] for name in PeakRules.model_fields})
        paths = torch.tensor(
            [[row["entry_weight"]], [row["constant_length"]]], device=examples.device
        )
        reach = rules.smoothing_before, rules.smoothing_after
        scores = self.training.scores(row["normalisation"] == "N2", paths[0], paths[1], max(reach))
        decoder = PaperDecoder(
            normalisation=row["normalisation"],
            entry_weight=row["entry_weight"],
            constant_length=row["constant_length"],
            rules=rules,
            ranges=score_ranges(smooth(scores, *reach))[0].tolist(),
            memory=examples.memory,
        )
        max_delay = examples.settings.max_delay or decoder.least_wait / examples.fps
        layer = Layer(examples.name, BankScorer(examples.pooling, self.bank), decoder)
        return Trial(examples, layer, 1 - row["relative_threshold"], max_delay)


class MorguetLang(Trainer):
    """Trains on the cut examples, and chooses what is not given on held-out streams."""

    can_split = True

    def __init__(self, detector: Detector, labelled: Labelled, progress: Progress = silent) -> None:
        super().__init__(detector, labelled, progress)
        settings = self.settings
        if settings.emissions == "neural" or settings.stride not in (None, 1):
            raise InputError("The preset morguet-lang has neither neural emissions nor a stride.")
        if (settings.entry_weight, settings.bonus, settings.threshold) != (None, None, None):
            raise InputError(
                "entry_weight, bonus and threshold belong to the default model. The preset has "
                "paper.entry_weight and paper.relative_threshold."
            )
        if settings.paper.scores == "plain" and settings.paper.background:
            raise InputError("Plain scores have no background. Remove one of the two settings.")
        for label, kind in settings.kinds.items():
            if kind != "gesture":
                raise InputError(_no_gesture(label, kind))

    def frontends(self) -> list[FrontEnd]:
        if self.detector.has_own_modules:
            return super().frontends()
        recordings, given = self.labelled.recordings, dict(self.settings)
        kind = self.settings.features or suitable_kinds(recordings, given)[0]
        if kind == "subject" and not self.settings.features:
            chunk = next(recordings[0].chunks(GLANCE_SIDE), None)
            kind = "hand" if chunk is not None and chunk.frames.shape[3:] == (3,) else "motion"
        given |= {name: value for name, value in PAPER_FEATURES.items() if given[name] is None}
        return [self.labelled.frontend(kind, given)]

    def kind(self, label: str, segments: Sequence[Segment], frontend: FrontEnd) -> Kind:
        """A movement that repeats itself is a gesture here, unless it goes on for any time."""
        lengths = [span.length for one in segments for span in one.spans if span.label == label]
        is_even = max(lengths) <= ANY_LENGTH * min(lengths)
        return "gesture" if is_even else super().kind(label, segments, frontend)

    def pooling(self) -> Pooling:
        return Pooling()  # The paper's features are neither pooled nor scaled.

    def layers(self, frontend: FrontEnd) -> list[Examples]:
        layers = super().layers(frontend)
        for label, kind in (pair for examples in layers for pair in examples.kinds.items()):
            if kind != "gesture":
                remedy = f' If it is a gesture, set kinds = {{ "{label}" = "gesture" }}.'
                raise InputError(_no_gesture(label, kind) + remedy * (kind == "state"))
        return layers

    def trial(self, examples: Examples, quick: Trial | None = None) -> Trial:
        settings = paper_settings(examples, {})
        if not examples.can_hold_out:
            preset = Preset(examples, examples.segments)
            found = figures(preset.search(settings, preset.training, self.progress), hours=1)
            # New examples score lower than these, so of equal thresholds the laxest is best.
            merits = np.nan_to_num(abs(found["delay"])), -settings.relative_threshold, -found["f1"]
            return preset.trial(settings.iloc[np.lexsort(merits)[:1]])
        table, banks = sweep_preset(examples, settings, progress=self.progress)
        trial = Preset(examples, examples.segments).trial(best_setting(table, [*settings]))
        scorers = [BankScorer(examples.pooling, bank) for bank in banks]
        return replace(trial, held_out=HeldOut.of_folds(examples, scorers))

    @classmethod
    def is_batched(cls, name: str) -> bool:
        return name.startswith("paper.") and name.removeprefix("paper.") not in TRAINED

    def rate(
        self, axes: Mapping[str, list[Any]], share: Share, split: bool
    ) -> tuple[pd.DataFrame, Examples]:
        examples, *others = self.layers(self.frontends()[0])
        if others:
            raise InputError(
                "The preset's sweep rates one layer of gestures. Leave the others out."
            )
        if examples.folds.rare:
            raise InputError(TOO_FEW)
        own = {name.removeprefix("paper."): axis for name, axis in axes.items()}
        rows = paper_settings(examples, own)
        table, _ = sweep_preset(examples, share(rows), split, self.progress)
        searched = [name for name in SEARCHED if getattr(self.settings.paper, name) is None]
        fixed = [name for name in rows if name not in (*own, *searched)]
        return table.drop(columns=fixed).rename(columns={n: f"paper.{n}" for n in rows}), examples


def sweep_preset(
    examples: Examples, settings: pd.DataFrame, split: bool = False, progress: Progress = silent
) -> tuple[pd.DataFrame, list[HMMBank]]:
    """Rate rows of `paper_settings` on every fold, or with `split` on the first.

    Also returns, for each of those folds, the bank that never saw it.
    """
    counts, frames, banks = np.zeros((len(settings), 4), int), 0, []
    for fold, held_out in enumerate(examples.folds.segments[: 1 if split else None]):
        preset = Preset(examples, examples.folds.without(fold))
        counts += preset.search(settings, tested := preset.emitted(held_out), progress)
        frames += int(tested.lengths.sum())
        banks.append(preset.bank)
    return paper_figures(examples, settings, counts, frames), banks


def best_setting(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the `names` of the row whose F1 is best, in a mean with the thresholds around it."""
    table = steadied(table, names, ["relative_threshold"] * BLURS, "f1")
    return central_best_row(table, names, "f1")[names]


def paper_figures(
    examples: Examples, settings: pd.DataFrame, counts: np.ndarray, frames: int
) -> pd.DataFrame:
    """Add the usual figures to the settings, and the paper's f and total delay."""
    table = settings.assign(**figures(counts, frames / examples.fps / 3600))
    return table.assign(
        false_per_keyword_hour=table.false_per_hour / len(examples.labels),
        total_delay=table.delay + np.maximum(table.smoothing_after, table.peak_after),
        causal_delay=table.delay + table.smoothing_after + table.peak_after,
    )


def _no_gesture(label: str, kind: Kind) -> str:
    return (
        f"The preset morguet-lang finds only gestures, and {label!r} is "
        f"{'a state' if kind == 'state' else 'an instant'}. Leave it out, or use the default model."
    )
