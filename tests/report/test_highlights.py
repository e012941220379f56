import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.report.highlights import Cut, choose_cuts

EDGES = np.arange(1001) / 10


def hits(frames, confidence=None):
    return [Event("hit", frame, frame, confidence) for frame in frames]


def test_rallies_are_whole_and_the_longest_that_fit_come_first():
    events = hits([*range(200, 291, 30), *range(400, 521, 30), 600, 630, 660, 690, 800, 820])
    events.append(Event("_labelled", 0, 999))
    assert choose_cuts(events, EDGES) == [Cut(390, 530, 5), Cut(790, 830, 2)]
    with pytest.raises(InputError, match="larger --share"):
        choose_cuts(events, EDGES, 0.001)


def test_a_rally_that_is_longer_than_the_share_keeps_its_end():
    assert choose_cuts(hits([*range(0, 301, 30), 800, 820]), EDGES) == [Cut(111, 310, 7)]


def test_gestures_that_follow_each_other_closely_are_kept_whole_and_by_confidence():
    events = [Event("wave", 25 * n + 5, 25 * n + 22, n % 4 / 4) for n in range(40)]
    assert choose_cuts(events, EDGES) == [Cut(25 * n + 4, 25 * n + 23, 1) for n in range(3, 40, 4)]


def test_a_state_that_is_too_long_gets_the_time_that_gestures_leave():
    events = [Event("lie", 0, 599, 0.9), Event("wave", 800, 847, 0.5)]
    assert choose_cuts(events, EDGES) == [Cut(451, 600, 0), Cut(799, 848, 1)]


def test_moments_shrink_to_hold_every_event():
    cuts = choose_cuts(hits(range(10, 1000, 25)), EDGES, 0.2, "moments")
    assert [(cut.end_frame - cut.start_frame, cut.events) for cut in cuts] == [(4, 1)] * 40


def test_the_most_confident_moments_come_first():
    events = hits([100], 0.2) + hits([500], 0.9) + hits([900], 0.5)
    cuts = choose_cuts(events, EDGES, 0.05, "moments", margin_s=1)
    assert cuts == [Cut(490, 510, 1), Cut(890, 910, 1)]


def test_no_events():
    with pytest.raises(InputError, match="no events"):
        choose_cuts([], EDGES)


@given(
    st.lists(st.integers(0, 999), min_size=1),
    st.floats(0.05, 1),
    st.sampled_from(["rallies", "moments"]),
)
def test_never_more_than_the_share_at_an_uneven_rate(frames, share, mode):
    edges = np.append(0, np.random.default_rng(0).choice([0.02, 0.1, 0.5], 1000).cumsum())
    cuts = choose_cuts(hits(frames), edges, share, mode)
    assert (
        sum(edges[last + 1] - edges[first] for first, last, _ in cuts) <= share * edges[-1] + 1e-6
    )
    assert all(cut.events for cut in cuts)
