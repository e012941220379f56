"""Training as Morguet and Lang did it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.evaluation.grids import Share
from torchspot.evaluation.search import grid
from torchspot.evaluation.tally import figures
from torchspot.events import Kind
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.choice import suitable_kinds
from torchspot.gestures.decoder import PaperDecoder
from torchspot.gestures.peak_search import Emitted, FeatureStream, score_ranges, search_peaks
from torchspot.gestures.settings import PaperSettings
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.training import MOST_STATES, train_bank
from torchspot.lazy import pd
from torchspot.networks.training import seeded
from torchspot.ops.peaks import smooth
from torchspot.ops.statistics import usable_variance
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import LONGEST, PeakRules
from torchspot.pipeline.pooling import Pooling
from torchspot.pipeline.scorers import BankScorer
from torchspot.pipeline.settings import in_frames
from torchspot.progress import Progress, silent
from torchspot.recording import GLANCE_SIDE
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.rating import TOO_FEW
from torchspot.training.segments import Segment, Span
from torchspot.training.trainer import Trainer

DURATIONS = ("constant_length", *PeakRules.model_fields)
SEARCHED: dict[str, Sequence[float]] = {
    "entry_spread": (0, 2, 4, 8, 12, 16, 24, 32, 48, 64),
    "relative_threshold": (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5),
}
"""What is tried where nothing is given."""

PAPER_FEATURES = {"hu_order": 2, "hand_side": 192}

BACKGROUND_FLOOR = 0.002
"""A share of each feature's variance, small enough for a hand that keeps still."""


def join_with_fillers(
    clips: Sequence[Tensor], labels: Sequence[str], filler: int
) -> tuple[Tensor, list[Span]]:
    """Link clips `(time, features)` by `filler` linearly interpolated feature vectors each.

    >>> stream, spans = join_with_fillers([torch.zeros(2, 1), torch.ones(1, 1)], "ab", 1)
    >>> stream.flatten().tolist(), spans[1].start
    ([0.0, 0.0, 0.5, 1.0, 1.0], 3)
    """
    ramp = torch.arange(1, filler + 1).to(clips[0])[:, None] / (filler + 1)
    parts, spans, start = [], [], 0
    for clip, label, following in zip(clips, labels, [*clips[1:], clips[-1][-1:]], strict=True):
        parts += [clip, clip[-1].lerp(following[0], ramp)]
        spans.append(Span(label, start, start + len(clip)))
        start += len(clip) + filler
    return torch.cat(parts), spans


def feature_streams(
    examples: Examples, segments: Sequence[Segment], fillers: Sequence[Any]
) -> Iterator[FeatureStream]:
    """Yield the segments themselves, and for cut clips one stream for each length of filler."""
    is_cut = examples.is_cut
    for segment in segments:
        if not (is_cut and segment.spans):
            visible = examples.frontend.visible(segment.measurements)
            yield FeatureStream(examples.features(segment), visible, segment.spans)
    clips, labels, _ = examples.clips(segments if is_cut else [])
    random = np.random.default_rng(examples.settings.seed)
    for filler in fillers if clips else ():
        order = random.permutation(len(clips))
        shuffled = [clips[n] for n in order], [labels[n] for n in order]
        features, spans = join_with_fillers(*shuffled, _frames("fillers", filler, examples.fps))
        yield FeatureStream(features, torch.ones_like(features[:, 0], dtype=torch.bool), spans)


