"""Teaching a layer of intervals new examples, while it rehearses dreams of what it knows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, smooth_l1_loss

from torchspot.hmm.bank import HMMBank
from torchspot.hmm.neural import PHASES, NeuralEmissions, encode_elapsed
from torchspot.hmm.training import MOST_STATES
from torchspot.networks.training import fast_precision, optimise, seeded
from torchspot.ops.devices import upload
from torchspot.pipeline.joint import JointDecoder
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.scorers import BankScorer
from torchspot.progress import Progress
from torchspot.training.calibration import log_lengths
from torchspot.training.discriminative import (
    Batch,
    add_nonsense,
    chain_states,
    draw,
    look_ahead,
    set_durations,
    vary,
)
from torchspot.training.dreams import dreamt_intervals, planned, recast, sampled
from torchspot.training.examples import Examples
from torchspot.training.splicing import BACKGROUND

LEAST_STEPS, STEPS_AN_EXAMPLE, MOST_STEPS = 120, 0.5, 400

HIDDEN_PACE = 0.3
"""Hidden layers that hold what was learnt change at this share of the usual rate."""

FRESH_STEPS = 2.5
"""A network that takes the place of Gaussians needs so many times the steps."""

REAL, DREAMT, LOOK_ALIKES = 6, 7, 24
"""The streams of each sort in a batch, and those that are dreamt from the new labels' examples."""

LIKENESS = 0.5
"""The share of a new example that a look-alike starts from. With all, the two would contradict."""

DRIFT = 0.5
"""The weight of keeping the old outputs themselves, beside their chances."""

SCARCITY = 0.03
"""Features vary as for a label with many examples. A broader new label would crowd the old out."""

FAINTEST, LOUDEST = 0.4, 1.1
"""A dream is clearer than most real events, so it is faded into real background."""


@torch.no_grad()
def tuned_intervals(layer: Layer, examples: Examples, progress: Progress) -> Layer:
    """Return a layer with the labels of the old one, and after them those that `examples` add."""
    scorer, decoder = layer.scorer, layer.decoder
    assert isinstance(scorer, BankScorer) and isinstance(decoder, JointDecoder)
    is_neural = isinstance(scorer.bank.emissions, NeuralEmissions)
    lesson = (_Rehearsal if is_neural else _Conversion)(scorer.bank, decoder, examples)
    usual = lesson.usual_steps(sum(examples.counts.values()))
    network, steps = lesson.emissions.network, examples.settings.training_steps or usual
    how: dict[str, Any] = {"hidden": network.hidden, "hidden_pace": lesson.hidden_pace}
    optimise(network, lesson.loss, steps, **how, progress=progress)

    labels, added = lesson.labels, lesson.labels[len(scorer.labels) :]
    lengths = _merged_lengths(dict(zip(scorer.labels, decoder.log_lengths, strict=True)), examples)
    states = (labels.index(label) for label in added if examples.kinds[label] == "state")
    changes: dict[str, Any] = {
        "log_lengths": lengths,
        "lasting": (*decoder.lasting, *states),
        "memory": max(decoder.memory, examples.memory),
        "bounded": False,
    }
    bank = HMMBank(labels, lesson.states, scorer.bank.features, lesson.emissions)
    set_durations(bank.to(examples.device), [math.exp(mean) for mean, _ in lengths])
    decoder = JointDecoder(**(decoder.model_dump() if is_neural else {}) | changes)
    return Layer(layer.name, BankScorer(scorer.pooling, bank), decoder)


def _merged_lengths(
    known: dict[str, tuple[float, float]], examples: Examples
) -> list[tuple[float, float]]:
    """Return each label's `log_lengths`. The new examples count for up to half."""
    for (label, count), new in zip(examples.counts.items(), log_lengths(examples), strict=True):
        (means, spreads), share = (
            np.transpose([known.get(label, new), new]),
            count / (count + 1) / 2,
        )
        shares = np.array([1 - share, share])
        mean = shares @ means
        known[label] = float(mean), math.sqrt(shares @ (spreads**2 + (means - mean) ** 2))
    return [*known.values()]


def tuning_steps(examples: int) -> int:
    """Return the steps in which a trained network learns so many more examples."""
    return round(min(LEAST_STEPS + STEPS_AN_EXAMPLE * examples, MOST_STEPS))


class _Lesson:
    """Draws batches of spliced examples and of `dreams`, for `emissions` that have all labels."""

    emissions: NeuralEmissions
    dreams: Batch
    hidden_pace = 1.0

    def __init__(self, bank: HMMBank, states: Sequence[int], examples: Examples) -> None:
        added = [label for label in examples.labels if label not in bank.labels]
        own = dict(zip(examples.labels, chain_states(examples), strict=True))
        self.labels, self.states = [*bank.labels, *added], [*states, *map(own.__getitem__, added)]
        self.examples, self._splicer = examples, examples.splicer(examples.segments)
        self.random = np.random.default_rng(examples.settings.seed)
        self.generator = torch.Generator().manual_seed(examples.settings.seed)
        self._models = torch.tensor([*map(self.labels.index, examples.labels), BACKGROUND])

    def usual_steps(self, examples: int) -> int:
        return tuning_steps(examples)

    def loss(self) -> Tensor:
        raise NotImplementedError

    def spliced(self, streams: int) -> Batch:
        batch = draw(self.examples, [self._splicer], streams, self.random, self.generator)
        return batch._replace(models=self._models[batch.models])

    def some_dreams(self) -> Batch:
        rows = torch.randint(len(self.dreams.models), (DREAMT,), generator=self.generator)
        return Batch._make(tensor[upload(rows, tensor.device)] for tensor in self.dreams)

    def varied(self, real: Batch, dreams: Batch) -> list[Tensor]:
        """Return both as one batch on the device, with an axis for the members."""
        batch = _joined(real, dreams)
        fixed = batch._replace(features=batch.features[..., : len(self.examples.pooling.mean)])
        vary(fixed.features, SCARCITY, self.generator)
        add_nonsense(fixed, self.random, self.generator)
        return [tensor[:, :, None] for tensor in batch.uploaded()]


