"""Asking a person for gestures, and finding when they really made them."""

import random
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from torchspot.events import IGNORE, Event, runs
from torchspot.frontends.motion import MotionFrontEnd, MotionState
from torchspot.frontends.scene import LAG
from torchspot.recording import Times

FREE_SHARE = 3
"""Free movement lasts as long as this many gestures."""

REACTION_S = 0.3
LATEST_S = 1.0
"""How long after its time is up a gesture may still go on."""

LEAST_MOVEMENT = 0.03
"""About a thousandth of the picture, as `Movement` measures it."""


class Prompt(NamedTuple):
    """A gesture, or free movement if `label` is None: announced, begun and over, in seconds."""

    label: str | None
    announced_s: float
    start_s: float
    stop_s: float
    over_s: float  # When the next one is announced.


def shuffled_prompts(
    labels: Sequence[str], repeats: int, seconds: float, countdown: float, seed: int | None
) -> list[Prompt]:
    """Return rounds of every gesture and free movement, so that stopping early favours none.

    >>> sorted(str(prompt.label) for prompt in shuffled_prompts(["a", "b"], 1, 2, 3, seed=0))
    ['None', 'a', 'b']
    """
    rng, prompts, now = random.Random(seed), [], 0.0
    for _ in range(repeats):
        for label in rng.sample([*labels, None], len(labels) + 1):
            stop = now + countdown + seconds * (FREE_SHARE if label is None else 1)
            prompts.append(Prompt(label, now, now + countdown, stop, stop + min(LATEST_S, seconds)))
            now = prompts[-1].over_s
    return prompts


class Movement:
    """Notes, for each frame, the root of the share of the picture that has just changed."""

    def __init__(self) -> None:
        self._times, self._amounts = array("d"), array("d")
        self._frontend = MotionFrontEnd()
        self._state: MotionState | None = None

    def push(self, frames: Tensor, times: Times) -> None:
        """Take the next images."""
        grids, self._state = self._frontend(frames[None], times, self._state)
        self._amounts.extend(grids[0].chunk(2, 1)[1].square().mean(1).sqrt().tolist())
        self._times.extend(times.tolist())

    def first(self, frames: int) -> tuple[Times, np.ndarray]:
        """Return the times and the amounts of so many first frames."""
        return np.asarray(self._times[:frames]), np.asarray(self._amounts[:frames])


def fitted_labels(prompts: Sequence[Prompt], times: Times, amounts: np.ndarray) -> list[Event]:
    """Label the movement that answered each prompt.

    A gesture that was cut off or shows no movement is ignored. Where the person never kept still,
    the label is the time given, a reaction later.
    """
    events = []
    for prompt in prompts:
        # What came before the last second of the countdown still belongs to the previous prompt.
        earliest = max(prompt.start_s - LATEST_S, (prompt.announced_s + prompt.start_s) / 2)
        first, stop = times.searchsorted([earliest, prompt.over_s]).tolist()
        if prompt.label is None or first == stop:
            continue
        span = None
        if times[-1] >= prompt.stop_s:
            span = _moving_span(prompt, times[first:stop], amounts[first:stop])
        if span is None or (stop == len(times) and span[1] >= times[-1] - 2 * LAG):
            events.append(Event(IGNORE, first, stop - 1))
        else:
            start, end = times.searchsorted(span).clip(first, stop - 1).tolist()
            events.append(Event(prompt.label if start < end else IGNORE, start, end))
    return events


def _moving_span(prompt: Prompt, times: Times, amounts: np.ndarray) -> tuple[float, float] | None:
    """Return the seconds from the first to the last burst of movement that matters."""
    rest, peak = np.quantile(amounts, [0.1, 0.95])
    if peak < LEAST_MOVEMENT:
        return None
    moving = amounts > rest + 0.2 * (peak - rest)
    bursts = runs(moving)
    sizes = np.array([(amounts[first:stop] - rest).sum() for first, stop in bursts])
    starts, ends = times[bursts[:, 0]], times[bursts[:, 1] - 1]
    asked = (ends > prompt.start_s) & (starts < prompt.stop_s)
    if peak < 2.5 * rest:
        return prompt.start_s + REACTION_S, prompt.stop_s + REACTION_S
    if not asked.any():
        return None
    matter = asked & (sizes > 0.1 * sizes[asked].max())
    # Change is measured against an older frame, so it outlasts the movement.
    return starts[matter][0] - LAG / 2, ends[matter][-1] - LAG / 2
