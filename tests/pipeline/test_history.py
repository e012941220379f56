import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from torchspot.pipeline.history import History


@given(st.integers(0, 9), st.lists(st.integers(0, 12), max_size=30))
def test_the_latest_chunk_and_the_rows_before_it_are_kept(keep, sizes):
    history = History(keep)
    for size in sizes:
        count = history.count
        history.append(np.arange(count, count + size))
        places = np.arange(max(0, count - keep), count + size)
        assert history.at(places).tolist() == places.tolist()
        assert history.span(max(0, count - keep), count + size).tolist() == places.tolist()


def test_memory_is_taken_only_as_rows_arrive():
    history = History(10**15)
    history.append(np.arange(3))
    assert history.at(np.array([1, 99])).tolist() == [1, 2]