class _Rehearsal(_Lesson):
    """A network goes on learning. Wherever nothing is labelled, it follows its former self."""

    hidden_pace = HIDDEN_PACE

    def __init__(self, bank: HMMBank, decoder: JointDecoder, examples: Examples) -> None:
        super().__init__(bank, bank.states, examples)
        former = bank.emissions
        assert isinstance(former, NeuralEmissions)
        self._former, self._added = former, PHASES * (len(self.labels) - len(bank.labels))
        with seeded(examples.settings.seed):
            self.emissions = NeuralEmissions(self.states, bank.features, **former.config())
        self.emissions.network = former.network.widened(slice(1, -1), self._added)
        named = torch.tensor([label in examples.labels for label in bank.labels])
        self._has_named = bool(named.any())
        self._unnamed = pad(~named.repeat_interleave(PHASES), (1, 0)).to(examples.device)

        spliced = self.spliced(LOOK_ALIKES)
        plan = planned(decoder, spliced.features, self.random)
        if (is_new := spliced.models >= len(bank.labels)).any():
            # The labels that a new one resembles have most to lose, and are dreamt most.
            cues = former.advance(spliced.features)[0].cues
            assert cues is not None
            odds = cues[..., :-1].cpu()[is_new[:, : cues.shape[1]]].sum(0) + 1e-9
            faded = spliced._replace(features=LIKENESS * spliced.features)
            plan = _joined(plan, recast(faded, odds, decoder, self.generator))
        real = spliced.features.flatten(0, 1)
        self.dreams = dreamt_intervals(former, plan, real, self.generator)
        self.dreams.models.fill_(BACKGROUND)

    def loss(self) -> Tensor:
        real, dreams, device = self.spliced(REAL), self.some_dreams(), self.examples.device
        gains = torch.empty(DREAMT, 1, 1).uniform_(FAINTEST, LOUDEST, generator=self.generator)
        beneath = torch.arange(DREAMT) % REAL
        shares = (LOUDEST - gains) * (real.models[beneath, :, None] == BACKGROUND)
        dreams.features.mul_(upload(gains, device))
        dreams.features.addcmul_(real.features[upload(beneath, device)], upload(shares, device))
        features, *targets = self.varied(real, dreams)

        ahead = self.emissions.look_ahead
        with fast_precision(device):
            outputs = self.emissions.network(features)[0][:, ahead:].float()
            with torch.no_grad():
                former = self._former.network(features)[0][:, ahead:].float()
        models, done, elapsed = (tensor[:, : outputs.shape[1]] for tensor in targets)
        is_free = models == BACKGROUND
        # A label with examples is labelled throughout, so the former self is wrong to see it.
        chances = former[..., :-1].softmax(3)
        chances[:REAL] *= self._unnamed
        chances[..., 0] += 1 - chances.sum(3)
        chances = pad(chances, (0, self._added))
        chances = chances.where(is_free[..., None], self.emissions.wanted(models, done))
        phase = -(chances * outputs[..., :-1].log_softmax(3)).sum(3)
        times = former[..., -1].where(is_free, encode_elapsed(elapsed))
        time = smooth_l1_loss(outputs[..., -1], times, reduction="none", beta=0.1)
        # Chances hide small odds, but those add up to an event's confidence.
        drift = (outputs[..., : former.shape[3] - 1] - former[..., :-1]).var(3) * is_free
        trusted = drift[REAL * self._has_named :]
        return (phase + time * (1 - chances[..., 0])).mean() + DRIFT * trusted.log1p().mean()


class _Conversion(_Lesson):
    """A new network learns from the examples, and from samples of a generative bank."""

    def __init__(self, bank: HMMBank, decoder: JointDecoder, examples: Examples) -> None:
        fast = (math.exp(mean - min(spread, 0.5)) for mean, spread in decoder.log_lengths)
        states = [int(np.clip(rows, min(PHASES, 2 * rows), MOST_STATES)) or 1 for rows in fast]
        super().__init__(bank, states, examples)
        with seeded(examples.settings.seed):
            self.emissions = NeuralEmissions(
                self.states, bank.features, look_ahead(examples), taps=2
            )
        self.emissions.to(examples.device)
        self._bank, self._decoder = bank, decoder

    def usual_steps(self, examples: int) -> int:
        return round(FRESH_STEPS * tuning_steps(examples))

    def loss(self) -> Tensor:
        real = self.spliced(REAL)
        self.dreams = planned(self._decoder, real.features, self.random)
        with torch.no_grad():
            dreams = sampled(self._bank, self._decoder, self.some_dreams(), self.generator)
        features, *targets = self.varied(real, dreams)
        with fast_precision(features.device):
            outputs, _ = self.emissions.network(features)
        return self.emissions.loss(outputs, *targets)


def _joined(*batches: Batch) -> Batch:
    return Batch._make(map(torch.cat, zip(*batches, strict=True)))
