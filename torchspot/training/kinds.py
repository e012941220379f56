"""Which labels are gestures, states and instants, and which of them share a layer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.events import Event, Kind
from torchspot.frontends.base import FrontEnd
from torchspot.layers import instant_labels, label_layers, stray_overlap
from torchspot.ops.statistics import usable_variance
from torchspot.pipeline.layer import Layer
from torchspot.training.examples import Examples, Group
from torchspot.training.measuring import described
from torchspot.training.segments import Segment
from torchspot.training.unchecked import unchecked_around

COINCIDENT_S = 0.1
"""Instants that often lie within twice this of each other need a score each."""

MOST_COURSE = 0.008
"""A state's early, middle and late parts differ by at most this share of what marks it out."""

LENIENT_COURSE, VARIED, LONG_S = 0.05, 0.5, 10.0
"""Or by this share, if its log-lengths have this spread or it lasts so long, as few gestures do."""

BRIEF_S, UNEVEN = 1.0, 1.5
"""What is this brief is a gesture, unless its longest example is so many times its shortest."""

EDGE_S, CORE_S, CORE_COURSE = 1.0, 2.0, 0.001
"""Or by this share in a core that stands out more without its edges, which labels often miss."""

REPEATED = 0.25
"""If a larger share of a label's examples follow another at once, the labels count repetitions."""

LEAST_STEPS = 8
"""A shorter example has no parts to compare."""

SAMPLE = 24
"""The examples of a label, and the stretches without it, that are compared."""

MEANINGS: dict[Kind, str] = {
    "gesture": "Gestures, with a course and a usual length",
    "state": "States, which look the same throughout and go on for any time",
    "instant": "Instants",
}


def grouped(
    events: Sequence[Sequence[Event]],
    names: Sequence[str],
    kinds: Mapping[str, Kind],
    layers: Mapping[str, str],
    fps: float,
) -> list[Group]:
    """Part the labels of the named recordings into layers, those of intervals first.

    `kinds` and `layers` are the user's. Events that overlap within a layer are refused.
    """
    labels = {event.label for own in events for event in own if not event.is_marker}
    for setting, given in {"kinds": kinds, "layers": layers}.items():
        if unknown := given.keys() - labels:
            raise InputError(
                f"The setting {setting} names {min(unknown)!r}, but the labels are "
                f"{', '.join(sorted(labels))}."
            )
    found = instant_labels(events) - kinds.keys()
    instants = found | {label for label, kind in kinds.items() if kind == "instant"}
    homes = label_layers(events, layers, instants)
    for name, own in zip(names, events, strict=True):
        if long := next((e for e in own if e.label in found and e.length > 1), None):
            raise InputError(
                f"{name}: {described(long)} lasts {long.length} frames, but that label's other "
                "events are instants. Give it one frame, or give the label's kind in `kinds`."
            )
        if pair := stray_overlap(own, homes, instants):
            first, second = (own[position] for position in pair)
            raise InputError(
                f"{name}: {first.label!r} and {second.label!r} overlap at frame "
                f"{second.start_frame}. Mend their bounds, or put labels that may overlap in "
                "different layers, by a column `layer` or the setting `layers`."
            )
    reach = max(2, round(COINCIDENT_S * fps))
    widened = [
        [
            Event(e.label, e.start_frame - reach, e.start_frame + reach, actor=e.actor)
            for e in own
            if e.label in instants
        ]
        for own in events
    ]
    apart = label_layers(widened if len(instants) > 1 else [], instants=())
    groups = defaultdict(list)
    for label in sorted(labels):
        groups[label in instants, homes[label] or "", apart.get(label) or ""].append(label)
    return [Group(name or None, own, brief) for (brief, name, _), own in sorted(groups.items())]


