"""Adding people and labels to a fitted detector, without its first recordings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Any

from torchspot.errors import InputError
from torchspot.events import Kind, spelling_notes
from torchspot.hmm.emissions import GenerativeEmissions
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.scorers import BankScorer
from torchspot.pipeline.summary import TrainingSummary
from torchspot.training import kinds as label_kinds
from torchspot.training.examples import Examples, Group, frozen_after
from torchspot.training.notes import example_notes
from torchspot.training.strays import Within, found_within, without_strays
from torchspot.training.tuning import tuned_intervals
from torchspot.training.tuning_instants import tuned_instants

if TYPE_CHECKING:
    from torchspot.training.trainer import Trainer

OPEN_SETTINGS = ("kinds", "layers", "seed", "training_steps")
"""All others shaped the model, and stay as they are."""


@dataclass
class _Home:
    """A layer that is or will be, with its old and new labels."""

    name: str | None
    labels: list[str]
    are_instants: bool
    layer: Layer | None = None


def check_adaptable(detector: Detector) -> None:
    """Refuse a model that cannot learn more, and say why."""
    detector.delay_steps()  # It refuses an unfitted one.
    if preset := detector.settings.preset:
        raise InputError(
            f"The model follows the preset {preset}, whose method cannot add to a model. "
            "Train it again on the first labels and the new ones together."
        )
    for scorer in (layer.scorer for layer in detector.layers):
        if isinstance(scorer, BankScorer) and len(scorer.pooling.mean) == 0:
            raise InputError(
                "The model is built around a bank of your own, which only you can add to. "
                "Train it again on the first labels and the new ones together."
            )


def adapting_settings(detector: Detector, given: Mapping[str, Any]) -> Any:
    """Return the model's settings, with those that the user gives for this lesson."""
    if closed := given.keys() - set(OPEN_SETTINGS):
        raise InputError(
            f"A trained model cannot take the setting {min(closed)}. It takes "
            f"{', '.join(OPEN_SETTINGS)}. For any other, train afresh."
        )
    usual: dict[str, Any] = {"kinds": {}, "layers": {}, "training_steps": None}
    return detector.settings_type.checked(dict(detector.settings) | usual | dict(given))


