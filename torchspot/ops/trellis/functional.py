"""The public face of the recursion."""

import math
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.ops.devices import eager_on_cpu, upload
from torchspot.ops.trellis import contract
from torchspot.ops.trellis.contract import Solution
from torchspot.ops.trellis.operator import direct_recursion, recursion

Semiring = Literal["max", "log"]
Normalisation = Literal["none", "constant", "path"]
Entry = Literal["first", "weight", "coupled"]
Backend = Literal["auto", "reference", "cpu", "cuda"]
CHOICES = [get_args(kind) for kind in (Semiring, Normalisation, Entry, Backend)]

NORMALISATIONS = {
    "none": contract.UNNORMALISED,
    "constant": contract.CONSTANT_LENGTH,
    "path": contract.PATH_LENGTH,
}
ENTRIES = {
    "first": contract.FIRST_FRAME,
    "weight": contract.FIXED_WEIGHT,
    "coupled": contract.COUPLED,
}


class TrellisState(NamedTuple):
    """Each state's best score and that path's age in frames, both `(batch, models, states)`."""

    scores: Tensor
    ages: Tensor


class Topology(NamedTuple):
    """Transitions and state counts as the kernels read them, made once for a stream's chunks."""

    arrivals: Tensor
    last_states: Tensor

    @classmethod
    def of(cls, transitions: Tensor, state_counts: Tensor | None = None) -> "Topology":
        """Index transitions by the state that they reach, and close the unused states."""
        return cls.differentiable(transitions.detach(), state_counts)

    @classmethod
    def differentiable(cls, transitions: Tensor, state_counts: Tensor | None) -> "Topology":
        """Do what `of` does, and let gradients flow back to the transitions."""
        if transitions.ndim not in (3, 4) or transitions.shape[-1] != 3:
            raise ValueError(
                f"Transitions {tuple(transitions.shape)} must be ([batch,] models, states, 3)."
            )
        counts = counts_or_all(state_counts, transitions[..., 0])
        states = transitions.shape[-2]
        shifted = [
            pad(transitions[..., move], (move, 0), value=-math.inf)[..., :states]
            for move in range(3)
        ]
        unused = torch.arange(states, device=counts.device) >= counts[..., None]
        arrivals = torch.where(unused[:, None], -math.inf, torch.stack(shifted, -3))
        return cls(arrivals.mT.contiguous(), (counts - 1).int())


class TrellisOutput(NamedTuple):
    """What a pass found. Frames past a stream's length score `-inf`."""

    scores: Tensor
    """The score of each model's last state, `(batch, time, models)`."""
    ages: Tensor
    """The frames on the path behind each score. It started at frame `t - age + 1`."""
    open_ages: Tensor
    """In a coupled pass, the age of the oldest path within the beam, `(batch, time)`."""
    history: Tensor
    """With `keep_history`, every state's score, `(batch, time, models, states)`."""
    backpointers: Tensor
    """With `keep_backpointers`, the move into every state: 0 stay, 1 next, 2 skip, 3 entry."""
    state: TrellisState | None
    """Pass this on with the next chunk."""


