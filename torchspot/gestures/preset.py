"""Training as Morguet and Lang did it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.peaks import LONGEST, PeakRules
from torchspot.detection.settings import in_frames
from torchspot.detection.summary import TrainingSummary
from torchspot.errors import InputError
from torchspot.evaluation.search import grid
from torchspot.evaluation.tally import figures
from torchspot.events import Event
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.model import Model
from torchspot.gestures.peak_search import Emitted, Passage, score_ranges, search_peaks
from torchspot.gestures.published import PeakDecoder
from torchspot.gestures.settings import PaperSettings
from torchspot.gestures.takes import Take
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.training import MOST_STATES, train_bank
from torchspot.lazy import pd
from torchspot.networks.training import seeded
from torchspot.ops.peaks import smooth
from torchspot.ops.statistics import usable_variance
from torchspot.progress import Progress, silent

DURATIONS = ("constant_length", *PeakRules.model_fields)
SEARCHED: dict[str, Sequence[float]] = {
    "entry_spread": (0, 2, 4, 8, 12, 16, 24, 32, 48, 64),
    "relative_threshold": (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5),
}
"""What is tried where nothing is given."""

BACKGROUND_FLOOR = 0.002
"""A share of each feature's variance, small enough for a hand that keeps still."""


def join_with_fillers(
    clips: Sequence[Tensor], labels: Sequence[str], filler: int
) -> tuple[Tensor, list[Event]]:
    """Link clips `(time, features)` by `filler` linearly interpolated feature vectors each.

    >>> stream, events = join_with_fillers([torch.zeros(2, 1), torch.ones(1, 1)], "ab", 1)
    >>> stream.flatten().tolist(), events[1].start_frame
    ([0.0, 0.0, 0.5, 1.0, 1.0], 3)
    """
    ramp = torch.arange(1, filler + 1).to(clips[0])[:, None] / (filler + 1)
    parts, events, start = [], [], 0
    for clip, label, following in zip(clips, labels, [*clips[1:], clips[-1][-1:]], strict=True):
        parts += [clip, clip[-1].lerp(following[0], ramp)]
        events.append(Event(label, start, start + len(clip) - 1))
        start += len(clip) + filler
    return torch.cat(parts), events


def passages(corpus: Corpus, takes: Sequence[Take], fillers: Sequence[Any]) -> Iterator[Passage]:
    """Yield the takes themselves, and for cut clips one stream for each length of filler."""
    is_cut = corpus.is_cut
    for take in takes:
        if not (is_cut and take.events):
            visible = corpus.frontend.visible(take.measurements)
            yield Passage(corpus.features(take), visible, take.events)
    clips, labels, _ = corpus.clips(takes if is_cut else [])
    random = np.random.default_rng(corpus.settings.seed)
    for filler in fillers if clips else ():
        order = random.permutation(len(clips))
        shuffled = [clips[n] for n in order], [labels[n] for n in order]
        features, events = join_with_fillers(*shuffled, _frames("fillers", filler, corpus.fps))
        yield Passage(features, torch.ones_like(features[:, 0], dtype=torch.bool), events)


