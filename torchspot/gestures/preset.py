"""Training as Morguet and Lang did it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.detection.peaks import PeakPicker, PeakRules
from torchspot.detection.settings import in_frames
from torchspot.detection.summary import TrainingSummary
from torchspot.errors import InputError
from torchspot.evaluation.matching import match
from torchspot.evaluation.search import grid
from torchspot.events import Event
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.model import Model
from torchspot.gestures.published import PeakDecoder
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.training import MOST_STATES, train_bank
from torchspot.networks.training import seeded
from torchspot.ops.peaks import smooth

ENTRY_SPREADS = (0, 2, 4, 8, 12, 16, 24, 32, 48, 64)
"""Entry weights to try, in standard deviations of a frame's score above its mean."""

RELATIVE_THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)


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


@torch.no_grad()
def train_preset(corpus: Corpus) -> Model:
    """Train on the cut examples, and set the thresholds on continuous streams of the same."""
    settings, paper = corpus.settings, corpus.settings.paper
    if settings.emissions == "neural" or settings.stride not in (None, 1):
        raise InputError("The preset morguet-lang has neither neural emissions nor a stride.")
    clips, labels, names = corpus.clips(corpus.takes)
    states = [
        settings.states or min(MOST_STATES, 2 * int(x.min()) - 1) for x in corpus.lengths.values()
    ]
    with seeded(settings.seed):
        shape = corpus.labels, states, clips[0].shape[1]
        emissions = settings.emissions or "semicontinuous"
        bank = HMMBank(*shape, emissions, prototypes=settings.prototypes).to(corpus.device)
    train_bank(bank, clips, labels, names=names, seed=settings.seed)

    rules = {name: in_frames(getattr(paper, name), corpus.fps) for name in PeakRules.model_fields}
    decoder = PeakDecoder(
        normalisation=paper.normalisation,
        entry_weight=0,
        constant_length=in_frames(paper.constant_length, corpus.fps),
        rules=PeakRules(**rules),
        ranges=[],
        memory=corpus.memory,
    )
    weights = [paper.entry_weight or 0.0]
    if paper.entry_weight is None and paper.normalisation == "N2":
        best = torch.cat([bank.log_likelihoods(clip[None])[0].amax((1, 2)) for clip in clips])
        weights = [float(best.mean() + n * best.std(correction=0)) for n in ENTRY_SPREADS]
    decoder, threshold = _search(corpus, bank, decoder, weights)
    summary = TrainingSummary(examples={label: len(x) for label, x in corpus.lengths.items()})
    max_delay = settings.max_delay or decoder.least_wait / corpus.fps
    return Model(
        corpus.frontend, corpus.steps, bank, decoder, corpus.fps, threshold, max_delay, summary
    )


def training_streams(corpus: Corpus) -> list[tuple[Tensor, Sequence[Event]]]:
    """Return the recordings themselves, and for cut clips one stream for each length of filler."""
    whole = [take for take in corpus.takes if not (corpus.is_cut and take.events)]
    streams: list[tuple[Tensor, Sequence[Event]]] = [(corpus.features(t), t.events) for t in whole]
    if corpus.is_cut:
        clips, labels, _ = corpus.clips(corpus.takes)
        random = np.random.default_rng(corpus.settings.seed)
        for filler in corpus.settings.paper.fillers:
            order = random.permutation(len(clips))
            shuffled = [clips[n] for n in order], [labels[n] for n in order]
            streams.append(join_with_fillers(*shuffled, in_frames(filler, corpus.fps)))
    return streams


def _search(
    corpus: Corpus, bank: HMMBank, decoder: PeakDecoder, weights: list[float]
) -> tuple[PeakDecoder, float]:
    """Choose the entry weight and S_rel with the best F1 by the paper's rule for a match."""
    rules, relative = decoder.rules, corpus.settings.paper.relative_threshold
    apart = sum(rules.model_dump().values()) + 1
    parts, truth, offset = [], [], 0
    for features, events in training_streams(corpus):
        visible = torch.ones(1, 1, dtype=torch.bool, device=corpus.device)
        state = None
        for chunk in features.split(4096):
            emissions = bank.log_likelihoods(chunk[None])
            output = decoder.advance(bank, emissions, visible, state, features.new_tensor(weights))
            parts.append(output.scores)
            state = output.state
        parts[-1] = pad(parts[-1], (0, 0, 0, apart), value=-math.inf)
        truth += [Event(e.label, e.end_frame + offset, e.end_frame + offset) for e in events]
        offset += len(features) + apart

    trials = []
    shares = grid(relative=RELATIVE_THRESHOLDS if relative is None else [relative])["relative"]
    for weight, scores in zip(weights, torch.cat(parts, 1), strict=True):
        smoothed = smooth(scores[None], rules.smoothing_before, rules.smoothing_after)[0]
        high = smoothed.amax(0).nan_to_num(neginf=0.0)
        low = smoothed.nan_to_num(neginf=math.inf).amin(0).minimum(high)
        ranges = torch.stack([low, high], 1).tolist()
        for share in shares.tolist():
            picker = PeakPicker(rules, high - share * (high - low), 1)
            _, frames, models, _ = picker.push(scores[None], last=True)
            found = [
                Event(bank.labels[m], f, f) for m, f in zip(models, frames.tolist(), strict=True)
            ]
            matches = match(truth, found, tolerance=corpus.usual_length / 2)
            pairs = zip(found, matches, strict=True)
            delays = [e.end_frame - truth[m].end_frame for e, m in pairs if m is not None]
            f1 = 2 * len(delays) / (len(truth) + len(found))
            # New examples score lower than these, so of equal thresholds the laxest is best.
            merit = f1, share, -abs(sum(delays)) / max(len(delays), 1)
            trials.append((merit, {"entry_weight": weight, "ranges": ranges}, 1 - share))
    _, chosen, threshold = max(trials, key=lambda trial: trial[0])
    return PeakDecoder(**decoder.model_dump() | chosen), threshold
