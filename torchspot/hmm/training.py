"""Training all of a bank's models at once, by Viterbi's method or by Baum-Welch."""

from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.emissions import Assignment, GenerativeEmissions
from torchspot.ops.ragged import pad_clips, within
from torchspot.ops.statistics import usable_variance
from torchspot.ops.trellis import posteriors
from torchspot.recording import as_frames

MOST_STATES = 25
FRAMES_A_STATE = 3
MOVE_PRIOR = (1.0, 1.0, 0.2)
"""Imagined stays, steps and skips, which keep moves that no example made possible."""

LEAST_FLOOR, FLOOR_OF_ONE_EXAMPLE = 0.02, 0.3
"""The least variance, as shares of the overall one. Few examples hide much variety."""

SETTLED = 1e-3
"""Training has converged when no state's share of any frame changes by more."""

Method = Literal["viterbi", "baum-welch"]


class _Alignment(NamedTuple):
    shares: Tensor  # (clips, time, states): of each frame
    moves: Tensor  # (clips, states, 3): the stays, steps and skips from each state
    scores: Tensor  # (clips,)


class TrainingReport(NamedTuple):
    """Why training stopped, and the mean score of a frame at each alignment."""

    converged: bool
    scores: list[float]


def fit_bank(
    clips: Sequence[Tensor],
    labels: Sequence[str],
    *,
    states: int | None = None,
    emissions: str = "gaussian",
    prototypes: int = 256,
    method: Method = "viterbi",
    seed: int = 0,
) -> HMMBank:
    """Build and train a bank from clips `(time, features)` and a label for each.

    Unless `states` is given, each class gets as many as suit the length of its clips.

    >>> ramp = torch.linspace(0, 1, 12)[:, None]
    >>> bank = fit_bank([ramp, -ramp], ["up", "down"])
    >>> bank.labels[bank.classify(-ramp[None])]
    'down'
    """
    clips = _checked_clips(clips, labels)
    lengths: dict[str, list[int]] = {label: [] for label in sorted(labels)}
    for clip, label in zip(clips, labels, strict=True):
        lengths[label].append(len(clip))
    counts = states or [fitting_states(class_lengths) for class_lengths in lengths.values()]
    with torch.random.fork_rng(devices=[]):
        bank = HMMBank(list(lengths), counts, clips[0].shape[-1], emissions, prototypes=prototypes)
    bank.to(clips[0].device, torch.promote_types(clips[0].dtype, torch.float32))
    train_bank(bank, clips, labels, method=method, seed=seed)
    return bank


def fitting_states(lengths: Sequence[int], most: int = MOST_STATES) -> int:
    """Return a number of states that suits a class's clips, and that its shortest can pass."""
    return max(1, min(round(median(lengths) / FRAMES_A_STATE), most, 2 * min(lengths) - 1))


def least_frames(states: int) -> int:
    """Return the frames that the fastest path through a model takes."""
    return states // 2 + 1


@torch.no_grad()
def train_bank(
    bank: HMMBank,
    clips: Sequence[Tensor],
    labels: Sequence[str],
    *,
    method: Method = "viterbi",
    iterations: int = 10,
    variance_floor: Tensor | None = None,
    names: Sequence[str] | None = None,
    seed: int = 0,
) -> TrainingReport:
    """Train a bank with Gaussian or semi-continuous emissions in place.

    Clips start evenly divided among their model's states. Estimation and alignment then alternate
    until no frame changes its state. "viterbi" gives each frame to the best path's state, and
    "baum-welch" shares it among all by their posteriors. `variance_floor`, `(features,)`, defaults
    to a share of each feature's variance. `names` are the clips' names in errors.
    """
    if not isinstance(bank.emissions, GenerativeEmissions):
        raise InputError("Training in closed form needs Gaussian or semi-continuous emissions.")
    if method not in ALIGNMENTS:
        raise InputError(f"The method is {' or '.join(ALIGNMENTS)}, not {method!r}.")
    clips = _checked_clips(clips, labels)
    names = names or [f"clip {number}" for number in range(len(clips))]
    _check_suits(bank, clips, labels, names)
    padded, lengths = pad_clips([clip.to(bank.transition_logits) for clip in clips])
    frames = padded[within(lengths, padded.shape[1])]
    if not frames.isfinite().all():
        name = names[int(padded.isfinite().flatten(1).all(1).int().argmin())]
        raise InputError(f"{name} holds NaN or infinite values. Fill them in or leave it out.")

    models = torch.tensor([bank.labels.index(label) for label in labels], device=padded.device)
    if variance_floor is None:
        share = LEAST_FLOOR + FLOOR_OF_ONE_EXAMPLE * len(bank.labels) / len(clips)
        variance_floor = share * usable_variance(frames)
    variance_floor = variance_floor.to(frames)
    bank.emissions.prepare(frames, variance_floor, torch.Generator().manual_seed(seed))

    paths = _even_paths(bank.state_counts[models], lengths, padded.shape[1])
    aligned = _along(paths, frames.new_zeros(len(clips)), max(bank.states))
    scores = []
    for _ in range(iterations):
        assignment = Assignment(padded, models, aligned.shares, variance_floor)
        bank.emissions.update(assignment)
        _fit_transitions(bank, assignment.by_model(aligned.moves, len(bank.labels)), models)
        aligned = ALIGNMENTS[method](bank, padded, models, lengths)
        scores.append(float(aligned.scores.sum()) / len(frames))
        if (aligned.shares - assignment.shares).abs().amax() < SETTLED:
            return TrainingReport(True, scores)
    return TrainingReport(False, scores)