class Adaptation:
    """Teaches a trainer's labels to the layers that they belong to. The others stay as they are."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.detector, self.labelled = trainer, trainer.detector, trainer.labelled
        self.frontend, self.settings = self.detector.frontend, trainer.settings
        self.events = self.labelled.events(self.frontend)
        self.labels = {e.label for own in self.events for e in own if not e.is_marker}
        self.taught: list[Examples] = []
        self.counts, self.notes = Counter[str](), [*self.labelled.notes]
        self._wanted_delay = 0.0  # By new layers.
        known = self.detector.kinds
        for label, kind in self.settings.kinds.items():
            if known.get(label, kind) != kind:
                raise InputError(f"The model has {label!r} as a {known[label]}, and that stays.")
        self.kinds: dict[str, Kind] = known | self.settings.kinds
        named = self.settings.kinds.keys() | self.settings.layers.keys()
        if unknown := named - self.labels - known.keys():
            raise InputError(f"The settings name {min(unknown)!r}, which is no label.")

    def run(self) -> None:
        """Change the detector, once all of its layers have learnt."""
        detector, layers = self.detector, [*filter(None, map(self._learnt, self._homes()))]
        if not self.taught:
            raise InputError("No labelled event lies in frames that count. Label at least one.")
        summary = self._summary(layers)
        limits = frozen_after(self.taught), detector.frozen_after
        detector.frozen_after = None if None in limits else max(filter(None, limits))
        detector.assemble(self.frontend, layers)
        detector.summary = summary
        if self.settings.max_delay is None:
            detector.max_delay = max(detector.max_delay, self._wanted_delay)

    def _homes(self) -> list[_Home]:
        """Put each new label in the layer that it names, or in one that it does not overlap."""
        homes = [
            _Home(layer.name, [*layer.kinds], "instant" in layer.kinds.values(), layer)
            for layer in self.detector.layers
        ]
        given = {e.label: e.layer for own in self.events for e in own if e.layer is not None}
        given |= self.settings.layers
        for home in (home for home in homes if not home.are_instants and home.name is None):
            home.name = next((given[label] for label in home.labels if label in given), None)
        for label in sorted(self.labels - {*self.detector.labels}):
            (alone,) = self._groups([label])
            name = None if alone.are_instants else given.get(label)
            suitable = [
                home
                for home in homes
                if home.are_instants == alone.are_instants
                and (home.name == name if name else len(self._groups([*home.labels, label])) == 1)
            ]
            if not (name or alone.are_instants):
                suitable = self._rivals(alone, suitable)
            if suitable:
                suitable[0].labels.append(label)
            else:
                homes.append(_Home(name, [label], alone.are_instants))

        intervals = [home for home in homes if not home.are_instants]
        free = (name for name in map(str, count(1)) if all(home.name != name for home in homes))
        for home in intervals:
            home.name = (home.name or next(free)) if len(intervals) > 1 else None
            self._groups(home.labels, layer="one")  # It refuses overlaps.
        return homes

    def _rivals(self, new: Group, homes: Sequence[_Home]) -> list[_Home]:
        """Return the homes that the label may join, first the one that most mistakes it.

        Old labels need not be labelled, so only the model can tell that they overlap a new one.
        """
        frontend, measured, rivals = self.frontend, self.trainer.measured(self.frontend), []
        for home in homes:
            within = Within(0, 0)
            if home.layer is not None:
                how: Any = self.labelled.rate, self.settings, home.layer.scorer.pooling
                if own := Examples.gathered(frontend, measured, new, lambda *_: "gesture", *how):
                    within = found_within(own, home.layer, self.detector)
            if not within.overlaps:
                rivals.append((within.share, home))
        return [home for _, home in sorted(rivals, key=lambda rival: -rival[0])]

    def _groups(self, labels: Collection[str], layer: str | None = None) -> list[Group]:
        """Return the layers that training would make of some labels, going by the new events."""
        own = self.labels & {*labels}
        events = [[replace(e, layer=layer) for e in one if e.label in own] for one in self.events]
        kinds = {label: self.kinds[label] for label in own & self.kinds.keys()}
        names = [recording.name for recording in self.labelled.recordings]
        return label_kinds.grouped(events, names, kinds, {}, self.labelled.rate)

    def _learnt(self, home: _Home) -> Layer | None:
        """Return a layer that has learnt its examples, if it has any."""
        old = home.layer and Layer(home.name, home.layer.scorer, home.layer.decoder)
        trainer = self.trainer
        if (examples := self._examples(home)) is None:
            return old
        self.taught.append(examples)
        if old is None:
            trial = trainer.trial(examples)
            self._wanted_delay = max(self._wanted_delay, trial.max_delay)
            return trial.layer
        if home.are_instants:
            return tuned_instants(old, examples, trainer.progress)
        assert isinstance(old.scorer, BankScorer)
        if isinstance(old.scorer.bank.emissions, GenerativeEmissions):
            self.notes.append("A network has taken the place of the model's Gaussians.")
        return tuned_intervals(old, examples, trainer.progress)

    def _examples(self, home: _Home) -> Examples | None:
        if not self.labels & {*home.labels}:
            return None
        old, group = home.layer, Group(home.name, home.labels, home.are_instants)
        pooling: Any = None if old is None or home.are_instants else old.scorer.pooling
        examples = self.trainer.examples(self.frontend, group, self.kinds, pooling, self.notes)
        if examples is None:
            return None
        self.counts.update(examples.counts)
        if old is not None:
            examples, strays = without_strays(examples, old, self.detector)
            self.notes += strays
        return examples

    def _summary(self, layers: Sequence[Layer]) -> TrainingSummary:
        detector, counts = self.detector, self.counts
        lesson = ", ".join(
            f"{label} ({number}{'' if label in detector.labels else ', new'})"
            for label, number in sorted(counts.items())
        )
        notes = [*self.notes, *example_notes(self.taught)]
        notes += spelling_notes(label for layer in layers for label in layer.kinds)
        return TrainingSummary(
            examples=Counter(detector.summary.examples) + counts,
            choices=[*label_kinds.sentences(layers), f"Went on from a model with: {lesson}."],
            notes=notes,
        )
