"""A bank of left-to-right hidden Markov models, one for each label."""

import math
from collections.abc import Sequence
from operator import index
from typing import Any

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.hmm.contextual import ContextualEmissions, Scored
from torchspot.hmm.emissions import (
    PROTOTYPES,
    GaussianEmissions,
    GenerativeEmissions,
    SemiContinuousEmissions,
)
from torchspot.hmm.gaussians import GaussianMixture
from torchspot.hmm.neural import NeuralEmissions
from torchspot.hmm.relative import RelativeEmissions
from torchspot.hmm.sequence import sequence_log_probability
from torchspot.ops.devices import upload
from torchspot.ops.ragged import hold_last_frame, pad_clips
from torchspot.ops.trellis import Topology, align, at_last_frame, forward_score, posteriors, trellis
from torchspot.recording import as_frames

Clips = Tensor | Sequence[Tensor]
"""A batch `(batch, time, features)`, or a list of clips `(time, features)` of any lengths."""

UNTRAINED_MOVES = (0.0, -1.0, -3.0)
"""The logits to stay, go on and skip."""


class HMMBank(nn.Module):
    """All models in one layer. A path stays in its state, goes to the next, or skips one.

    Args:
        labels: a name for each model.
        states: the states of every model, or of each.
        features: the size of a feature vector.
        emissions: "gaussian", "semicontinuous", "neural", or a module that maps
            `(batch, time, features)` to `(batch, time, models * states)` or
            `(batch, time, models, states)`, where `states` is the largest count. A module that
            looks at neighbouring frames is wrapped in `Windowed`.
        prototypes: the size of the semi-continuous codebook.
        relative: whether semi-continuous states are scored against that codebook.
        background: the components of a Gaussian mixture against which every state is scored.
            With none, a score of zero stands for the background.

    >>> bank = HMMBank(["wave", "clap"], states=[3, 5], features=4)
    >>> bank(torch.randn(8, 20, 4)).shape
    torch.Size([8, 2])
    >>> bank.posteriors([torch.randn(20, 4), torch.randn(30, 4)]).shape
    torch.Size([2, 30, 2, 5])
    """

    kind = "bank"
    """The name in checkpoints."""

    state_counts: Tensor

    def __init__(
        self,
        labels: Sequence[str],
        states: int | Sequence[int],
        features: int,
        emissions: str | nn.Module = "gaussian",
        *,
        prototypes: int = PROTOTYPES,
        background: int = 0,
        relative: bool = False,
    ) -> None:
        super().__init__()
        counts = [states] * len(labels) if isinstance(states, int) else [*map(index, states)]
        if not labels or len(set(labels)) != len(labels):
            raise InputError(f"A bank needs labels that differ from each other, not {labels}.")
        if len(counts) != len(labels) or min(counts) < 1:
            raise InputError(f"Each of {len(labels)} labels needs at least one state: {counts}.")
        self.labels, self.states, self.features = tuple(labels), tuple(counts), features
        shape = (len(labels), max(counts))
        self.register_buffer("state_counts", torch.tensor(counts), persistent=False)
        self.transition_logits = nn.Parameter(
            torch.empty(*shape, 3).copy_(torch.tensor(UNTRAINED_MOVES))
        )
        self.background = GaussianMixture(background, features) if background else None
        self.emissions: nn.Module
        if isinstance(emissions, nn.Module):
            self.emissions = emissions
        elif emissions == "gaussian":
            self.emissions = GaussianEmissions(*shape, features)
        elif emissions == "semicontinuous":
            family = RelativeEmissions if relative else SemiContinuousEmissions
            self.emissions = family(*shape, features, prototypes)
        elif emissions == "neural":
            self.emissions = NeuralEmissions(counts, features, cues=False)
        else:
            raise InputError(
                f"Emissions are gaussian, semicontinuous, neural or a module, not {emissions!r}."
            )
        if background and isinstance(self.emissions, ContextualEmissions):
            raise InputError("Emissions that look at neighbouring frames need no background model.")

    @property
    def look_ahead(self) -> int:
        """The frames by which emissions lag behind a stream."""
        return self.emissions.look_ahead if isinstance(self.emissions, ContextualEmissions) else 0

    def transitions(self) -> Tensor:
        """Return the log-probabilities `(models, states, 3)` to stay, go on and skip.

        Going on from a model's last state leaves the model. No skip does.
        """
        logits = self.transition_logits
        places = torch.arange(logits.shape[1], device=logits.device)
        skip = logits[..., 2].masked_fill(places + 2 >= self.state_counts[:, None], -math.inf)
        return torch.cat([logits[..., :2], skip[..., None]], -1).log_softmax(-1)

    def topology(self) -> Topology:
        """Return the transitions as `trellis` reads them, for a stream to keep."""
        return Topology.of(self.transitions(), self.state_counts)

    def log_likelihoods(self, features: Clips, lengths: Tensor | None = None) -> Tensor:
        """Score every state at every frame of `(batch, time, features)`.

        The result is `(batch, time, models, states)`, relative to the background if there is one.
        """
        features = hold_last_frame(*self._batch(features, lengths))
        return self._relative(self.emissions(features), features)

    def advance(self, features: Tensor, state: Any = None) -> tuple[Scored, Any]:
        """Give `log_likelihoods` for a stream, chunk by chunk and `look_ahead` frames late."""
        features, _ = self._batch(features, None)
        if isinstance(self.emissions, ContextualEmissions):
            scored, state = self.emissions.advance(features, state)
            return scored._replace(emissions=self._relative(scored.emissions, features)), state
        if not isinstance(self.emissions, GenerativeEmissions):
            return Scored(self.log_likelihoods(features)), None
        background = self.background
        state = state or (self.emissions.weights(), background and background.weighted())
        baseline = background and background(features, state[1])
        return Scored(self.emissions(features, state[0], baseline)), state

    def _relative(self, emitted: Tensor, features: Tensor) -> Tensor:
        shape = self.transition_logits.shape[:2]
        if emitted.shape[2:] not in (shape, (shape.numel(),)):
            raise InputError(
                f"The emissions gave {tuple(emitted.shape)}. This bank needs "
                f"(batch, time, {shape.numel()}) or (batch, time, {shape[0]}, {shape[1]})."
            )
        emitted = emitted.reshape(*emitted.shape[:2], *shape)
        if self.background is None:
            return emitted
        return emitted - self.background(features)[..., None, None]

    def forward(self, features: Clips, lengths: Tensor | None = None) -> Tensor:
        """Return the differentiable forward score `(batch, models)` of whole clips."""
        features, lengths = self._batch(features, lengths)
        emissions, counts = self.log_likelihoods(features, lengths), self.state_counts
        return forward_score(emissions, self.transitions(), state_counts=counts, lengths=lengths)

    @torch.no_grad()
    def posteriors(self, features: Clips, lengths: Tensor | None = None) -> Tensor:
        """Return `(batch, time, models, states)`: where in each model a clip is, if it is that one.

        A model's states sum to one at each frame, but to zero in padding and in too short a clip.
        """
        features, lengths = self._batch(features, lengths)
        emissions, counts = self.log_likelihoods(features, lengths), self.state_counts
        found = posteriors(emissions, self.transitions(), state_counts=counts, lengths=lengths)
        return found.states

    def sequence_loss(
        self, features: Clips, targets: Sequence[Sequence[str]], lengths: Tensor | None = None
    ) -> Tensor:
        """Return the loss of streams whose gestures are known in order, but not in time.

        It is the negative log-probability of the targets, per frame, averaged over the batch. A
        stream too short for its targets adds nothing to the loss or to the gradient.
        """
        if len(features) == 0:
            raise InputError("The batch is empty. Give at least one stream.")
        if len(targets) != len(features) or any(isinstance(target, str) for target in targets):
            raise InputError(f"Each of the {len(features)} streams needs a list of labels.")
        if unknown := {label for target in targets for label in target} - set(self.labels):
            raise InputError(f"The targets hold {unknown}, but the bank has {self.labels}.")
        models = [[self.labels.index(label) for label in target] for target in targets]
        features, lengths = self._batch(features, lengths)
        scores = self.log_likelihoods(features, lengths)
        lengths = _lengths(features, lengths)
        total = sequence_log_probability(scores, self.transitions(), self.states, models, lengths)
        return -(total.masked_fill(total == -math.inf, 0) / lengths.clamp_min(1)).mean()

    @torch.no_grad()
    def viterbi(self, features: Clips, lengths: Tensor | None = None) -> Tensor:
        """Return the best path's score `(batch, models)`; `-inf` where a clip is too short."""
        features, lengths = self._batch(features, lengths)
        lengths = _lengths(features, lengths)
        output = trellis(
            self.log_likelihoods(features, lengths),
            self.transitions(),
            state_counts=self.state_counts,
            lengths=lengths,
        )
        return at_last_frame(output.scores, lengths)

    def classify(self, features: Clips, lengths: Tensor | None = None) -> Tensor:
        """Return each clip's index into `labels`, or -1 if it has NaN or suits no model."""
        scores, models = self.viterbi(features, lengths).max(1)
        return models.where(scores > -math.inf, -1)

    @torch.no_grad()
    def align(
        self, features: Clips, models: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return each clip's best states `(batch, time)` in the given model, and their score.

        Padding, and all of a clip that is too short or whose model is -1, is in state -1.
        """
        features, lengths = self._batch(features, lengths)
        models = upload(models, features.device)
        emissions = self.emissions
        if isinstance(emissions, GenerativeEmissions) and self.background is None:
            terms = emissions.terms(features, emissions.shared_weights())
            own = emissions.scores(terms, emissions.state_weights()[models])
        else:
            clips = torch.arange(len(features), device=features.device)
            own = self.log_likelihoods(features, lengths)[clips, :, models]
        frames = _lengths(features, lengths) * (models >= 0)
        return align(own, self.transitions()[models], self.state_counts[models], frames)

    def config(self) -> dict[str, Any]:
        """Describe the bank's structure in JSON values, for `from_config`."""
        config: dict[str, Any] = {
            "labels": list(self.labels),
            "states": list(self.states),
            "features": self.features,
            "background": 0 if self.background is None else len(self.background.means),
        }
        if isinstance(self.emissions, SemiContinuousEmissions):
            prototypes = len(self.emissions.codebook.means)
            config |= {"relative": True} if isinstance(self.emissions, RelativeEmissions) else {}
            return config | {"emissions": "semicontinuous", "prototypes": prototypes}
        if isinstance(self.emissions, GaussianEmissions):
            return config | {"emissions": "gaussian"}
        if isinstance(self.emissions, NeuralEmissions):
            return config | {"emissions": "neural", "network": self.emissions.config()}
        return config | {"emissions": "custom"}

    def describe(self) -> dict[str, Any]:
        """Return what a user wants to know of the bank, as JSON values."""
        config = self.config()
        return {"kind": self.kind} | {key: config[key] for key in config if key != "network"}

    @classmethod
    def from_config(cls, config: dict[str, Any], emissions: nn.Module | None = None) -> "HMMBank":
        """Construct what `config` describes. `emissions` are the user's own, if it had them."""
        config = dict(config)
        if config["emissions"] == "neural":
            network = config.pop("network")
            config["emissions"] = NeuralEmissions(config["states"], config["features"], **network)
        elif config["emissions"] == "custom":
            if emissions is None:
                raise InputError(
                    "The model's emissions are a module of your own, and a checkpoint holds no "
                    "code. Load it in Python with torchspot.load(path, emissions=module)."
                )
            config["emissions"] = emissions
        return cls(**config)

    def extra_repr(self) -> str:
        return f"labels={self.labels}, states={self.states}, features={self.features}"

    def _batch(self, features: Clips, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Check a batch, or pad a list into one."""
        if not isinstance(features, Tensor):
            if lengths is not None or len(features) == 0:
                raise InputError("A list holds at least one clip, and takes no lengths.")
            clips = [as_frames(clip).to(self.transition_logits) for clip in features]
            for number, clip in enumerate(clips):
                self.check_clip(clip, f"clip {number}")
            return pad_clips(clips)
        if features.ndim != 3 or features.shape[-1] != self.features:
            raise InputError(
                f"The bank takes (batch, time, {self.features}) or a list of clips, "
                f"not {tuple(features.shape)}."
            )
        return features, lengths

    def check_clip(self, clip: Tensor, name: str) -> None:
        """Refuse a clip that is not `(time, features)`."""
        if clip.ndim != 2 or clip.shape[1] != self.features:
            raise InputError(f"{name} is {tuple(clip.shape)}, not (time, {self.features}).")


def _lengths(features: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return torch.full((len(features),), features.shape[1], device=features.device)
    return upload(lengths, features.device)
