"""Viterbi training of all of a bank's models at once."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.emissions import Assignment, GenerativeEmissions
from torchspot.ops.ragged import pad_clips, within
from torchspot.ops.statistics import usable_variance
from torchspot.recording import as_frames

MOST_STATES = 25
FRAMES_A_STATE = 3
MOVE_PRIOR = (1.0, 1.0, 0.2)
"""Imagined stays, steps and skips, which keep moves that no example made possible."""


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
    train_bank(bank, clips, labels, seed=seed)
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
    iterations: int = 10,
    variance_floor: Tensor | None = None,
    names: Sequence[str] | None = None,
    seed: int = 0,
) -> TrainingReport:
    """Train a bank with Gaussian or semi-continuous emissions in place.

    Clips start evenly divided among their model's states. Estimation and alignment then alternate
    until no frame changes its state. `variance_floor`, `(features,)`, defaults to a share of each
    feature's variance. `names` are the clips' names in errors.
    """
    if not isinstance(bank.emissions, GenerativeEmissions):
        raise InputError("Viterbi training needs Gaussian or semi-continuous emissions.")
    clips = _checked_clips(clips, labels)
    names = names or [f"clip {number}" for number in range(len(clips))]
    _check_suits(bank, clips, labels, names)
    padded, lengths = pad_clips([clip.to(bank.transition_logits) for clip in clips])
    valid = within(lengths, padded.shape[1])
    frames = padded[valid]
    if not frames.isfinite().all():
        name = names[int(padded.isfinite().flatten(1).all(1).int().argmin())]
        raise InputError(f"{name} holds NaN or infinite values. Fill them in or leave it out.")

    models = torch.tensor([bank.labels.index(label) for label in labels], device=padded.device)
    examples = models.bincount(minlength=len(bank.labels)).to(frames.dtype)
    if variance_floor is None:
        variance_floor = floor_share(len(clips) / len(bank.labels)) * usable_variance(frames)
    variance_floor = variance_floor.to(frames)
    bank.emissions.prepare(frames, variance_floor, torch.Generator().manual_seed(seed))

    paths = even_paths(bank.state_counts[models], lengths, padded.shape[1])
    scores = []
    for _ in range(iterations):
        cells = (models[:, None] * max(bank.states) + paths)[valid]
        bank.emissions.update(Assignment(frames, cells, examples, variance_floor))
        fit_transitions(bank, models, paths)
        previous, (paths, clip_scores) = paths, bank.align(padded, models, lengths)
        scores.append(float(clip_scores.sum()) / len(frames))
        if torch.equal(paths, previous):
            return TrainingReport(True, scores)
    return TrainingReport(False, scores)


def floor_share(examples: float) -> float:
    """Return the least variance as a share of the overall one. Few examples hide much variety."""
    return 0.02 + 0.3 / examples


def even_paths(counts: Tensor, lengths: Tensor, time: int) -> Tensor:
    """Divide each clip evenly among its states, giving `(batch, time)` with -1 for padding."""
    places = (torch.arange(time, device=lengths.device) + 0.5) / lengths[:, None]
    return (places * counts[:, None]).long().masked_fill(~within(lengths, time), -1)


@torch.no_grad()
def fit_transitions(bank: HMMBank, models: Tensor, paths: Tensor) -> None:
    """Set a bank's transitions from the moves that state sequences `(batch, time)` make."""
    following = paths.roll(-1, 1)
    following[:, -1] = -1
    moves = torch.where(following < 0, 1, (following - paths).clamp(0, 2))
    slots = ((models[:, None] * max(bank.states) + paths) * 3 + moves)[paths >= 0]
    counts = slots.bincount(minlength=bank.transition_logits.numel()).view(len(bank.labels), -1, 3)
    bank.transition_logits.copy_((counts + bank.transition_logits.new_tensor(MOVE_PRIOR)).log())


def _checked_clips(clips: Sequence[Tensor], labels: Sequence[str]) -> list[Tensor]:
    if len(clips) == 0 or len(clips) != len(labels):
        raise InputError(f"Training needs clips and a label for each: {len(clips)}, {len(labels)}.")
    if isinstance(labels[0], Tensor):
        raise InputError("Give each clip's label as text, not as a tensor.")
    return [as_frames(clip) for clip in clips]


def _check_suits(
    bank: HMMBank, clips: Sequence[Tensor], labels: Sequence[str], names: Sequence[str]
) -> None:
    states = dict(zip(bank.labels, bank.states, strict=True))
    for clip, label, name in zip(clips, labels, names, strict=True):
        if label not in states:
            raise InputError(f"{name} is labelled {label!r}, but the bank has {bank.labels}.")
        if clip.ndim != 2 or clip.shape[1] != bank.features:
            raise InputError(f"{name} is {tuple(clip.shape)}, not (time, {bank.features}).")
        if len(clip) < least_frames(states[label]):
            raise InputError(
                f"{name} has {len(clip)} frames, but the {states[label]} states of {label!r} need "
                f"at least {least_frames(states[label])}. Use fewer states, or leave it out."
            )
    if missing := sorted(set(bank.labels) - set(labels)):
        raise InputError(f"No clip is labelled {missing[0]!r}. Every model needs an example.")
