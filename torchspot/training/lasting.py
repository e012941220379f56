"""Choosing the front end for video, and how its examples are varied, by what lasts."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from torchspot.evaluation.confusion import confusion
from torchspot.evaluation.matching import Comparison
from torchspot.frontends.base import FrontEnd
from torchspot.progress import Progress
from torchspot.training.disturbing import FILMED, Disturber
from torchspot.training.examples import Examples
from torchspot.training.held_out import Trial
from torchspot.training.instants import fit_instants
from torchspot.training.intervals import CLEAR_LEAD, generative_trial, neural_trial

QUICK_STEPS = 70
"""The training of a network that only serves to compare. Windows take twice as long to learn."""

FILMED_SHARE = 0.7
"""How much the video as filmed counts. The rest goes to the same video moved, scaled and shaken."""

EARNED = 0.02
"""The lead by which a bolder variation earns its place. A mirror, for one, turns left to right."""

SWAPPED = 0.25
"""It is refused if this share more of two labels' events are taken for each other."""

BENEFIT_OF_DOUBT = 0.1
"""Added to both merits whose ratio says what a model keeps, since they come from few examples."""


class Rival(NamedTuple):
    """A front end and a variation, their held-out merit, and the share that disturbances leave."""

    frontend: FrontEnd
    variation: str
    merit: float
    kept: float

    @property
    def name(self) -> str:
        return self.frontend.kind + f" ({self.variation})" * bool(self.variation)

    @property
    def worth(self) -> float:
        return self.merit * (FILMED_SHARE + (1 - FILMED_SHARE) * self.kept)


class Contest:
    """Compares front ends by a quick trial of the `examples` that each gives of the first layer."""

    def __init__(
        self, examples: Callable[[FrontEnd], Examples], disturber: Disturber, progress: Progress
    ) -> None:
        self._examples, self._disturber, self._progress = examples, disturber, progress
        self.reasons: list[str] = []
        self._tried: list[Rival] = []

    def winner(self, frontends: Sequence[FrontEnd]) -> FrontEnd:
        """Return the first unless another clearly leads, with its best `variation` set."""
        first, *others = frontends
        examples, first.variation = self._examples(first), first.variations[0]
        if not (examples.can_hold_out and (others or len(_variations(examples)) > 1)):
            return first
        *_, best = self._improvements(first)
        for frontend in others:
            if best.worth + CLEAR_LEAD < (FILMED_SHARE if frontend.is_tied_to_view else 1):
                *_, rival = self._improvements(frontend)
                best = rival if rival.worth > best.worth + CLEAR_LEAD else best
        best.frontend.variation = best.variation
        figures = ", ".join(
            f"{rival.name} {rival.merit:.2f} and {rival.merit * rival.kept:.2f}"
            for rival in self._tried
        )
        self.reasons += [
            f"Held-out F1 in quick trials, as filmed and then moved, scaled or shaken: {figures}.",
            f"Chose {best.name}, since nothing did clearly better over both.",
        ]
        return best.frontend

    def _improvements(self, frontend: FrontEnd) -> Iterator[Rival]:
        """Try ever bolder variations for as long as they help."""
        examples, worth, tamer = self._examples(frontend), -1.0, None
        for frontend.variation in _variations(examples):
            trial = _quick_trial(examples, self._progress)
            # The disturbed examples are too few to vouch for a variation alone.
            if tamer and trial.merit <= tamer.merit:
                return
            if tamer and swaps_labels(trial.comparison, tamer.comparison):
                return
            merits = {name: own.merit for name, own in self._disturber.trials(trial).items()}
            filmed = merits.pop(FILMED) + BENEFIT_OF_DOUBT
            # A model that is tied to its view fails for good in one way, which a mean would hide.
            disturbed = min(merits.values()) if frontend.is_tied_to_view else fmean(merits.values())
            kept = min(1, (disturbed + BENEFIT_OF_DOUBT) / filmed)
            self._tried.append(rival := Rival(frontend, frontend.variation, trial.merit, kept))
            if rival.worth < worth + EARNED:
                return
            yield rival
            worth, tamer = rival.worth, trial
            if worth + EARNED > 1:
                return


def swaps_labels(now: Comparison, before: Comparison) -> bool:
    """Whether two labels are newly taken for each other, which a total over many would hide."""
    labels = sorted({event.label for event in now.counted().truth})

    def swapped(part: Comparison) -> np.ndarray:
        names, counts = confusion([part], iou=0.25)
        own = [names.index(label) for label in labels]
        true, taken = counts[own].sum(1), counts[np.ix_(own, own)]
        return np.triu((taken + taken.T) / (true + true[:, None]), 1)

    return bool((swapped(now) - swapped(before) > SWAPPED).any())


def _has_network(examples: Examples) -> bool:
    return examples.are_instants or examples.settings.emissions in (None, "neural")


def _variations(examples: Examples) -> Sequence[str]:
    """Only a network learns from varied examples."""
    return examples.frontend.variations[: None if _has_network(examples) else 1]


def _quick_trial(examples: Examples, progress: Progress) -> Trial:
    if not _has_network(examples):
        return generative_trial(examples, progress)
    fit = fit_instants if examples.are_instants else neural_trial
    return fit(examples.quick(QUICK_STEPS * (2 if examples.frontend.is_sampled else 1)), progress)
