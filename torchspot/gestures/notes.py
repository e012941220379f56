"""What training tells the user about data and settings that are probably not as meant."""

from collections.abc import Iterator, Sequence
from itertools import compress

import torch

from torchspot.errors import InputError
from torchspot.events import spelling_notes
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.settings import FRONT_END_SETTINGS, GestureSettings

OFTEN_UNSEEN = 0.2
POOR_F1 = 0.8
LEAST_POSE_CHANNELS = 24


def training_notes(
    corpus: Corpus, channels: Sequence[str] | None, expected_f1: float | None
) -> list[str]:
    """Return a sentence for each doubt, given the corpus that the model was trained on."""
    return [
        *_unseen(corpus),
        *spelling_notes(corpus.labels),
        *_instants(corpus),
        *_clocks(corpus, channels),
        *_possible_pose(corpus, expected_f1),
        *_idle_settings(corpus),
        *_published_scores(corpus.settings),
    ]


def _published_scores(settings: GestureSettings) -> Iterator[str]:
    if settings.preset and not settings.paper.background:
        yield (
            "The paper's scores are plain likelihoods, which often peak in pauses. "
            "paper.background = 64 mends most of that, and the default model does better still."
        )


def _unseen(corpus: Corpus) -> Iterator[str]:
    seen = torch.cat(
        [
            corpus.frontend.visible(take.measurements[event.start_frame : event.end_frame + 1])
            for take in corpus.takes
            for event in take.events
        ]
    )
    unseen = 1 - float(seen.float().mean())
    subject = {"hand": "The hand", "motion": "Movement"}.get(corpus.frontend.kind, "The subject")
    if unseen == 1:
        raise InputError(f"{subject} was not found in any labelled frame. Try other --features.")
    if unseen > OFTEN_UNSEEN:
        yield (
            f"{subject} was not found in {unseen:.0%} of the labelled frames. Try other --features."
        )


def _instants(corpus: Corpus) -> Iterator[str]:
    brief = [(take, e) for take in corpus.takes for e in take.events if e.length == 1]
    if brief:
        take, event = brief[0]
        yield (
            f"{take.describe(event)} lasts one frame ({len(brief)} in all do), which shows no "
            "movement. Give such labels a start and an end. Instants alone train a hit detector."
        )


def _clocks(corpus: Corpus, channels: Sequence[str] | None) -> Iterator[str]:
    """A time or a counter that is taken for a feature fails in any longer recording."""
    if corpus.frontend.kind != "signal" or corpus.is_cut:
        return
    changes = torch.cat([take.measurements.diff(dim=0) for take in corpus.takes])
    rises = (changes >= 0).all(0) & ((changes > 0).float().mean(0) > 0.5)
    names = channels if channels and len(channels) == len(rises) else range(1, len(rises) + 1)
    for name in compress(names, rises.tolist()):
        yield (
            f"Channel {name!r} only rises, like a time or a counter, but was used as a feature. "
            "Name it with --time-column, or leave it out."
        )


def _possible_pose(corpus: Corpus, expected_f1: float | None) -> Iterator[str]:
    """Rows of coordinates look like any signal, but serve far better as a pose."""
    width = corpus.takes[0].measurements.shape[1]
    guessed = corpus.frontend.kind == "signal" and corpus.settings.features is None
    could_be = width >= LEAST_POSE_CHANNELS and (width % 2 == 0 or width % 3 == 0)
    if guessed and could_be and expected_f1 is not None and expected_f1 < POOR_F1:
        yield f"If the {width} channels are the coordinates of points, try --features pose."


def _idle_settings(corpus: Corpus) -> Iterator[str]:
    settings, usual, kind = corpus.settings, GestureSettings(), corpus.frontend.kind
    if settings.paper != usual.paper and not settings.preset:
        yield "The settings in [paper] had no effect. They need --preset morguet-lang."
    for name in FRONT_END_SETTINGS:
        if name not in corpus.frontend.settings and getattr(settings, name) != getattr(usual, name):
            yield f"The setting {name} had no effect, since the features are {kind}."
