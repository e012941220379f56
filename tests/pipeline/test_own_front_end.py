"""A front end as a user first writes it."""

import re

import pytest

from tests.gestures.toys import assert_same
from tests.pipeline.plays import FPS, play
from torchspot import GestureSpotter, InputError
from torchspot.frontends.base import FrontEnd

POINT, LABELS = play("wh" * 4)


def fitted(measure):
    class Own(FrontEnd):
        def forward(self, frames, times, state=None):
            return measure(frames), state

    return GestureSpotter(FPS, frontend=Own(), emissions="gaussian").fit([POINT], [LABELS])


def test_it_may_measure_in_double_precision():
    events = fitted(lambda frames: frames).spot(POINT)
    assert len(events) == len(LABELS)
    assert_same(fitted(lambda frames: frames.double()).spot(POINT), events)


@pytest.mark.parametrize("measure", [lambda x: x.norm(dim=2), lambda x: x.diff(dim=1)])
def test_another_shape_is_named(measure):
    shape = tuple(measure(POINT[None]).shape)
    with pytest.raises(InputError, match=re.escape(f"The front end made {shape} of")):
        fitted(measure)