def paper_settings(corpus: Corpus, axes: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """Combine the `axes` with the corpus's other `PaperSettings`, with durations in frames."""
    settings = corpus.settings
    given = settings.paper.model_dump(exclude={"fillers", "background"}, exclude_none=True)
    columns = {**{name: [value] for name, value in given.items()}, **axes}
    if "entry_weight" in columns and "entry_spread" in columns:
        raise InputError("Give either paper.entry_weight or paper.entry_spread, not both.")
    if "entry_weight" not in columns:
        has_entry = "N2" in columns["normalisation"]
        columns.setdefault("entry_spread", SEARCHED["entry_spread"] if has_entry else [0])
    columns.setdefault("relative_threshold", SEARCHED["relative_threshold"])
    for name in DURATIONS:
        columns[name] = [_frames(name, value, corpus.fps) for value in columns[name]]
    names = (name for name in PaperSettings.model_fields if name in columns)
    table = pd.DataFrame(grid(**{name: sorted(set(columns[name])) for name in names}))
    if settings.max_delay:
        waits = table.smoothing_after + table.peak_after
        # If none keeps to the delay, the model says how much it needs.
        table = table[waits <= max(settings.max_delay * corpus.fps + 1e-6, waits.min())]
    return table


@torch.no_grad()
def fit_preset_bank(corpus: Corpus, takes: Sequence[Take]) -> HMMBank:
    """Train a bank on the cut examples in some takes."""
    settings = corpus.settings
    if settings.emissions == "neural" or settings.stride not in (None, 1):
        raise InputError("The preset morguet-lang has neither neural emissions nor a stride.")
    if (settings.entry_weight, settings.bonus, settings.threshold) != (None, None, None):
        raise InputError(
            "entry_weight, bonus and threshold belong to the default model. The preset has "
            "paper.entry_weight and paper.relative_threshold."
        )
    clips, labels, names = corpus.clips(takes)
    shortest = (int(lengths.min()) for lengths in corpus.lengths.values())
    states = [settings.states or min(MOST_STATES, 2 * frames - 1) for frames in shortest]
    with seeded(settings.seed):
        shape = corpus.labels, states, clips[0].shape[1]
        emissions = settings.emissions or "semicontinuous"
        bank = HMMBank(*shape, emissions, prototypes=settings.prototypes).to(corpus.device)
    share = settings.variance_floor
    floor = None if share is None else share * usable_variance(torch.cat(clips))
    train_bank(bank, clips, labels, variance_floor=floor, names=names, seed=settings.seed)
    return bank


class Preset:
    """A bank, and streams of the takes that trained it, which set its thresholds."""

    @torch.no_grad()
    def __init__(self, corpus: Corpus, takes: Sequence[Take], bank: HMMBank | None = None) -> None:
        self.corpus, paper = corpus, corpus.settings.paper
        self.bank = bank = copy.deepcopy(bank) if bank else fit_preset_bank(corpus, takes)
        clips, streams = corpus.clips(takes)[0], list(passages(corpus, takes, paper.fillers))
        if paper.background:
            frames = torch.cat([stream.features for stream in streams])
            floor = BACKGROUND_FLOOR * usable_variance(torch.cat(clips))
            with seeded(corpus.settings.seed):
                bank.background = GaussianMixture(paper.background, bank.features).to(frames)
            bank.background.fit(frames, floor, torch.Generator().manual_seed(corpus.settings.seed))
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
        tolerance = self.corpus.usual_length / 2
        return search_peaks(self.weighted(settings), self.training, tested, tolerance, progress)

    @torch.no_grad()
    def model(self, setting: pd.DataFrame) -> Model:
        """Return the model with the settings of a table's only row."""
        corpus, (row,) = self.corpus, self.weighted(setting).to_dict("records")
        rules = PeakRules(**{name: row[name] for name in PeakRules.model_fields})
        paths = torch.tensor(
            [[row["entry_weight"]], [row["constant_length"]]], device=corpus.device
        )
        reach = rules.smoothing_before, rules.smoothing_after
        scores = self.training.scores(row["normalisation"] == "N2", paths[0], paths[1], max(reach))
        decoder = PeakDecoder(
            normalisation=row["normalisation"],
            entry_weight=row["entry_weight"],
            constant_length=row["constant_length"],
            rules=rules,
            ranges=score_ranges(smooth(scores, *reach))[0].tolist(),
            memory=corpus.memory,
        )
        summary = TrainingSummary(examples={label: len(x) for label, x in corpus.lengths.items()})
        max_delay = corpus.settings.max_delay or decoder.least_wait / corpus.fps
        parts = corpus.frontend, corpus.steps, self.bank, decoder
        return Model(*parts, corpus.fps, 1 - row["relative_threshold"], max_delay, summary)


def train_preset(corpus: Corpus, progress: Progress = silent) -> Model:
    """Train on the cut examples, and choose what is not given on continuous streams of the same."""
    settings, preset = paper_settings(corpus, {}), Preset(corpus, corpus.takes)
    found = figures(preset.search(settings, preset.training, progress), hours=1)
    # New examples score lower than these, so of equal thresholds the laxest is best.
    merits = np.nan_to_num(abs(found["delay"])), -settings.relative_threshold, -found["f1"]
    return preset.model(settings.iloc[np.lexsort(merits)[:1]])


def _frames(name: str, duration: int | str, fps: float) -> int:
    if (frames := in_frames(duration, fps)) > LONGEST:
        raise InputError(f"The setting paper.{name} is {duration}. Keep to {LONGEST} frames.")
    return frames
