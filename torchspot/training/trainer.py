"""From labelled recordings to a fitted detector. A preset overrides some of the choices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from torchspot.errors import InputError
from torchspot.evaluation.grids import Share, central_best_row
from torchspot.evaluation.search import grid
from torchspot.events import Event, Kind
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.choice import suitable_kinds
from torchspot.lazy import pd
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.pooling import Pooling
from torchspot.pipeline.summary import TrainingSummary
from torchspot.progress import Progress, silent
from torchspot.recording import Source
from torchspot.training import kinds as label_kinds
from torchspot.training.adapting import Adaptation, adapting_settings, check_adaptable
from torchspot.training.calibration import with_decoder
from torchspot.training.contest import Contest
from torchspot.training.disturbing import Disturber
from torchspot.training.examples import Examples, Group, frozen_after
from torchspot.training.held_out import Trial, scored
from torchspot.training.instants import fit_instants
from torchspot.training.intervals import fit_intervals
from torchspot.training.labelled import Labelled
from torchspot.training.measuring import Measurements
from torchspot.training.notes import training_notes
from torchspot.training.rating import DECISIONS, rate_decisions
from torchspot.training.segments import Segment
from torchspot.training.splicing import LITTLE_BACKGROUND
from torchspot.training.unchecked import with_background
from torchspot.training.unfinished import without_unfinished


class Trainer:
    """Tries what suits the data, and keeps what does best on held-out segments."""

    figure: ClassVar[str] = "f1"
    """The column by which a sweep chooses."""

    can_split: ClassVar[bool] = False
    """Whether a sweep may hold out just one fold."""

    starts_afresh: ClassVar[bool] = True
    """Whether `fit` replaces all that a fitted detector has learnt."""

    def __init__(self, detector: Detector, labelled: Labelled, progress: Progress = silent) -> None:
        self.detector, self.settings = detector, detector.settings
        self.labelled, self.progress = labelled, progress
        self.notes: dict[FrontEnd, list[str]] = {}
        self._disturber = Disturber(labelled, progress)

    @classmethod
    def of(
        cls,
        detector: Detector,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        subjects: Sequence[str | None] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Take what `Detector.fit` takes."""
        labelled = Labelled(recordings, labels, subjects, detector.given_fps, detector.device)
        return cls(detector, labelled, progress)

    @classmethod
    def adapt(
        cls,
        detector: Detector,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        settings: Mapping[str, Any],
        progress: Progress = silent,
    ) -> None:
        """Do `Detector.adapt`."""
        check_adaptable(detector)
        how = detector.rate, detector.device, detector.channels
        trainer = cls(detector, Labelled(recordings, labels, None, *how), progress)
        trainer.settings = adapting_settings(detector, settings)
        with detector.evaluating():
            Adaptation(trainer).run()
        detector.eval()

    def fit(self) -> None:
        """Give the detector its parts."""
        with self.detector.evaluating():
            self.adopt(self.trials())
        self.detector.eval()  # `evaluating` has put back the mode that it had before.

    # The choices, from the first to the last.

    def frontends(self) -> list[FrontEnd]:
        """Return the user's choice of front end, or those that suit, best guess first."""
        labelled, given = self.labelled, dict(self.settings)
        if self.detector.has_own_modules:
            self.detector.frontend.learn(labelled.recordings, labelled.labels, labelled.channels)
            return [self.detector.frontend]
        named = self.settings.features
        kinds = [named] if named else suitable_kinds(labelled.recordings, given)
        return [labelled.frontend(kind, given) for kind in kinds]

    def groups(self, frontend: FrontEnd) -> list[Group]:
        """Return the labels of each layer."""
        names = [recording.name for recording in self.labelled.recordings]
        given = self.settings.kinds, self.settings.layers, self.labelled.rate
        return label_kinds.grouped(self.labelled.events(frontend), names, *given)

    def kind(self, label: str, segments: Sequence[Segment], frontend: FrontEnd) -> Kind:
        """Return the kind of a label of intervals, where the settings do not give it."""
        lasts = label_kinds.is_state(label, segments, frontend, self.labelled.rate)
        return "state" if lasts else "gesture"

    def pooling(self) -> Pooling | None:
        """Return the pooling of a layer of intervals, unless it is to suit the examples."""
        return None

    def measured(self, frontend: FrontEnd) -> list[Measurements]:
        """Return the recordings as a front end sees them, with their events."""
        return self.labelled.measured(frontend, self.progress)

    def layers(self, frontend: FrontEnd) -> list[Examples]:
        """Return each layer's examples as a front end sees them."""
        notes = self.notes[frontend] = []
        layers = [
            self.examples(frontend, group, self.settings.kinds, self.pooling(), notes)
            for group in self.groups(frontend)
        ]
        if not any(layers):
            raise InputError("No labelled event lies in frames that count. Label at least one.")
        return [*filter(None, layers)]

    def examples(
        self,
        frontend: FrontEnd,
        group: Group,
        kinds: Mapping[str, Kind],
        pooling: Pooling | None,
        notes: list[str],
    ) -> Examples | None:
        """Return one layer's examples, if it has any, and add to the `notes`."""

        def kind_of(label: str, segments: Sequence[Segment]) -> Kind:
            return kinds.get(label) or self.kind(label, segments, frontend)

        measured, how = self.measured(frontend), (self.labelled.rate, self.settings, pooling)
        examples = Examples.gathered(frontend, measured, group, kind_of, *how)
        if examples is None or self.pooling() is not None:
            return examples
        if not group.are_instants:
            examples, unfinished = without_unfinished(examples)
            notes += unfinished
        return with_background(examples, measured, self.progress)

    def trial(self, examples: Examples, quick: Trial | None = None) -> Trial:
        """Fit one layer. `quick` is the trial of it that chose the front end."""
        if examples.are_instants:
            return quick or fit_instants(examples, self.progress)
        return fit_intervals(examples, self.progress, quick)

    def trials(self) -> list[Trial]:
        """Choose the front end by a quick trial of the first layer, and fit every layer."""
        frontends, layers = self.frontends(), cache(self.layers)
        disturber = self._disturber if self._is_tried_moved(frontends[0]) else None
        contest = Contest(lambda frontend: layers(frontend)[0], disturber, self.progress)
        self.labelled.is_choosing = True
        frontend, quick = contest.winner(frontends)
        self.labelled.is_choosing = False
        lead, *rest = layers(frontend)
        self.labelled.measured(frontend, self.progress)  # Now its doubts count.
        trial = self.trial(lead, quick)
        trial.reasons[:0] = contest.reasons
        return self.agreed([trial, *map(self.trial, rest)])

    def _is_tried_moved(self, frontend: FrontEnd) -> bool:
        is_usual = not (self.settings.preset or self.detector.has_own_modules)
        return frontend.sees_surroundings and is_usual and not self.labelled.recordings[0].actors

    def agreed(self, trials: Sequence[Trial]) -> list[Trial]:
        """Give the layers one threshold and one delay, and the user's decisions."""
        counts = [sum(trial.examples.counts.values()) for trial in trials]
        mean = round(float(np.average([trial.threshold for trial in trials], weights=counts)), 9)
        given = self.settings.model_dump(include=set(DECISIONS), exclude_none=True)
        limits = {"threshold": given.get("threshold", mean)}
        limits["max_delay"] = max(trial.max_delay for trial in trials)
        agreed = []
        for trial in trials:
            if own := {name: given[name] for name in trial.layer.decoder.batched if name in given}:
                trial = with_decoder(trial, **own)
            is_same = all(getattr(trial, name) == value for name, value in limits.items())
            agreed.append(trial if is_same else replace(trial, **limits))
        return agreed

    def adopt(self, trials: Sequence[Trial]) -> None:
        """Put fitted layers in the detector, and say what to expect of them."""
        detector, layers = self.detector, [trial.examples for trial in trials]
        frontend, channels = layers[0].frontend, self.labelled.channels_read(layers[0].frontend)
        summary = self.summary(trials)
        if self._is_tried_moved(frontend):
            summary.bears = self._disturber.figures(trials[0])
        summary.notes = self.labelled.notes + self.notes[frontend]
        summary.notes += training_notes(layers, channels, summary.expected_f1) + self.remarks()
        frontend.fit_range([s.source.values[s.actor, s.start : s.stop] for s in layers[0].segments])
        if layers[0].is_cut and layers[0].background_share < LITTLE_BACKGROUND:
            frontend.doubt_rest()
        detector.assemble(frontend, [trial.layer for trial in trials]).eval()
        detector.fps, detector.channels, detector.summary = layers[0].fps, channels, summary
        detector.threshold, detector.max_delay = trials[0].threshold, trials[0].max_delay
        detector.frozen_after = frozen_after(layers)
        detector.delay_steps(self.settings.max_delay)

    def remarks(self) -> list[str]:
        """Return the notes that only this way of training has."""
        return []

    def summary(self, trials: Sequence[Trial]) -> TrainingSummary:
        """Return what was chosen, and the figures of all that was held out."""
        layers = [trial.examples for trial in trials]
        summary = TrainingSummary(choices=label_kinds.sentences(layers))
        for trial in trials:
            where = f" for {', '.join(trial.examples.labels)}" * (len(trials) > 1)
            summary.examples |= trial.examples.counts
            summary.tried |= {name + where: f1 for name, f1 in trial.tried.items()}
            summary.reasons += [
                reason.replace(trial.name, trial.name + where) for reason in trial.reasons
            ]
        if tested := [trial for trial in trials if trial.held_out]:
            result, (held_out, *_) = scored(tested), [t.held_out for t in tested if t.held_out]
            summary.validation = held_out.validation
            summary.hindrance = held_out.examples.folds.hindrance or summary.hindrance
            summary.expected_f1, summary.expected_recall = result.total.f1, result.total.recall
            summary.false_events = result.total.false
            summary.class_f1 = {label: own.f1 for label, own in result.classes.items() if own.true}
            if not all(trial.examples.are_instants for trial in tested):
                summary.expected_loose_f1 = scored(tested, 0.25).total.f1
        return summary

    # What a sweep asks.

    @classmethod
    def is_batched(cls, name: str) -> bool:
        """Return whether a setting keeps shapes, so that its values are rated as a batch."""
        return name in DECISIONS

    def rate(
        self, axes: Mapping[str, list[Any]], share: Share, split: bool
    ) -> tuple[pd.DataFrame, Examples]:
        """Return the held-out figures of a share of the combinations of batched `axes`."""
        rows = pd.DataFrame(grid(**axes)) if axes else pd.DataFrame(index=[0])
        trials = self.trials()
        return rate_decisions(trials, share(rows)), trials[0].examples

    @classmethod
    def best(cls, table: pd.DataFrame, looped: list[str], swept: list[str]) -> pd.DataFrame:
        """Return the rows of a sweep's table whose settings make the best model."""
        return central_best_row(table, swept, cls.figure)

    @classmethod
    def rivals(cls, table: pd.DataFrame, row: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that one of the best was chosen from."""
        return table
