"""A fitted spotter's parts, and their state on a stream."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torchspot.detection.base import too_little_delay
from torchspot.detection.stream import Detections
from torchspot.detection.summary import TrainingSummary
from torchspot.detection.timebase import Ticks
from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.joint import JointDecoder
from torchspot.gestures.published import PeakDecoder
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Scored
from torchspot.hmm.emissions import GenerativeEmissions
from torchspot.ops.ragged import held

Decoder = JointDecoder | PeakDecoder

BLOCK_SCORES = {"cpu": 1 << 22, "gpu": 1 << 28}
"""Emissions are made and used in blocks of this size, which on a CPU stay in its cache."""

NETWORK_SCORES = 512
"""A network's hidden layers take as much room as this many more scores a step."""

LONGEST_WAIT = 1_000_000
"""Ticks. A stream sets memory aside for all that it may wait for."""


@dataclass
class Model:
    """All that training makes."""

    frontend: FrontEnd
    steps: StepFeatures
    bank: HMMBank
    decoder: Decoder
    fps: float
    threshold: float
    max_delay: float
    summary: TrainingSummary
    held_out: Any = None  # What calibrated it, on which other decisions can be rated.

    def max_wait(self, max_delay: float) -> int:
        """Return the steps that a decision may wait if it is due `max_delay` seconds after."""
        ticks = int(max_delay * self.fps + 1e-6) + min(self.decoder.end_shift, 0)
        return ticks // self.steps.stride - self.bank.look_ahead

    def checked_wait(self, max_delay: float) -> int:
        """Return `max_wait`, if the model can keep to that delay."""
        if self.max_wait(max_delay) < self.decoder.least_wait:
            raise too_little_delay(max_delay, self.least_delay)
        if max_delay * self.fps > LONGEST_WAIT:
            raise InputError(f"A delay of {max_delay:g} s is too long at {self.fps:g} fps.")
        return self.max_wait(max_delay)

    def is_consistent(self) -> bool:
        """Return whether the parts belong together, as those of a forged checkpoint may not."""
        decoder, bank = self.decoder, self.bank
        if isinstance(decoder, PeakDecoder):
            decodable = len(decoder.ranges) == len(bank.labels) and self.steps.stride == 1
        else:
            decodable = (
                len(decoder.log_lengths) in (0, len(bank.labels))
                and all(spread > 0 for _, spread in decoder.log_lengths)
                and max(abs(decoder.start_shift), abs(decoder.end_shift)) <= LONGEST_WAIT
            )
        return (
            decodable
            and len(self.steps.mean) in (0, bank.features)
            and all(isinstance(n, int) for n in (*bank.states, bank.look_ahead, self.steps.stride))
            and bank.look_ahead >= 0
            and self.steps.stride > 0
            and max(self.max_delay, self.least_delay) * self.fps <= LONGEST_WAIT
        )

    @property
    def least_delay(self) -> float:
        """The least `max_delay` that the model can promise, in seconds."""
        steps = self.bank.look_ahead + self.decoder.least_wait
        return (steps * self.steps.stride - min(self.decoder.end_shift, 0)) / self.fps


class Scorer:
    """Turns chunks of measurements into emissions and, for each, whether there was a sight."""

    def __init__(self, frontend: FrontEnd, steps: StepFeatures, bank: HMMBank) -> None:
        self._frontend, self._steps, self._bank = frontend, steps, bank
        self._unfinished: tuple[Tensor, Tensor] | None = None
        self._before: Tensor | None = None
        self._waiting: Tensor | None = None
        self._state: Any = None

    def push(self, measurements: Tensor, visible: Tensor) -> tuple[Scored, Tensor] | None:
        """Take `(streams, ticks, values)` and `(streams, ticks)`; score the steps now known."""
        stride = self._steps.stride
        if self._unfinished is not None:
            measurements = torch.cat([self._unfinished[0], measurements], 1)
            visible = torch.cat([self._unfinished[1], visible], 1)
        whole = measurements.shape[1] // stride * stride
        rest = measurements[:, whole:].clone(), visible[:, whole:].clone()
        self._unfinished = rest if whole < measurements.shape[1] else None
        if whole == 0:
            return None
        features = self._steps(self._frontend, measurements[:, :whole], self._before)
        self._before = measurements[:, whole - 1 : whole].clone()
        scored, self._state = self._bank.advance(features, self._state)

        visible = visible[:, :whole].unflatten(1, (-1, stride)).any(2) if stride > 1 else visible
        if self._waiting is not None:
            visible = torch.cat([self._waiting, visible], 1)
        ready = scored.emissions.shape[1]
        self._waiting = visible[:, ready:] if self._bank.look_ahead else None
        return scored, visible[:, :ready]

    def visible(self, ticks: Ticks) -> Tensor:
        """Return `(streams, ticks)`: whether there was a sight, which there is not in a gap."""
        visible = self._frontend.visible(ticks.values)
        if ticks.in_gap.any():
            visible = visible & torch.from_numpy(~ticks.in_gap).to(visible.device)
        return visible

    def flush(self) -> tuple[Scored, Tensor] | None:
        """Score the steps that still wait, as if the streams held still from here on."""
        latest = self._before if self._unfinished is None else self._unfinished[0]
        if latest is None:
            return None
        ticks = self._padding(0 if self._unfinished is None else latest.shape[1])
        still = latest[:, -1:].expand(-1, ticks, -1)
        return self.push(still, self._frontend.visible(still))

    def _padding(self, ticks: int) -> int:
        return -ticks % self._steps.stride + self._bank.look_ahead * self._steps.stride

    def whole(self, measurements: Tensor) -> tuple[Scored, Tensor]:
        """Score complete streams of at least one tick."""
        measurements = held(measurements, self._padding(measurements.shape[1]))
        result = self.push(measurements, self._frontend.visible(measurements))
        assert result is not None
        return result


class GestureRun:
    """Takes measurements at the model's rate through to detections."""

    def __init__(self, model: Model, streams: int, threshold: float, max_wait: int) -> None:
        stride, bank = model.steps.stride, model.bank
        self.memory = (model.decoder.memory + max_wait + bank.look_ahead + 8) * stride
        self._scorer = Scorer(model.frontend, model.steps, bank)
        self._decoding = model.decoder.start(bank, stride, streams, threshold, max_wait)
        scores = BLOCK_SCORES["cpu" if bank.state_counts.is_cpu else "gpu"]
        hidden = 0 if isinstance(bank.emissions, GenerativeEmissions) else NETWORK_SCORES
        width = len(bank.labels) * max(bank.states) + hidden
        self._block = stride * max(16, scores // (streams * width))
        empty = bank.transition_logits.new_empty(streams, 0, len(bank.labels), max(bank.states))
        self._no_steps = Scored(empty), empty[..., 0, 0].bool()

    def push(self, ticks: Ticks) -> list[Detections]:
        visible = self._scorer.visible(ticks)
        found = []
        blocks = max(1, round(visible.shape[1] / self._block))
        for block in zip(ticks.values.chunk(blocks, 1), visible.chunk(blocks, 1), strict=True):
            if scored := self._scorer.push(*block):
                found += self._decoding.push(*scored, last=False)
        return found

    def flush(self) -> list[Detections]:
        return self._decoding.push(*(self._scorer.flush() or self._no_steps), last=True)
