"""What training tells the user about data and settings that are probably not as meant."""

from collections.abc import Iterator, Sequence
from itertools import compress

import torch

from torchspot.errors import InputError
from torchspot.events import spelling_notes
from torchspot.frontends.registry import frontend_settings
from torchspot.pipeline.settings import Settings
from torchspot.training.examples import Examples

OFTEN_UNSEEN = 0.2
POOR_F1 = 0.8
LEAST_POSE_CHANNELS = 24

BANK_SETTINGS = ("emissions", "states", "prototypes", "variance_floor", "entry_weight", "bonus")


def training_notes(
    layers: Sequence[Examples], channels: Sequence[str] | None, expected_f1: float | None
) -> list[str]:
    """Return a sentence for each doubt, given the examples that a model was trained on."""
    return [
        *example_notes(layers),
        *spelling_notes(label for examples in layers for label in examples.labels),
        *_clocks(layers[0], channels),
        *_possible_pose(layers[0], expected_f1),
        *_idle_settings(layers[0], has_bank=not all(one.are_instants for one in layers)),
    ]


def example_notes(layers: Sequence[Examples]) -> list[str]:
    """Return the doubts that hold of further examples for a fitted model too."""
    intervals = [examples for examples in layers if not examples.are_instants]
    return [*_unseen(intervals), *_too_brief(intervals)]


def _unseen(layers: Sequence[Examples]) -> Iterator[str]:
    seen = [
        examples.frontend.visible(segment.part(span.start, span.stop).measurements)
        for examples in layers
        for segment in examples.segments
        for span in segment.spans
    ]
    if not seen:
        return
    unseen = 1 - float(torch.cat(seen).float().mean())
    subject = {"hand": "The hand", "motion": "Movement"}.get(layers[0].frontend.kind, "The subject")
    if unseen == 1:
        raise InputError(f"{subject} was not found in any labelled frame. Try other --features.")
    if unseen > OFTEN_UNSEEN:
        yield (
            f"{subject} was not found in {unseen:.0%} of the labelled frames. Try other --features."
        )


def _too_brief(layers: Sequence[Examples]) -> Iterator[str]:
    segments = (segment for examples in layers for segment in examples.segments)
    if brief := [(one, span) for one in segments for span in one.spans if span.length == 1]:
        segment, span = brief[0]
        yield (
            f"{segment.describe(span)} lasts one frame ({len(brief)} in all do), which shows no "
            "movement. Give it a start and an end, or give instants a label of their own."
        )


def _clocks(examples: Examples, channels: Sequence[str] | None) -> Iterator[str]:
    """A time or a counter that is taken for a feature fails in any longer recording."""
    if examples.frontend.kind != "signal" or examples.is_cut:
        return
    changes = torch.cat([segment.measurements.diff(dim=0) for segment in examples.segments])
    rises = (changes >= 0).all(0) & ((changes > 0).float().mean(0) > 0.5)
    names = channels if channels and len(channels) == len(rises) else range(1, len(rises) + 1)
    for name in compress(names, rises.tolist()):
        yield (
            f"Channel {name!r} only rises, like a time or a counter, but was used as a feature. "
            "Name it with --time-column, or leave it out."
        )


def _possible_pose(examples: Examples, expected_f1: float | None) -> Iterator[str]:
    """Rows of coordinates look like any signal, but serve far better as a pose."""
    width = examples.segments[0].source.values.shape[2]
    guessed = examples.frontend.kind == "signal" and examples.settings.features is None
    could_be = width >= LEAST_POSE_CHANNELS and (width % 2 == 0 or width % 3 == 0)
    if guessed and could_be and expected_f1 is not None and expected_f1 < POOR_F1:
        yield f"If the {width} channels are the coordinates of points, try --features pose."


def _idle_settings(examples: Examples, has_bank: bool) -> Iterator[str]:
    frontend, settings = examples.frontend, examples.settings
    for name in settings.model_dump(exclude_defaults=True):
        if name in BANK_SETTINGS and not has_bank:
            yield f"The setting {name} had no effect, since all labels are instants."
        elif isinstance(getattr(settings, name), Settings) and not settings.preset:
            yield f"The settings in [{name}] had no effect. They need --preset."
        elif name in frontend_settings() and name not in frontend.settings:
            yield f"The setting {name} had no effect, since the features are {frontend.kind}."