def _best_paths(bank: HMMBank, clips: Tensor, models: Tensor, lengths: Tensor) -> _Alignment:
    return _along(*bank.align(clips, models, lengths), max(bank.states))


def _all_paths(bank: HMMBank, clips: Tensor, models: Tensor, lengths: Tensor) -> _Alignment:
    emissions = bank.own_log_likelihoods(clips, models, lengths)[:, :, None]
    transitions, counts = bank.transitions()[models, None], bank.state_counts[models, None]
    found = posteriors(emissions, transitions, state_counts=counts, lengths=lengths)
    return _Alignment(found.states[:, :, 0], found.moves[:, 0], found.scores[:, 0])


ALIGNMENTS = {"viterbi": _best_paths, "baum-welch": _all_paths}


def _even_paths(counts: Tensor, lengths: Tensor, time: int) -> Tensor:
    """Divide each clip evenly among its states, giving `(batch, time)` with -1 for padding."""
    places = (torch.arange(time, device=lengths.device) + 0.5) / lengths[:, None]
    return (places * counts[:, None]).long().masked_fill(~within(lengths, time), -1)


def _along(paths: Tensor, scores: Tensor, states: int) -> _Alignment:
    """Give each frame wholly to its state in `paths`, `(batch, time)` with -1 for padding."""
    places, real = paths.clamp_min(0), (paths >= 0).to(scores.dtype)
    shares = real.new_zeros(*paths.shape, states).scatter_(2, places[..., None], real[..., None])
    slots = 3 * places[:, :-1] + paths.diff().clamp(0, 2)
    moves = real.new_zeros(len(paths), 3 * states).scatter_add_(1, slots, real[:, 1:])
    return _Alignment(shares, moves.unflatten(1, (states, 3)), scores)


def _fit_transitions(bank: HMMBank, moves: Tensor, models: Tensor) -> None:
    """Take counted moves `(models, states, 3)`. Each clip also steps out of its last state."""
    ends = models, bank.state_counts[models] - 1, torch.ones_like(models)
    counts = moves.index_put(ends, moves.new_ones(()), accumulate=True)
    bank.transition_logits.copy_((counts + counts.new_tensor(MOVE_PRIOR)).log())


def _checked_clips(clips: Sequence[Tensor], labels: Sequence[str]) -> list[Tensor]:
    if len(clips) == 0 or len(clips) != len(labels):
        raise InputError(f"Training needs clips and a label for each: {len(clips)}, {len(labels)}.")
    if isinstance(labels[0], Tensor):
        raise InputError("Give each clip's label as text, not as a tensor.")
    clips = [as_frames(clip) for clip in clips]
    if clips[0].ndim != 2:
        raise InputError(f"A clip is (time, features), not {tuple(clips[0].shape)}.")
    return clips


def _check_suits(
    bank: HMMBank, clips: Sequence[Tensor], labels: Sequence[str], names: Sequence[str]
) -> None:
    states = dict(zip(bank.labels, bank.states, strict=True))
    for clip, label, name in zip(clips, labels, names, strict=True):
        if label not in states:
            raise InputError(f"{name} is labelled {label!r}, but the bank has {bank.labels}.")
        bank.check_clip(clip, name)
        if len(clip) < least_frames(states[label]):
            raise InputError(
                f"{name} has {len(clip)} frames, but the {states[label]} states of {label!r} need "
                f"at least {least_frames(states[label])}. Use fewer states, or leave it out."
            )
    if missing := sorted(set(bank.labels) - set(labels)):
        raise InputError(f"No clip is labelled {missing[0]!r}. Every model needs an example.")
