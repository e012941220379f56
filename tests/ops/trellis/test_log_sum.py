import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from torchspot.ops.trellis.log_sum import log_sum, softmax

TERMS = st.floats(-60, 60) | st.floats(-2, 2) | st.just(-math.inf)


@given(TERMS, TERMS, TERMS)
@example(0.0, 0.0, 0.0)
@example(-math.inf, -math.inf, -math.inf)
def test_equals_numpy(first, second, third):
    expected = np.logaddexp.reduce([first, second, third])
    assert log_sum(first, second, third) == pytest.approx(expected, rel=0, abs=1e-13)


@given(TERMS, TERMS, st.floats(-60, 60), st.integers(0, 2))
@example(0.0, 0.0, 0.0, 0)
def test_shares_equal_numpy(first, second, third, turn):
    terms = np.roll([first, second, third], turn)
    expected = np.exp(terms - np.logaddexp.reduce(terms))
    assert softmax(*terms) == pytest.approx(expected, rel=0, abs=1e-13)


@pytest.mark.parametrize("place", range(3))
def test_nan_passes(place):
    assert math.isnan(log_sum(*np.roll([math.nan, 0.0, -1.0], place)))
    assert math.isnan(log_sum(*np.roll([math.nan, -math.inf, -math.inf], place)))
