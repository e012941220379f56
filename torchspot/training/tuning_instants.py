"""Teaching a layer of instants new examples, while it rehearses dreams of what it knows."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from torchspot.networks.causal import CausalNetwork
from torchspot.networks.training import fast_precision, optimise
from torchspot.ops.devices import upload
from torchspot.ops.random import normal
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import InstantDecoder
from torchspot.progress import Progress
from torchspot.training.dreams import DREAMS_A_LABEL, LEAST_DREAMS, dreamt
from torchspot.training.examples import Examples
from torchspot.training.instants import AHEAD, BLUR
from torchspot.training.pieces import WARP, bell, between, instant_losses
from torchspot.training.segments import Segment
from torchspot.training.tuning import FAINTEST, HIDDEN_PACE, LOUDEST, tuning_steps

EXCERPTS, REACHES = 3, 12
"""A step learns from so many excerpts, each so many times as long as the reach of a peak."""

NOISE = 0.5
"""The most that is added to a network's inputs, as a share of their spread."""

DREAMT, DREAM_ROWS, SPACING, DREAM_BLUR = 2, 192, 32, 1.5
"""The dreams in a batch, and in rows their length, their instants' distance and their spread."""


@torch.no_grad()
def tuned_instants(layer: Layer, examples: Examples, progress: Progress) -> Layer:
    """Return a layer with the labels of the old one, and after them those that `examples` add."""
    lesson = _Lesson(layer, examples)
    network, count = lesson.network, sum(examples.counts.values())
    steps = examples.settings.training_steps or tuning_steps(count)
    how: dict[str, Any] = {"hidden": network.hidden, "hidden_pace": HIDDEN_PACE}
    with network.register_forward_pre_hook(lesson.with_noise):
        optimise(network, lesson.loss, steps, **how, progress=progress)
    return Layer(layer.name, lesson.scorer, layer.decoder)


