"""Gestures that are labelled with the stillness around their movement."""

import numpy as np
import torch

from torchspot import Event, GestureSpotter
from torchspot.training.discriminative import chain_states
from torchspot.training.holds import holds
from torchspot.training.trainer import Trainer


def examples(count):
    """In each 60 steps, a label from 20 to 49 holds two bumps, from 30 to 34 and 40 to 44."""
    take = torch.zeros(60, 1)
    take[30:35, 0] = take[40:45, 0] = torch.tensor([1.0, 2, 3, 2, 1])
    labels = [Event("twice", 60 * n + 20, 60 * n + 49) for n in range(count)]
    trainer = Trainer.of(
        GestureSpotter(30, kinds={"twice": "gesture"}), [take.repeat(count, 1)], [labels]
    )
    return trainer.layers(trainer.frontends()[0])[0]


def test_holds_reach_into_the_pauses_and_spare_what_lies_amid_the_movement():
    (segment,) = examples(3).segments
    opening, movement, closing = holds(segment)[segment.spans[1]]
    assert movement == range(88, 107)  # Change is seen two steps away.
    assert opening.tolist() == [*range(50, 88)] and closing.tolist() == [*range(107, 140)]


def test_scarce_gestures_are_also_replayed_with_all_of_their_movement_but_no_holds():
    def replays(own):
        drawn = own.splicer(own.segments, own.are_hurried).draw(8, 2000, np.random.default_rng(0))
        spans = [(n, *bounds) for n in range(8) for _, *bounds in drawn.examples(n)[:-1]]
        moving = [(drawn.measurements[n, a:b, 0] > 0.5).sum() for n, a, b in spans]
        return np.median([b - a for _, a, b in spans]), np.median(moving)

    few, many = examples(4).for_network(), examples(12).for_network()
    (hurried, moving), (usual, usually_moving) = replays(few), replays(many)
    assert 19 < hurried < 0.9 * usual and abs(moving - usually_moving) <= 1
    assert (chain_states(few), chain_states(many)) == ([19], [25])
