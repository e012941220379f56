"""What a gesture spotter sees, and how it scores every moment."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.probe import Probe
from torchspot.detection.timebase import Ticks
from torchspot.gestures.joint import JointDecoder, JointPass
from torchspot.gestures.model import Model, Scorer
from torchspot.gestures.published import PeakDecoder, Ranges
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Scored
from torchspot.ops.peaks import smooth
from torchspot.ops.trellis import TrellisState
from torchspot.recording import Times


class GestureProbe(Probe):
    """A score is the confidence that a gesture would get if it ended at that tick."""

    def __init__(self, model: Model, streams: int) -> None:
        self._model, self._seen = model, None
        self._scorer = Scorer(model.frontend, model.steps, model.bank)
        self._curves: _JointCurves | _PeakCurves = (
            _JointCurves(model.decoder, model.bank, streams)
            if isinstance(model.decoder, JointDecoder)
            else _PeakCurves(model.decoder, model.bank)
        )

    def see(self, frames: Tensor, times: Times) -> Tensor | None:
        masks, self._seen = self._model.frontend.sight(frames[None], times, self._seen)
        return None if masks is None else masks[0]

    def scores(self, ticks: Ticks) -> Tensor | None:
        return self._ticks(self._scorer.push(ticks.values, self._scorer.visible(ticks)))

    def last_scores(self) -> Tensor | None:
        return self._ticks(self._scorer.flush())

    def _ticks(self, scored: tuple[Scored, Tensor] | None) -> Tensor | None:
        if scored is None or scored[1].shape[1] == 0:
            return None
        return self._curves.push(*scored).repeat_interleave(self._model.steps.stride, 1)


class _JointCurves:
    """A pass that may not wait proposes an event wherever a gesture's end is the best path."""

    def __init__(self, decoder: JointDecoder, bank: HMMBank, streams: int) -> None:
        self._pass = JointPass(decoder, bank, 1, streams, max_wait=0)
        self._next_known = bank.look_ahead

    def push(self, scored: Scored, visible: Tensor) -> Tensor:
        curves = torch.zeros(scored.emissions.shape[:3])
        if proposals := self._pass.push(scored, visible, last=False):
            found = proposals.detections
            places: Any = found.streams, found.decided - self._next_known, found.models
            curves[places] = torch.from_numpy(found.confidences).float()
        self._next_known += curves.shape[1]
        return curves


class _PeakCurves:
    """The paper's smoothed scores, as places in each model's range."""

    def __init__(self, decoder: PeakDecoder, bank: HMMBank) -> None:
        self._decoder, self._topology = decoder, bank.topology()
        self._ranges = Ranges.of(np.array(decoder.ranges))
        self._state: TrellisState | None = None
        self._recent: Tensor | None = None

    def push(self, scored: Scored, visible: Tensor) -> Tensor:
        output = self._decoder.advance(self._topology, scored.emissions, visible, self._state)
        scores, self._state = output.scores, output.state
        before, after = self._decoder.rules.smoothing_before, self._decoder.rules.smoothing_after
        if self._recent is None:
            self._recent = scores.new_full((len(scores), before, scores.shape[2]), -torch.inf)
        scores = torch.cat([self._recent, scores], 1)
        ready = max(before, scores.shape[1] - after)
        self._recent = scores[:, ready - before :].clone()
        smoothed = smooth(scores, before, after)[:, before:ready]
        return torch.from_numpy(self._ranges.confidences(smoothed.cpu().numpy())).float()
