"""Morguet and Lang's models, and the continuous streams that their examples are joined into."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.gestures.peak_search import FeatureStream
from torchspot.gestures.settings import paper_frames
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.emissions import PROTOTYPES
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.relative import RelativeEmissions
from torchspot.hmm.training import MOST_STATES, train_bank
from torchspot.networks.training import seeded
from torchspot.ops.statistics import usable_variance
from torchspot.training.examples import Examples
from torchspot.training.segments import Segment, Span

BACKGROUND_FLOOR = 0.002
"""A share of each feature's variance, small enough for a hand that keeps still."""

PAUSES_A_FRAME = 2
"""The codebook learns from at most this many frames of pauses for each frame of a gesture."""


def join_with_fillers(
    clips: Sequence[Tensor], labels: Sequence[str], filler: int
) -> tuple[Tensor, list[Span]]:
    """Link clips `(time, features)` by `filler` linearly interpolated feature vectors each.

    The last filler leads back to the first clip.

    >>> stream, spans = join_with_fillers([torch.zeros(2, 1), torch.ones(1, 1)], "ab", 1)
    >>> stream.flatten().tolist(), spans[1].start
    ([0.0, 0.0, 0.5, 1.0, 0.5], 3)
    """
    ramp = torch.arange(1, filler + 1).to(clips[0])[:, None] / (filler + 1)
    parts, spans, start = [], [], 0
    for clip, label, following in zip(clips, labels, [*clips[1:], clips[0]], strict=True):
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
        frames = paper_frames("fillers", filler, examples.fps)
        features, spans = join_with_fillers(*shuffled, frames)
        yield FeatureStream(features, torch.ones_like(features[:, 0], dtype=torch.bool), spans)


@torch.no_grad()
def fit_preset_bank(examples: Examples, segments: Sequence[Segment]) -> HMMBank:
    """Train a bank on the cut examples in some segments, and its codebook on their streams."""
    settings, paper = examples.settings, examples.settings.paper
    clips, labels, names = examples.clips(segments)
    gestures, generator = torch.cat(clips), torch.Generator().manual_seed(settings.seed)
    shortest = (int(lengths.min()) for lengths in examples.lengths.values())
    states = [settings.states or min(MOST_STATES, 2 * frames - 1) for frames in shortest]
    relative = paper.scores == "relative" and not paper.background
    prototypes = settings.prototypes or PROTOTYPES
    with seeded(settings.seed):
        shape = examples.labels, states, gestures.shape[1], settings.emissions or "semicontinuous"
        bank = HMMBank(*shape, prototypes=prototypes, relative=relative)
    bank.to(examples.device)
    streams = list(feature_streams(examples, segments, paper.fillers))
    for segment in segments:
        if not examples.features(segment).isfinite().all():
            raise InputError(
                f"The features of {segment.source.name} hold NaN or infinite values. Fill them in."
            )
    share, variance = settings.variance_floor, usable_variance(gestures)
    if isinstance(bank.emissions, RelativeEmissions):
        pauses = torch.cat([_pauses(stream) for stream in streams])
        order = torch.randperm(len(pauses), generator=generator)[: PAUSES_A_FRAME * len(gestures)]
        bank.emissions.fit_codebook(gestures, pauses[order.to(pauses.device)], share, generator)
    floor = None if share is None else share * variance
    train_bank(bank, clips, labels, variance_floor=floor, names=names, seed=settings.seed)

    lacks_codebook = relative and settings.emissions == "gaussian"
    if components := prototypes if lacks_codebook else paper.background:
        frames = torch.cat([stream.features for stream in streams])
        with seeded(settings.seed):
            bank.background = GaussianMixture(components, bank.features).to(frames)
        bank.background.fit(frames, BACKGROUND_FLOOR * variance, generator)
    return bank


def _pauses(stream: FeatureStream) -> Tensor:
    outside = stream.visible.clone()
    for span in stream.spans:
        outside[span.start : span.stop] = False
    return stream.features[outside]
