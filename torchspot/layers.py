"""Which labels are instants, and which may overlap because they lie in different layers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from math import sqrt
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.events import Event

Layers = dict[str, str | None]
"""Each label's layer. Instants, and the labels of an only layer, have None."""

INSTANT_SHARE = 0.8
"""A label is of instants if this share of its events are one frame long."""

BOUNDARY_FRAMES, BOUNDARY_SHARE = 3, 0.2
"""Sharing no more than these frames, or this much of the shorter event, is a loose boundary."""

HABIT = 3
"""From this many of a label's events on, an overlap counts whole, however little they share."""

MISTYPED = 5
"""An event this many times as long as all others of its label may have a mistyped bound."""


class _Overlap(NamedTuple):
    """An event (recording, position), and how much of the shorter one it shares with another."""

    event: tuple[int, int]
    share: float
    other_label: str


def instant_labels(recordings: Iterable[Iterable[Event]]) -> set[str]:
    """Return the labels whose events are all, or nearly all, one frame long.

    >>> instant_labels([[Event("step", 4, 4), Event("walk", 0, 9)]])
    {'step'}
    """
    return {
        label
        for label, lengths in _lengths(recordings).items()
        if lengths.count(1) >= INSTANT_SHARE * len(lengths)
    }


def label_layers(
    recordings: Sequence[Sequence[Event]],
    given: Mapping[str, str] | None = None,
    instants: Collection[str] | None = None,
) -> Layers:
    """Return each label's layer, from each recording's events.

    `given` overrules the events' own `layer`. Labels with neither get as few further layers as
    keep apart those that often overlap, named "1", "2" and so on. `instants` are by default the
    `instant_labels`. An overlap may remain within a layer: `stray_overlap` finds it.

    >>> label_layers([[Event("walk", 0, 99), Event("wave", 20, 39), Event("step", 25, 25)]])
    {'step': None, 'walk': '1', 'wave': '2'}
    """
    lengths = _lengths(recordings)
    instants = instant_labels(recordings) if instants is None else instants
    layers = _named_layers(recordings, given or {})
    free = {label: lengths[label] for label in sorted(lengths.keys() - layers.keys() - {*instants})}
    taken = set(layers.values())
    names = (name for name in map(str, count(1)) if name not in taken)
    for group, name in zip(_fewest_groups(recordings, free), names, strict=False):
        layers |= dict.fromkeys(group, name)
    several = len(set(layers.values())) > 1
    return {label: layers.get(label) if several else None for label in sorted(lengths)}


def stray_overlap(
    events: Sequence[Event], layers: Layers, instants: Collection[str]
) -> tuple[int, int] | None:
    """Return the positions of a recording's first two events that must not overlap, but do.

    They have one actor, and are intervals in one layer or instants of one label.

    >>> events = [Event("sit", 0, 50), Event("stand", 50, 99)]
    >>> stray_overlap(events, label_layers([events]), ())
    (0, 1)
    """
    for first, second in _overlapping(events):
        one, other = events[first].label, events[second].label
        intervals = one not in instants and other not in instants
        if one == other or (intervals and layers[one] == layers[other]):
            return first, second
    return None


def _lengths(recordings: Iterable[Iterable[Event]]) -> dict[str, list[int]]:
    lengths = defaultdict(list)
    for events in recordings:
        for event in events:
            if not event.is_marker:
                lengths[event.label].append(event.length)
    return {label: sorted(own) for label, own in lengths.items()}


def _named_layers(
    recordings: Sequence[Sequence[Event]], given: Mapping[str, str]
) -> dict[str, str]:
    layers: dict[str, str] = {}
    for event in (event for events in recordings for event in events if not event.is_marker):
        name = given.get(event.label, event.layer)
        if name is not None and layers.setdefault(event.label, name) != name:
            raise InputError(
                f"The label {event.label!r} is in the layers {layers[event.label]!r} and "
                f"{name!r}. Give each label one layer."
            )
    return layers


def _overlapping(events: Sequence[Event]) -> Iterator[tuple[int, int]]:
    """Yield the positions of each two events of one actor that share a frame, in order of time."""
    under_way: dict[str | None, list[int]] = defaultdict(list)
    for position, event in sorted(enumerate(events), key=lambda item: item[1].start_frame):
        if not event.is_marker:
            earlier = under_way[event.actor]
            earlier[:] = [one for one in earlier if events[one].end_frame >= event.start_frame]
            yield from ((one, position) for one in earlier)
            earlier.append(position)


def _fewest_groups(
    recordings: Sequence[Sequence[Event]], lengths: dict[str, list[int]]
) -> list[list[str]]:
    """Part the labels of `lengths` so that none often overlaps the others of its group."""
    overlaps = _meant_overlaps(recordings, lengths)

    def is_often(label: str, group: Collection[str]) -> bool:
        # Sorted, each event's largest share comes last.
        shares = {event: share for event, share, other in overlaps[label] if other in group}
        evidence = len(shares) if len(shares) >= HABIT else sum(shares.values())
        # One of two examples is often, as are two of eight, and ten of 200.
        return evidence >= sqrt(len(lengths[label]) / 2)

    busy = sorted(
        (label for label in lengths if is_often(label, lengths)), key=lambda x: -sum(lengths[x])
    )
    weights = {label: Counter(one.other_label for one in overlaps[label]) for label in lengths}
    for size in count(1):
        groups = _spread(busy, weights, size)
        if not any(is_often(label, group) for group in groups for label in group):
            break
    return sorted(sorted(group) for group in groups if group)


def _meant_overlaps(
    recordings: Sequence[Sequence[Event]], lengths: dict[str, list[int]]
) -> dict[str, list[_Overlap]]:
    """Return each label's overlaps with the others, without those that look like slips."""

    def is_sound(event: Event) -> bool:
        own = lengths.get(event.label, [])
        return bool(own) and (len(own) < HABIT or event.length <= MISTYPED * own[-2])

    overlaps: dict[str, list[_Overlap]] = {label: [] for label in lengths}
    for number, events in enumerate(recordings):
        for first, second in _overlapping(events):
            one, other = events[first], events[second]
            shared = min(one.end_frame, other.end_frame) - other.start_frame + 1
            share = shared / min(one.length, other.length)
            loose = share < 1 and (shared <= BOUNDARY_FRAMES or share <= BOUNDARY_SHARE)
            if one.label != other.label and not loose and is_sound(one) and is_sound(other):
                overlaps[one.label].append(_Overlap((number, first), share, other.label))
                overlaps[other.label].append(_Overlap((number, second), share, one.label))
    return {label: sorted(own) for label, own in overlaps.items()}


def _spread(busy: list[str], weights: dict[str, Counter[str]], size: int) -> list[set[str]]:
    """Put each busy label in the one of `size` groups that it overlaps least, and the rest first.

    The label whose second choice is worst goes next, much as in Brélaz's colouring of a graph.
    """
    groups: list[set[str]] = [set() for _ in range(size)]
    costs = {label: [0] * size for label in busy}

    def place(label: str, group: int) -> None:
        groups[group].add(label)
        for other in weights[label].keys() & costs.keys():
            costs[other][group] += weights[label][other]

    for label in weights.keys() - costs.keys():
        place(label, 0)
    while costs:
        label = max(costs, key=lambda x: sorted(costs[x])[1:])
        own = costs.pop(label)
        place(label, own.index(min(own)))
    return groups