class _Lesson:
    """Learns through the scorer's own way from measurements to scores, and so serves every one."""

    def __init__(self, layer: Layer, examples: Examples) -> None:
        old: Any = layer.scorer
        assert isinstance(layer.decoder, InstantDecoder)
        added = tuple(label for label in examples.labels if label not in old.labels)
        self.scorer = copy.deepcopy(old).requires_grad_(False)
        own = getattr(self.scorer, "own", self.scorer)  # A scorer that helps it stays as it is.
        self._former: CausalNetwork = own.network
        self.scorer.labels = own.labels = old.labels + added
        self.network = own.network = self._former.widened(slice(1, old.width), len(added))
        self._examples, self._reach = examples, layer.decoder.rules.peak_before * old.stride
        self._random = np.random.default_rng(examples.settings.seed)
        self._generator = torch.Generator().manual_seed(examples.settings.seed)
        self._segments, self._old_labels = examples.segments, len(old.labels)
        self._shares = np.array([*map(len, self._segments)]) / sum(map(len, self._segments))
        self._places = [
            [(one, span.start) for one in self._segments for span in one.spans if span.label == x]
            for x, count in examples.counts.items()
            if count
        ]

        seen: list[Tensor] = []
        with self.network.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            for _ in range(DREAMS_A_LABEL * EXCERPTS):
                self._excerpt_loss()
        real = torch.cat([inputs.flatten(0, 1) for inputs in seen])  # (rows, members or 1, inputs)
        self._centre, self._spread = real.mean(0), real.std(0).clamp_max(1)
        self._dreams = self._dreamt(real)

    def with_noise(self, _: object, given: Sequence[Any]) -> tuple[Any, ...]:
        """Vary the inputs of the network, where they are real."""
        inputs, *others = given
        noise = normal(inputs.shape, NOISE * self._random.random(), self._generator, inputs)
        return inputs.addcmul(noise, self._spread), *others

    def loss(self) -> Tensor:
        real = sum((self._excerpt_loss() for _ in range(EXCERPTS - 1)), self._excerpt_loss())
        rows = torch.randint(len(self._dreams), (DREAMT,), generator=self._generator)
        dreams = self._dreams[upload(rows, self._dreams.device)]
        faded = self._centre.lerp(dreams, self._random.uniform(FAINTEST, LOUDEST))
        (inputs,) = self.with_noise(None, [faded])
        with fast_precision(inputs.device):
            outputs = self.network.forward(inputs)[0].float()  # Not through the hook.
            with torch.no_grad():
                former = self._former(inputs)[0].float()
        names = pad(former[..., 1:].softmax(-1), (0, outputs.shape[-1] - former.shape[-1]))
        return real / EXCERPTS + instant_losses(outputs, former[..., 0].sigmoid(), names).mean()

    def _excerpt_loss(self) -> Tensor:
        """Score an excerpt at another speed. Most lie around an instant, of any label alike."""
        random, scorer, frontend = self._random, self.scorer, self._examples.frontend
        if random.random() < 2 / 3:
            own = self._places[random.integers(len(self._places))]
            segment, step = own[random.integers(len(own))]
        else:
            segment = self._segments[random.choice(len(self._segments), p=self._shares)]
            step = int(random.integers(len(segment)))
        source, margin = segment.source, round(AHEAD * self._reach)
        first = step - random.integers(REACHES * self._reach)
        low, high = np.clip([first, first + REACHES * self._reach], 0, len(segment)) + segment.start
        start, stop = max(0, low - margin), min(len(source.frames), high + margin)
        speed = np.exp(random.uniform(-WARP, WARP))
        places = np.append(np.arange(0, stop - start - 1, speed), stop - start - 1)

        one = slice(segment.actor, segment.actor + 1)
        read, kept = (slice(None), segment.actor) if scorer.reads_others else (one, 0)
        values, device = source.between(start, stop, read), source.values.device
        values = between(values.transpose(0, 1), upload(places, device)).transpose(0, 1)
        if not scorer.reads_others:  # Each player would be varied in another way.
            values = frontend.augment(values, self._generator)
        with fast_precision(device):
            blocks = [block.values[kept] for block in scorer.whole(frontend, values, len(values))]
        outputs = torch.cat(blocks).float()

        rows = np.minimum((np.arange(len(outputs)) + 1) * scorer.stride, len(places)) - 1
        steps = start + places[rows]
        chances, names = self._targets(segment, steps - segment.start)
        counts = upload((low <= steps) & (steps <= high - 1), device) & outputs[:, 0].isfinite()
        losses = instant_losses(outputs.where(counts[:, None], 0), chances, names)
        return (losses * counts).sum() / counts.sum().clamp_min(1)

    def _targets(self, segment: Segment, steps: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the chance of an instant at each of some steps, and that of each label."""
        labels, device = self.scorer.labels, self._examples.device
        instants = np.array([-np.inf, *(span.start for span in segment.spans)])
        numbers = torch.tensor([0, *(labels.index(span.label) for span in segment.spans)])
        nearest = ((instants[1:] + instants[:-1]) / 2).searchsorted(steps)
        blur = max(BLUR * self._reach, self.scorer.stride / 2)
        distances, names = steps - instants[nearest], one_hot(numbers[nearest], len(labels))
        return bell(upload(distances, device, torch.float32), blur), upload(names, device)

    def _dreamt(self, real: Tensor) -> Tensor:
        """Return inputs in which the former network sees an instant at even distances."""
        each = DREAM_ROWS // SPACING
        streams = max(DREAMS_A_LABEL * self._old_labels, LEAST_DREAMS) // each
        rows = torch.arange(DREAM_ROWS, device=real.device)
        chances = bell(rows % SPACING - 0.75 * SPACING, DREAM_BLUR)
        numbers = torch.randperm(streams * each, generator=self._generator) % self._old_labels
        numbers = upload(numbers, real.device).view(streams, each)[:, rows // SPACING]
        names = one_hot(numbers, self._old_labels)

        def loss(inputs: Tensor) -> Tensor:
            outputs = self._former(inputs.unflatten(2, real.shape[1:]))[0].float().mean(2)
            return instant_losses(outputs, chances.expand(streams, -1), names).mean()

        start = self._centre.flatten().expand(streams, DREAM_ROWS, -1)
        return dreamt(loss, start, real.flatten(1), self._generator).unflatten(2, real.shape[1:])
