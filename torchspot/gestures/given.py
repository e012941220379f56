"""Training around parts that a detector already has."""

from collections.abc import Sequence

from torchspot.errors import InputError
from torchspot.events import Kind
from torchspot.frontends.base import FrontEnd
from torchspot.hmm.emissions import GenerativeEmissions
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import InstantDecoder
from torchspot.pipeline.scorers import BankScorer
from torchspot.training.calibration import calibrated_instants, calibrated_joint, usual_joint
from torchspot.training.discriminative import fit_custom
from torchspot.training.examples import Examples
from torchspot.training.generative import temperature, train_generative
from torchspot.training.held_out import HeldOut, Trial
from torchspot.training.intervals import validated
from torchspot.training.kinds import grouped
from torchspot.training.segments import counted_segments
from torchspot.training.trainer import Trainer


class Calibrator(Trainer):
    """Keeps the front end and the scorers, and fits the decoders to new recordings."""

    def trials(self) -> list[Trial]:
        frontend, layers = self.detector.frontend, self.detector.layers
        self._check_labels(frontend, layers)
        self.notes[frontend] = []
        return self.agreed([self.refitted(layer, self._examples(layer)) for layer in layers])

    def refitted(self, layer: Layer, examples: Examples) -> Trial:
        """Return a trial of a layer that keeps its scorer."""
        scorer = layer.scorer
        if isinstance(scorer, BankScorer):
            trial = usual_joint(examples, scorer.bank, temperature(examples, scorer.bank))
            return calibrated_joint(trial, HeldOut.of_all(examples, scorer))
        assert isinstance(layer.decoder, InstantDecoder)
        layer = Layer(layer.name, scorer, InstantDecoder(rules=layer.decoder.rules))
        trial = Trial(examples, layer, self.detector.threshold, self.detector.max_delay)
        return calibrated_instants(trial, HeldOut.of_all(examples, scorer))

    def _check_labels(self, frontend: FrontEnd, layers: Sequence[Layer]) -> None:
        events, known = self.labelled.events(frontend), self.detector.labels
        labels = {event.label for own in events for event in own if not event.is_marker}
        if unknown := labels - set(known):
            raise InputError(f"The labels hold {min(unknown)!r}, but the model has {list(known)}.")
        kinds: dict[str, Kind] = {label: self.detector.kinds[label] for label in labels}
        homes = {x: str(n) for n, one in enumerate(layers) for x in labels & {*one.scorer.labels}}
        names = [recording.name for recording in self.labelled.recordings]
        grouped(events, names, kinds, homes, self.labelled.rate)

    def _examples(self, layer: Layer) -> Examples:
        frontend, kinds = self.detector.frontend, layer.kinds
        segments = [
            segment
            for source in self.labelled.measured(frontend, self.progress)
            for segment in counted_segments(source, kinds, "instant" in kinds.values())
        ]
        if not any(segment.spans for segment in segments):
            raise InputError(f"No example of {', '.join(kinds)} is labelled. Label at least one.")
        how = self.labelled.rate, self.settings, layer.scorer.get_submodule("pooling"), layer.name
        return Examples(frontend, segments, kinds, *how)  # type: ignore[arg-type]


class BankTrainer(Calibrator):
    """Trains a user's bank in place, on all folds but one, and calibrates it on that one."""

    starts_afresh = False

    def trials(self) -> list[Trial]:
        self.frontends()
        return super().trials()

    def refitted(self, layer: Layer, examples: Examples) -> Trial:
        assert isinstance(layer.scorer, BankScorer)
        bank, holds_out = layer.scorer.bank, examples.can_hold_out
        segments = examples.folds.without(0) if holds_out else examples.segments
        if isinstance(bank.emissions, GenerativeEmissions):
            train_generative(examples, segments, bank)
        else:
            fit_custom(examples, bank, segments, self.progress)
        return validated(
            usual_joint(examples, bank, temperature(examples, bank)), [bank] * holds_out
        )