@torch.no_grad()
def is_state(label: str, segments: Sequence[Segment], frontend: FrontEnd, fps: float) -> bool:
    """Return whether a label's examples have no course: they look the same early and late."""
    own = [(one, span) for one in segments for span in one.spans if span.label == label]
    lengths = np.array([span.length for _, span in own])
    usual = np.median(lengths)
    pairs = (pair for segment in segments for pair in pairwise(segment.spans))
    repeats = sum(a.label == b.label == label and b.start - a.stop < 2 for a, b in pairs)
    is_brief = usual < BRIEF_S * fps and lengths.max() < UNEVEN * lengths.min()
    if repeats > REPEATED * len(own) or is_brief or usual < LEAST_STEPS:
        return False
    others = _without(label, segments, half := int(usual) // 2)
    # Examples that are checked with nothing around them have only unchecked time to differ from.
    others = others or _without(label, [*segments, *unchecked_around(segments, label)], half)
    if not others:
        return False
    own = [(one, span) for one, span in own if span.length >= LEAST_STEPS]
    examples = [one.part(*span[1:]) for one, span in own[:: 1 + len(own) // SAMPLE]]
    whole, core = (
        _marks(parts, others, frontend) for parts in (examples, [_core(x, fps) for x in examples])
    )
    is_unusual = np.log(lengths).std() > VARIED or usual > LONG_S * fps
    has_loose_edges = core.course < CORE_COURSE and core.steady > whole.steady
    return has_loose_edges or whole.course < (LENIENT_COURSE if is_unusual else MOST_COURSE)


class _Marks(NamedTuple):
    """How much tells a label from all else: what holds throughout, and what changes as it goes."""

    steady: float
    changing: float

    @property
    def course(self) -> float:
        return self.changing / max(self.changing + self.steady, 1e-12)


def _marks(examples: Sequence[Segment], others: Sequence[Segment], frontend: FrontEnd) -> _Marks:
    inside, outside = (
        [frontend.features(m[1:], m[:-1]) for m in (one.measurements for one in side)]
        for side in (examples, others)
    )
    halves = (rows[n * len(rows) // 4 :][: len(rows) // 2] for rows in inside for n in range(3))
    parts = torch.stack([*map(_outline, halves)]).unflatten(0, (-1, 3))
    scale = usable_variance(torch.cat([*inside, *outside])).sqrt().clamp_min(frontend.resolution)
    scale = scale.square().mean().sqrt() if frontend.shared_units else scale
    parts = (parts - torch.stack([*map(_outline, outside)]).mean(0)) / scale
    level = parts.mean(1, keepdim=True)
    changes = parts - level
    # What differs from one example to the next is chance, of which a mean keeps a part.
    chance = changes.var(0).mean(0).sum() / len(parts) if len(parts) > 1 else 0
    change = (changes.mean(0).square().mean(0).sum() - chance).clamp_min(0)
    return _Marks(float(level.mean(0).square().sum()), float(change))


def _core(example: Segment, fps: float) -> Segment:
    spare = len(example) - max(CORE_S * fps, LEAST_STEPS)
    edge = int(np.clip(spare / 2, 0, EDGE_S * fps))
    return example.part(edge, len(example) - edge)


def _outline(rows: Tensor) -> Tensor:
    """Return the mean and the spread, `(2, features)`. The taper keeps a cycle's phase out."""
    taper = torch.hann_window(len(rows) + 2, False).to(rows)[1:-1]
    taper = taper / taper.sum()
    mean = taper @ rows
    return torch.stack([mean, taper @ (rows - mean).abs()])


def _without(label: str, segments: Sequence[Segment], length: int) -> list[Segment]:
    """Return stretches of up to `length` steps, spread over all that does not have the label."""
    owns = (replace(one, spans=tuple(s for s in one.spans if s.label == label)) for one in segments)
    pauses = [(one, range(a, b - 3, length), b) for one in owns for a, b in one.pauses()]
    ends = np.cumsum([len(starts) for _, starts, _ in pauses])
    stretches = []
    for number in range(0, ends[-1], 1 + ends[-1] // SAMPLE):
        one, starts, stop = pauses[pause := ends.searchsorted(number, "right")]
        start = starts[number - ends[pause]]
        stretches.append(one.part(start, min(start + length, stop)))
    return stretches


def sentences(layers: Sequence[Examples | Layer]) -> list[str]:
    """Say which kind each label is, and which layers there are."""
    by_kind, by_name = defaultdict(list), defaultdict[str | None, list[str]](list)
    for examples in layers:
        by_name[examples.name] += examples.kinds
        for label, kind in examples.kinds.items():
            by_kind[kind].append(label)
    lines = [f"{MEANINGS[kind]}: {', '.join(by_kind[kind])}." for kind in MEANINGS if by_kind[kind]]
    if named := [f"{name} ({', '.join(labels)})" for name, labels in by_name.items() if name]:
        lines.append(f"Layers, whose events may overlap each other's: {'; '.join(named)}.")
    return lines