def trellis(
    emissions: Tensor,
    transitions: Tensor | Topology,
    state: TrellisState | None = None,
    *,
    state_counts: Tensor | None = None,
    lengths: Tensor | None = None,
    semiring: Semiring = "max",
    normalisation: Normalisation = "none",
    entry: Entry = "first",
    entry_weight: Tensor | float = 0.0,
    constant_length: Tensor | float = 0.0,
    beam: float = 0.0,
    keep_history: bool = False,
    keep_backpointers: bool = False,
    backend: Backend = "auto",
) -> TrellisOutput:
    """Run a bank of left-to-right models over a chunk of every stream.

    All arguments broadcast along the batch, so one stream can be run under many settings. The
    result has the wider type of emissions and transitions, and no gradient; `forward_score` has.

    Args:
        emissions: log-likelihoods `(batch, time, models, states)`.
        transitions: log-probabilities `([batch,] models, states, 3)` of leaving each state by
            staying, going to the next, and skipping one. Or their `Topology`.
        state: what the previous chunk returned.
        state_counts: the states that each model uses, `([batch,] models)`.
        lengths: the frames of each stream, `(batch,)`. Padding is never read.
        semiring: "max" is Viterbi; "log" sums over paths.
        normalisation: "constant" is Morguet and Lang's N1, and "path" their N2.
        entry: where paths begin. "first": at the stream's first frame. "weight": at any frame,
            with the entry weight as their score and no emission. "coupled": at any frame, from the
            best of all exits and a background that scores zero; scores are then relative to the
            best complete explanation of the frames before.
        entry_weight: the paper's W, a number or `([batch,] models or 1)`.
        constant_length: the paper's L_n, a number or `(batch,)`.
        beam: how far below the best complete explanation a path counts in `open_ages`.

    >>> emissions = torch.tensor([[0.0, -9], [-9, 0], [-9, 0]])[None, :, None]
    >>> trellis(emissions, torch.zeros(1, 2, 3)).scores.flatten().tolist()
    [-inf, 0.0, 0.0]
    """
    for value, choices in zip((semiring, normalisation, entry, backend), CHOICES, strict=True):
        if value not in choices:
            raise ValueError(f"{value!r} is none of {choices}.")
    if normalisation != "none" and (semiring == "log" or entry == "coupled"):
        raise ValueError("Normalised scores can be neither summed nor coupled.")
    if not isinstance(transitions, Topology):
        transitions = Topology.of(transitions, state_counts)
    elif state_counts is not None:
        raise ValueError("A topology holds its state counts. Give them to `Topology.of`.")
    arrivals, last_states = transitions
    if emissions.shape[2:] != arrivals.shape[:1:-1]:
        raise ValueError(
            f"Emissions {tuple(emissions.shape)} must be (batch, time, models, states), with the "
            f"{arrivals.shape[3]} models and {arrivals.shape[2]} states of the transitions."
        )
    _, time, models, states = emissions.shape
    emissions = emissions.detach().to(working_dtype(emissions))
    device, dtype = emissions.device, torch.promote_types(emissions.dtype, arrivals.dtype)
    weights, constants = _on(entry_weight, 2, device, dtype), _on(constant_length, 1, device, dtype)
    frames = lengths_or_all(lengths, emissions)

    batched = [emissions, arrivals, weights, constants, frames, *(state or ())]
    sizes = [tensor.shape[0] for tensor in batched if tensor.shape[0] != 1]
    batch = sizes[0] if sizes else 1
    if any(size != batch for size in sizes):
        raise ValueError(f"The arguments have different batch sizes: {sizes}.")
    if state is None:
        scores = torch.full((batch, states, models), -math.inf, device=device, dtype=dtype)
        ages = torch.zeros_like(scores, dtype=torch.int32)
    else:
        scores = _spread(state.scores.to(device, dtype).mT, batch, states, models)
        ages = _spread(state.ages.to(device, torch.int32).mT, batch, states, models)
        if entry == "first":  # Ages are zero until a stream has had a frame, in whichever chunk.
            weights = torch.where(ages[:, 0] == 0, weights, -math.inf)

    inputs = [
        emissions.mT,
        arrivals.to(dtype),
        last_states,
        _spread(frames, batch),
        _spread(weights, batch, models),
        _spread(constants, batch),
        scores,
        ages,
    ]
    # torch's dispatcher would add a twelfth to a live frame.
    is_plain = eager_on_cpu(emissions) and torch.is_inference_mode_enabled()
    solution = Solution(
        *(direct_recursion if is_plain else recursion)(
            inputs,
            semiring == "log",
            NORMALISATIONS[normalisation],
            ENTRIES[entry],
            float(beam),
            keep_history,
            keep_backpointers,
            backend,
        )
    )
    if time:
        state = TrellisState(solution.scores.mT, solution.ages.mT)
    exits, exit_ages, open_ages, history, moves, *_ = solution
    return TrellisOutput(exits, exit_ages, open_ages, history.mT, moves.mT, state)


def working_dtype(emissions: Tensor) -> torch.dtype:
    """Scores are sums over many frames, which half precision cannot hold."""
    return torch.promote_types(emissions.dtype, torch.float32)


def counts_or_all(state_counts: Tensor | None, emissions: Tensor) -> Tensor:
    """Return state counts as `(batch or 1, models)`.

    The kernels index by counts and lengths. Clamping them, unlike a check, needs no device sync.
    """
    models, states = emissions.shape[-2:]
    counts = _on(states if state_counts is None else state_counts, 2, emissions.device, torch.long)
    return counts.clamp(1, states).expand(-1, models)


def lengths_or_all(lengths: Tensor | None, emissions: Tensor) -> Tensor:
    """Return lengths as `(batch or 1,)`, int32."""
    time = emissions.shape[1]
    if lengths is None:
        return _on(time, 1, emissions.device, torch.int32)
    return _on(lengths, 1, emissions.device, torch.long).clamp(0, time).int()


def _on(value: Tensor | float, axes: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return a number or a tensor with at least so many axes."""
    if isinstance(value, (int, float, torch.SymInt)):
        return torch.full((1,) * axes, value, device=device, dtype=dtype)
    tensor = upload(value, device, dtype).detach()
    return tensor[(None,) * (axes - tensor.ndim)] if tensor.ndim < axes else tensor


def _spread(tensor: Tensor, *shape: int) -> Tensor:
    return tensor if tensor.shape == shape else tensor.expand(shape)
