import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchspot.errors import InputError
from torchspot.evaluation.matching import Comparison, match
from torchspot.events import IGNORE, LABELLED, Event

EVENTS = st.lists(
    st.builds(
        lambda label, start, extra, *rest: Event(label, start, start + extra, *rest),
        st.sampled_from("ab"),
        st.integers(0, 12),
        st.integers(0, 8),
        st.sampled_from([0.0, 0.5, 1.0]),
        st.sampled_from([None, "left", "right"]),
    ),
    max_size=12,
)


def brute_force(truth, found, iou, tolerance):
    pairs = []
    for i, true in enumerate(truth):
        for j, event in enumerate(found):
            a, b = (set(range(e.start_frame, e.end_frame + 1)) for e in (true, event))
            cost, limit = -len(a & b) / len(a | b), -iou
            if tolerance is not None:
                cost, limit = abs(sum(a) / len(a) - sum(b) / len(b)), tolerance
            if cost <= limit and true.label == event.label and true.actor in (None, event.actor):
                pairs.append((-event.confidence, cost, i, j))
    matches = [None] * len(found)
    for *_, i, j in sorted(pairs):
        if matches[j] is None and i not in matches:
            matches[j] = i
    return matches


@settings(max_examples=100)
@given(EVENTS, EVENTS, st.sampled_from([0.1, 0.5, 1.0]), st.sampled_from([None, None, 0, 3]))
def test_agrees_with_brute_force(truth, found, iou, tolerance):
    expected = brute_force(truth, found, iou, tolerance)
    assert match(truth, found, iou=iou, tolerance=tolerance) == expected


def test_many_events_under_one_long_one():
    events = [Event("a", 10 * i, 10 * i + 5) for i in range(100_000)]
    events.append(Event("a", 0, 10**6))
    assert match(events, events) == list(range(len(events)))


def test_tolerance_uses_each_frames_own_time():
    truth = [Event("a", 1, 1, start_s=0.1, end_s=0.1)]
    found = [Event("a", 2, 2, start_s=0.4, end_s=0.4)]
    assert Comparison(truth, found, fps=30).match(tolerance_s=0.2) == [None]
    assert Comparison(truth, found).match(tolerance_s=0.3) == [0]
    with pytest.raises(InputError, match="--fps"):
        Comparison([Event("a", 1, 1)], found).match(tolerance_s=0.2)


def test_events_mostly_outside_the_counted_frames_count_on_neither_side():
    half_in, mostly_out, ignored = Event("a", 5, 14), Event("a", 4, 13), Event("a", 30, 39)
    events = [half_in, mostly_out, ignored]
    part = Comparison([Event(LABELLED, 10, 59), Event(IGNORE, 30, 39), *events], events).counted()
    assert part == Comparison([half_in], [half_in], 40) == part.counted()


def test_markers_apply_to_the_actor_they_name():
    left, right = (Event("a", 0, 9, actor=actor) for actor in ("left", "right"))
    ignored = Comparison([Event(IGNORE, 0, 19, actor="left")], [left, right], 100).counted()
    labelled = Comparison([Event(LABELLED, 0, 19, actor="left")], [left, right], 100).counted()
    assert (ignored.found, ignored.frames) == ([right], 100)
    assert (labelled.found, labelled.frames) == ([left], 20)
