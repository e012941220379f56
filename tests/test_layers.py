import random
from itertools import combinations

import pytest

from torchspot.events import IGNORE, Event
from torchspot.layers import instant_labels, label_layers, stray_overlap


def in_turn(labels, repeats, length=40, pause=10, start=0):
    """Events that follow each other, each label `repeats` times."""
    starts = range(start, 10**9, length + pause)
    return [Event(x, at, at + length - 1) for x, at in zip(labels * repeats, starts, strict=False)]


def random_layer(rng, labels, frames, lengths, pause):
    events, at = [], rng.randrange(pause + 1)
    while at < frames:
        events.append(Event(rng.choice(labels), at, at + rng.randrange(*lengths)))
        at = events[-1].end_frame + 1 + rng.randrange(pause + 1)
    return events


def groups(*recordings, **given):
    layers = label_layers(recordings, given)
    return sorted("".join(x for x in layers if layers[x] == name) for name in {*layers.values()})


def stray(events, **given):
    pair = stray_overlap(events, label_layers([events], given), instant_labels([events]))
    return pair and [events[position] for position in pair]


def test_labels_that_never_overlap_share_the_layer_with_no_name():
    events = [*in_turn("ab", 3), Event(IGNORE, 0, 999), Event("b", 0, 39, actor="other")]
    assert (label_layers([events]), stray(events)) == ({"a": None, "b": None}, None)
    assert label_layers([]) == label_layers([[]]) == {}


def test_nearly_all_events_of_instants_are_one_frame():
    taps = [*in_turn("t", 9, 1), Event("t", 500, 501)]
    assert instant_labels([taps, [*in_turn("a", 3), Event("a", 900, 900)]]) == {"t"}


def test_instants_need_no_layer_but_cannot_be_given_twice():
    events = in_turn("a", 5) + in_turn("s", 9, 1) + in_turn("t", 9, 1)
    assert (set(label_layers([events]).values()), stray(events)) == ({None}, None)
    assert stray([*events, Event("t", 0, 0)]) == [Event("t", 0, 0)] * 2


@pytest.mark.parametrize("repeats", [1, 2])
def test_one_example_well_inside_another_makes_a_layer(repeats):
    events = [*in_turn("ab", repeats, 100), Event("c", 20, 39), Event("c", 900, 919)]
    assert (groups(events), stray(events)) == (["ab", "c"], None)


@pytest.mark.parametrize("repeats", [1, 2, 30])
@pytest.mark.parametrize("shared", [1, 3, 8])
def test_loose_boundaries_make_no_layer_however_many(repeats, shared):
    events = in_turn("ab", repeats, pause=-shared)
    assert (groups(events), stray(events)) == (["ab"], events[:2])


def test_labels_that_always_overlap_in_part_get_layers():
    assert groups(in_turn("a", 6, pause=60) + in_turn("b", 6, pause=60, start=28)) == ["a", "b"]


@pytest.mark.parametrize("slip", [Event("b", 5, 35), Event("c", 45, 400)])
def test_a_rare_slip_or_a_mistyped_end_is_stray(slip):
    events = [*in_turn("ab", 6), *in_turn("c", 6, start=1000), slip]
    assert groups(events) == ["abc"]
    assert slip in stray(events)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "layers", [["abc", "xy"], ["abcdefghijkl", "mnopqrstuvwx"], ["ab", "mn", "xy"]]
)
def test_independent_layers_are_found_and_a_slip_within_one_is_named(seed, layers):
    rng, shapes = random.Random(seed), [((100, 300), 0), ((20, 40), 60), ((50, 90), 90)]
    parts = [random_layer(rng, x, 20_000, *shape) for x, shape in zip(layers, shapes, strict=False)]
    events = [event for part in parts for event in part]
    assert (groups(events), stray(events)) == (layers, None)
    assert label_layers([events]) == label_layers([rng.sample(events, len(events))])

    hit = parts[1][9]
    other = next(label for label in layers[1] if label != hit.label)
    slip = Event(other, hit.start_frame, hit.end_frame)
    assert (groups([*events, slip]), stray([*events, slip])) == (layers, [hit, slip])


def test_labels_that_all_overlap_each_other_get_a_layer_each():
    pairs = [[Event(one, 0, 50), Event(other, 10, 40)] for one, other in combinations("abcd", 2)]
    assert groups(*pairs, *pairs) == ["a", "b", "c", "d"]


def test_the_setting_overrules_the_events_which_overrule_the_data():
    events = [Event("a", 0, 99, layer="1"), Event("b", 20, 39, layer="1"), Event("c", 200, 299)]
    assert label_layers([events]) == {"a": "1", "b": "1", "c": "2"}
    assert stray(events) == events[:2]
    assert label_layers([events], {"b": "x", "c": "1", "z": "y"}) == {"a": "1", "b": "x", "c": "1"}
    assert label_layers([events], {"c": "1"}) == dict.fromkeys("abc")
