"""Emissions from a small causal network."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, smooth_l1_loss

from torchspot.hmm.contextual import ContextualEmissions, Scored
from torchspot.networks.causal import CausalNetwork, NetworkState
from torchspot.ops.shortcuts import log_in_place

PHASES = 4
"""The parts of a gesture that the network tells apart."""

OFF_PHASE = 0.3
"""The credit that a state gets for any phase of its gesture, since people keep their own time."""

SUREST = 70
"""The largest log-odds of which single precision can add up many odds."""

SMOOTHING, TAUGHT = 0.02, 0.7
"""The shares of a frame's target that are spread over all phases, and that teachers give."""

SHARPNESS = 1.3
"""A pupil comes out less sure than its teachers, on which its confidence is calibrated."""

State = tuple[NetworkState | None, int]
"""The network's, and how many outputs are still to be dropped as looking ahead to the first."""


class NeuralEmissions(ContextualEmissions):
    """Scores a state by the odds of its phase of the gesture against the background.

    Successive states share a phase, so the chain of states is a model of the gesture's duration.
    The network also estimates the frames since the gesture began, which places a start that it
    could not recognise when it happened. Only `loss` teaches that, so `cues` is off for any other.
    """

    columns: Tensor

    def __init__(
        self,
        states: Sequence[int],
        features: int,
        look_ahead: int = 3,
        members: int = 1,
        cues: bool = True,
        window: Sequence[int] = (),
        taps: int = 3,
    ) -> None:
        super().__init__()
        self.look_ahead, self.models, self.cues = look_ahead, len(states), cues
        # The outputs are the background, each model's phases, and the frames elapsed.
        self.network = CausalNetwork(
            features, len(states) * PHASES + 2, members, window=window, taps=taps
        )
        self.register_buffer(
            "columns", torch.empty(max(states) * len(states), dtype=torch.long), persistent=False
        )
        if not self.columns.is_meta:  # Arithmetic on that device would import the compiler.
            places = (torch.arange(max(states))[:, None] + 0.5) / torch.tensor(states)
            phases = (places * PHASES).long().clamp_max(PHASES - 1)
            self.columns.copy_((torch.arange(len(states)) * PHASES + phases).flatten())

    def member(self, number: int) -> "NeuralEmissions":
        """Return the emissions of one network of the ensemble."""
        return copy.deepcopy(self, {id(self.network): self.network.member(number)})

    def advance(self, features: Tensor, state: State | None = None) -> tuple[Scored, State]:
        layers, early = state or (None, self.look_ahead)
        if features.shape[1] == 0:  # A convolution refuses it.
            scored, _ = self.advance(pad(features, (0, 0, 0, 1)), (None, 1))
            return scored, (layers, early)
        inputs = features.to(self.network.inlet.weight.dtype)
        outputs, layers = self.network(inputs[:, :, None], layers)
        # With time as the last axis, the sums over a few phases or models vectorise.
        outputs = outputs[:, early:].float()
        outputs = (outputs.mean(2) if outputs.shape[2] > 1 else outputs[:, :, 0]).mT.contiguous()
        phases = (outputs[:, 1:-1] - outputs[:, :1]).unflatten(1, (self.models, PHASES))
        phases = phases.clamp_(-SUREST, SUREST).exp_()
        wholes = phases.sum(2)
        odds = log_in_place(phases.lerp(wholes[:, :, None], OFF_PHASE)).flatten(1, 2).mT
        columns, (batch, time, width) = self.columns, odds.shape
        emissions = odds.reshape(-1, width).contiguous().index_select(1, columns)
        emissions = emissions.view(batch, time, columns.shape[0] // self.models, self.models).mT
        chances = wholes / (1 + wholes.sum(1, keepdim=True))
        cues = torch.cat([chances, _decode_elapsed(outputs[:, -1:])], 1).mT.detach()
        scored = Scored(emissions, cues if self.cues else None)
        return scored, (layers, max(0, early - features.shape[1]))

    def loss(
        self,
        outputs: Tensor,
        models: Tensor,
        progress: Tensor,
        elapsed: Tensor,
        taught: Tensor | None = None,
    ) -> Tensor:
        """Compare the network's outputs with each frame's gesture, `(batch, time, members)`.

        A frame has its model (-1 for the background), the share of it done, and the frames elapsed.
        The last member also follows the outputs that it is `taught`, `(batch, time, outputs)`.
        """
        outputs = outputs[:, self.look_ahead :].float()
        models, progress, elapsed = (t[:, : outputs.shape[1]] for t in (models, progress, elapsed))
        logits, time = outputs.split([outputs.shape[3] - 1, 1], 3)
        with torch.no_grad():
            wanted = self.wanted(models, progress)
            if taught is not None:
                chances = (SHARPNESS * taught[:, self.look_ahead :, :-1]).softmax(2)
                wanted[:, :, -1].lerp_(chances, TAUGHT)
        phase = -torch.vdot(wanted.flatten(), logits.log_softmax(3).flatten()) / models.numel()
        errors = smooth_l1_loss(time[..., 0], encode_elapsed(elapsed), reduction="none", beta=0.1)
        return phase + (errors * (models >= 0)).mean()

    def wanted(self, models: Tensor, progress: Tensor) -> Tensor:
        """Return the chances that frames should get: the background's, then each phase's."""
        targets = torch.where(models < 0, 0, 1 + models * PHASES + (progress * PHASES).long())
        count = 1 + self.models * PHASES
        chances = torch.full((*targets.shape, count), SMOOTHING / count, device=targets.device)
        return chances.scatter_(-1, targets[..., None], 1 - SMOOTHING + SMOOTHING / count)

    def config(self) -> dict[str, Any]:
        """Return the arguments that a bank does not supply."""
        network = self.network
        sizes = {"members": network.members, "window": list(network.window), "taps": network.taps}
        return {"look_ahead": self.look_ahead, "cues": self.cues} | sizes


def encode_elapsed(frames: Tensor) -> Tensor:
    return (frames + 2).log() - 3


def _decode_elapsed(outputs: Tensor) -> Tensor:
    return (outputs.clamp_max(10) + 3).exp() - 2