def paper_settings(examples: Examples, axes: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """Combine the `axes` with the examples's other `PaperSettings`, with durations in frames."""
    settings = examples.settings
    given = settings.paper.model_dump(exclude={"fillers", "background"}, exclude_none=True)
    columns = {**{name: [value] for name, value in given.items()}, **axes}
    if "entry_weight" in columns and "entry_spread" in columns:
        raise InputError("Give either paper.entry_weight or paper.entry_spread, not both.")
    if "entry_weight" not in columns:
        has_entry = "N2" in columns["normalisation"]
        columns.setdefault("entry_spread", SEARCHED["entry_spread"] if has_entry else [0])
    columns.setdefault("relative_threshold", SEARCHED["relative_threshold"])
    for name in DURATIONS:
        columns[name] = [_frames(name, value, examples.fps) for value in columns[name]]
    names = (name for name in PaperSettings.model_fields if name in columns)
    table = pd.DataFrame(grid(**{name: sorted(set(columns[name])) for name in names}))
    if settings.max_delay:
        waits = table.smoothing_after + table.peak_after
        # If none keeps to the delay, the model says how much it needs.
        table = table[waits <= max(settings.max_delay * examples.fps + 1e-6, waits.min())]
    return table


@torch.no_grad()
def fit_preset_bank(examples: Examples, segments: Sequence[Segment]) -> HMMBank:
    """Train a bank on the cut examples in some segments."""
    settings = examples.settings
    if settings.emissions == "neural" or settings.stride not in (None, 1):
        raise InputError("The preset morguet-lang has neither neural emissions nor a stride.")
    if (settings.entry_weight, settings.bonus, settings.threshold) != (None, None, None):
        raise InputError(
            "entry_weight, bonus and threshold belong to the default model. The preset has "
            "paper.entry_weight and paper.relative_threshold."
        )
    clips, labels, names = examples.clips(segments)
    shortest = (int(lengths.min()) for lengths in examples.lengths.values())
    states = [settings.states or min(MOST_STATES, 2 * frames - 1) for frames in shortest]
    with seeded(settings.seed):
        shape = examples.labels, states, clips[0].shape[1]
        emissions = settings.emissions or "semicontinuous"
        bank = HMMBank(*shape, emissions, prototypes=settings.prototypes).to(examples.device)
    share = settings.variance_floor
    floor = None if share is None else share * usable_variance(torch.cat(clips))
    train_bank(bank, clips, labels, variance_floor=floor, names=names, seed=settings.seed)
    return bank


class Preset:
    """A bank, and streams of the segments that trained it, which set its thresholds."""

    @torch.no_grad()
    def __init__(
        self, examples: Examples, segments: Sequence[Segment], bank: HMMBank | None = None
    ) -> None:
        self.examples, paper = examples, examples.settings.paper
        self.bank = bank = copy.deepcopy(bank) if bank else fit_preset_bank(examples, segments)
        clips, streams = (
            examples.clips(segments)[0],
            list(feature_streams(examples, segments, paper.fillers)),
        )
        if paper.background:
            frames = torch.cat([stream.features for stream in streams])
            floor = BACKGROUND_FLOOR * usable_variance(torch.cat(clips))
            with seeded(examples.settings.seed):
                bank.background = GaussianMixture(paper.background, bank.features).to(frames)
            bank.background.fit(
                frames, floor, torch.Generator().manual_seed(examples.settings.seed)
            )
        best = torch.cat([bank.log_likelihoods(clip[None])[0].amax((1, 2)) for clip in clips])
        self.level, self.spread = float(best.mean()), float(best.std(correction=0))
        self.training = Emitted(bank, streams)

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
    """Trains on the cut examples, and chooses what is not given on streams of the same."""

    can_split = True

    def frontends(self) -> list[FrontEnd]:
        if self.detector.has_own_modules:
            return super().frontends()
        recordings, given = self.labelled.recordings, dict(self.settings)
        kind = self.settings.features or suitable_kinds(recordings, given)[0]
        if kind == "motion" and not self.settings.features:
            chunk = next(recordings[0].chunks(GLANCE_SIDE), None)
            kind = "hand" if chunk is not None and chunk.frames.shape[3:] == (3,) else kind
        given |= {name: value for name, value in PAPER_FEATURES.items() if given[name] is None}
        return [self.labelled.frontend(kind, given)]

    def kind(self, label: str, segments: Sequence[Segment], frontend: FrontEnd) -> Kind:
        return "gesture"

    def pooling(self) -> Pooling:
        return Pooling()  # The paper's features are neither pooled nor scaled.

    def trial(self, examples: Examples, quick: Trial | None = None) -> Trial:
        if other := next(
            (label for label, kind in examples.kinds.items() if kind != "gesture"), None
        ):
            raise InputError(f"The preset morguet-lang finds gestures, and {other!r} is none.")
        settings, preset = paper_settings(examples, {}), Preset(examples, examples.segments)
        found = figures(preset.search(settings, preset.training, self.progress), hours=1)
        # New examples score lower than these, so of equal thresholds the laxest is best.
        merits = np.nan_to_num(abs(found["delay"])), -settings.relative_threshold, -found["f1"]
        return preset.trial(settings.iloc[np.lexsort(merits)[:1]])

    def remarks(self) -> list[str]:
        plain = (
            "The paper's scores are plain likelihoods, which often peak in pauses. "
            "paper.background = 64 mends most of that, and the default model does better still."
        )
        return [] if self.settings.paper.background else [plain]

    @classmethod
    def is_batched(cls, name: str) -> bool:
        return name.startswith("paper.") and name not in ("paper.fillers", "paper.background")

    def rate(
        self, axes: Mapping[str, list[Any]], share: Share, split: bool
    ) -> tuple[pd.DataFrame, Examples]:
        examples, *others = self.layers(self.frontends()[0])
        if others:
            raise InputError(
                "The preset's sweep rates one layer of gestures. Leave the others out."
            )
        own = {name.removeprefix("paper."): axis for name, axis in axes.items()}
        rows, alike = (
            paper_settings(examples, own),
            self.settings.model_dump_json(exclude={"paper"}),
        )
        banks = self.labelled.banks.setdefault(alike, {})
        table = sweep_preset(examples, share(rows), split, banks, self.progress)
        fixed = [
            n for n in rows if n not in own and getattr(self.settings.paper, str(n)) is not None
        ]
        return table.drop(columns=fixed).rename(columns={n: f"paper.{n}" for n in rows}), examples


def sweep_preset(
    examples: Examples,
    settings: pd.DataFrame,
    split: bool = False,
    banks: dict[int, HMMBank] | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Rate rows of `paper_settings` on every fold, or with `split` on the first.

    `banks` keeps each fold's bank for later calls that train it alike.
    """
    folds, banks = examples.folds, {} if banks is None else banks
    if folds.rare:
        raise InputError(TOO_FEW)
    counts, frames = np.zeros((len(settings), 4), int), 0
    for fold, held_out in enumerate(folds.segments[: 1 if split else None]):
        if fold not in banks:
            banks[fold] = fit_preset_bank(examples, folds.without(fold))
        preset = Preset(examples, folds.without(fold), banks[fold])
        tested = Emitted(
            preset.bank, feature_streams(examples, held_out, examples.settings.paper.fillers)
        )
        counts += preset.search(settings, tested, progress)
        frames += int(tested.lengths.sum())
    return paper_figures(examples, settings, counts, frames)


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


def _frames(name: str, duration: int | str, fps: float) -> int:
    if (frames := in_frames(duration, fps)) > LONGEST:
        raise InputError(f"The setting paper.{name} is {duration}. Keep to {LONGEST} frames.")
    return frames
