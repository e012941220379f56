"""Choosing the front end, and how its examples are varied, by quick trials."""

from collections.abc import Callable, Sequence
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

QUICK_STEPS = 140
"""The training of a network that only serves to compare. Varied examples need so many steps."""

FILMED_SHARE = 0.7
"""How much the video as filmed counts. The rest goes to the same video moved, scaled and shaken."""

SWAPPED = 0.25
"""A variation is refused if this share more of two labels' events are taken for each other."""

BENEFIT_OF_DOUBT = 0.1
"""Added to both merits whose ratio says what a model keeps, since they come from few examples."""


class Rival(NamedTuple):
    """A front end's quick trial, and the share of its merit that disturbances leave."""

    trial: Trial
    kept: float = 1.0

    @property
    def frontend(self) -> FrontEnd:
        return self.trial.examples.frontend

    @property
    def worth(self) -> float:
        return self.trial.merit * (FILMED_SHARE + (1 - FILMED_SHARE) * self.kept)


class Contest:
    """Compares front ends on the `examples` that each gives of the first layer.

    With a `disturber`, which video has, what also holds in a moved picture counts for more.
    """

    def __init__(
        self,
        examples: Callable[[FrontEnd], Examples],
        disturber: Disturber | None,
        progress: Progress,
    ) -> None:
        self._examples, self._disturber, self._progress = examples, disturber, progress
        self.reasons: list[str] = []

    def winner(self, frontends: Sequence[FrontEnd]) -> tuple[FrontEnd, Trial | None]:
        """Return the first unless another clearly leads, and its trial if that was a full one."""
        first, *others = frontends
        if not ((others or len(first.variations) > 1) and self._examples(first).can_hold_out):
            return first, None
        tried = [best := self._rival(first)]
        for frontend in others:
            if best.worth + CLEAR_LEAD < (FILMED_SHARE if frontend.is_tied_to_view else 1):
                tried.append(rival := self._rival(frontend))
                best = rival if rival.worth > best.worth + CLEAR_LEAD else best
        moved = ", as filmed and then moved, scaled or shaken" if self._disturber else ""
        figures = ", ".join(
            f"{one.frontend.kind} {one.trial.merit:.2f}"
            + f" and {one.trial.merit * one.kept:.2f}" * bool(moved)
            for one in tried
        )
        why = "no others did" if best is tried[0] else "they did"
        self.reasons += [
            f"Held-out F1 in quick trials{moved}: {figures}.",
            f"Chose the features {best.frontend.kind}, since {why} clearly better.",
        ]
        if not best.trial.examples.is_quick:
            return best.frontend, best.trial
        self._vary(best.trial)
        return best.frontend, None

    def _trial(self, examples: Examples) -> Trial:
        if examples.are_instants:
            return fit_instants(examples, self._progress)
        return (neural_trial if examples.is_quick else generative_trial)(examples, self._progress)

    def _rival(self, frontend: FrontEnd) -> Rival:
        """Gaussians serve to compare signals, but say little of what a network sees in video."""
        examples, frontend.variation = self._examples(frontend), frontend.variations[0]
        has_network = examples.are_instants or examples.settings.emissions in (None, "neural")
        if self._disturber and has_network:
            examples = examples.quick(QUICK_STEPS)
        trial = self._trial(examples)
        if self._disturber is None:
            return Rival(trial)
        merits = {name: own.merit for name, own in self._disturber.trials(trial).items()}
        filmed = merits.pop(FILMED) + BENEFIT_OF_DOUBT
        # A model that is tied to its view fails for good in one way, which a mean would hide.
        disturbed = min(merits.values()) if frontend.is_tied_to_view else fmean(merits.values())
        return Rival(trial, min(1, (disturbed + BENEFIT_OF_DOUBT) / filmed))

    def _vary(self, plain: Trial) -> None:
        """Give a trial's front end the boldest `variation` that does better than none.

        It need not beat a tamer one too, since it has more to learn than a quick trial allows.
        """
        frontend = plain.examples.frontend
        tamest, *bolder = frontend.variations
        for frontend.variation in reversed(bolder if plain.merit < 1 else []):
            trial = self._trial(plain.examples)
            is_better = trial.surprise < plain.surprise
            if is_better and not swaps_labels(trial.comparison, plain.comparison):
                reason = f"Examples are also {frontend.variation}, which helped on held-out ones."
                self.reasons.append(reason)
                return
        frontend.variation = tamest


def swaps_labels(now: Comparison, before: Comparison) -> bool:
    """Whether two labels are newly taken for each other, which a total over many would hide."""
    labels = sorted({event.label for event in now.counted().truth})

    def swapped(part: Comparison) -> np.ndarray:
        names, counts = confusion([part], iou=0.25)
        own = [names.index(label) for label in labels]
        true, taken = counts[own].sum(1), counts[np.ix_(own, own)]
        return np.triu((taken + taken.T) / (true + true[:, None]), 1)

    return bool((swapped(now) - swapped(before) > SWAPPED).any())
