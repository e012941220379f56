"""Training all of a bank's models at once, by Viterbi's method or by Baum-Welch."""

from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.emissions import PROTOTYPES, Assignment, GenerativeEmissions, Terms
from torchspot.ops.ragged import within
from torchspot.ops.statistics import usable_variance
from torchspot.ops.trellis import align, posteriors
from torchspot.recording import as_frames

MOST_STATES = 25
FRAMES_A_STATE = 3
LEAST_PROTOTYPES, FRAMES_A_PROTOTYPE = 8, 8
MOVE_PRIOR = (1.0, 1.0, 0.2)
"""Imagined stays, steps and skips, which keep moves that no example made possible."""

LEAST_FLOOR, FLOOR_OF_ONE_EXAMPLE = 0.02, 0.3
"""The least variance, as shares of the overall one. Few examples hide much variety."""

SETTLED = 1e-3
"""Training has converged when no state's share of any frame changes by more."""

Method = Literal["viterbi", "baum-welch"]


class _Layout(NamedTuple):
    """Clips that lie end to end."""

    lengths: Tensor  # (clips,)
    states: Tensor  # (clips,): of each one's model
    clips: Tensor  # (frames,): the one that each frame belongs to,
    times: Tensor  # and its place there

    def padded(self, rows: Tensor) -> Tensor:
        """Turn `(frames, size)` into `(clips, time, size)`."""
        batch = rows.new_zeros(len(self.lengths), int(self.lengths.max()), rows.shape[1])
        return batch.index_put_((self.clips, self.times), rows)


class _Alignment(NamedTuple):
    shares: Tensor  # (frames, states)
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
    prototypes: int | None = None,
    method: Method = "viterbi",
    seed: int = 0,
) -> HMMBank:
    """Build and train a bank from clips `(time, features)` and a label for each.

    Unless they are given, each class gets as many `states` as suit the length of its clips, and a
    codebook as many `prototypes` as their frames can support.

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
    prototypes = prototypes or fitting_prototypes(sum(map(len, clips)))
    with torch.random.fork_rng(devices=[]):
        bank = HMMBank(list(lengths), counts, clips[0].shape[-1], emissions, prototypes=prototypes)
    bank.to(clips[0].device, torch.promote_types(clips[0].dtype, torch.float32))
    train_bank(bank, clips, labels, method=method, seed=seed)
    return bank


def fitting_states(lengths: Sequence[int], most: int = MOST_STATES) -> int:
    """Return a number of states that suits a class's clips, and that its shortest can pass."""
    return max(1, min(round(median(lengths) / FRAMES_A_STATE), most, 2 * min(lengths) - 1))


def fitting_prototypes(frames: int) -> int:
    """Return a size of codebook for so many frames. A larger one would blur into a single blob."""
    return min(max(LEAST_PROTOTYPES, frames // FRAMES_A_PROTOTYPE), PROTOTYPES)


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
    numbers = {label: number for number, label in enumerate(bank.labels)}
    order = sorted(range(len(clips)), key=lambda clip: numbers[labels[clip]])
    frames = torch.cat([clips[clip].to(bank.transition_logits) for clip in order])
    if not frames.isfinite().all():
        name = next(
            n for n, clip in zip(names, clips, strict=True) if not clip.to(frames).isfinite().all()
        )
        raise InputError(f"{name} holds NaN or infinite values. Fill them in or leave it out.")
    models = torch.tensor([numbers[labels[clip]] for clip in order], device=frames.device)
    lengths = torch.tensor([clips[clip].shape[0] for clip in order], device=frames.device)
    if variance_floor is None:
        share = LEAST_FLOOR + FLOOR_OF_ONE_EXAMPLE * len(bank.labels) / len(clips)
        variance_floor = share * usable_variance(frames)
    floor, emissions = variance_floor.to(frames), bank.emissions
    emissions.prepare(frames, floor, torch.Generator().manual_seed(seed))

    # Products take each model's frames end to end, and only the trellis takes padded clips.
    layout = _Layout(
        lengths, bank.state_counts[models], *within(lengths, int(lengths.max())).nonzero().T
    )
    values, offsets = emissions.terms(frames, emissions.shared_weights())
    sizes = models[layout.clips].bincount().tolist()
    terms, examples = values.split(sizes), models.bincount().to(frames)
    common = 0 if offsets is None else offsets.sum()  # No alignment depends on these two.
    common -= 0 if bank.background is None else bank.background(frames).sum()
    aligned = _along(_even_paths(layout), frames.new_zeros(len(clips)), layout, max(bank.states))
    scores = []
    for _ in range(iterations):
        shares = aligned.shares
        emissions.update(Assignment(terms, shares.split(sizes), examples, floor))
        _fit_transitions(bank, aligned.moves, models)
        own = torch.cat([*map(emissions.scores, map(Terms, terms), emissions.state_weights())])
        aligned = ALIGNMENTS[method](layout.padded(own), bank.transitions()[models], layout)
        scores.append(float(aligned.scores.sum() + common) / len(frames))
        if shares.sub_(aligned.shares).abs_().amax() < SETTLED:
            return TrainingReport(True, scores)
    return TrainingReport(False, scores)


def _best_paths(emissions: Tensor, transitions: Tensor, layout: _Layout) -> _Alignment:
    paths, scores = align(emissions, transitions, layout.states, layout.lengths)
    return _along(paths[layout.clips, layout.times], scores, layout, emissions.shape[2])


def _all_paths(emissions: Tensor, transitions: Tensor, layout: _Layout) -> _Alignment:
    own, counts = (emissions[:, :, None], transitions[:, None]), layout.states[:, None]
    states, moves, scores = posteriors(*own, state_counts=counts, lengths=layout.lengths)
    return _Alignment(states[layout.clips, layout.times, 0], moves[:, 0], scores[:, 0])


ALIGNMENTS = {"viterbi": _best_paths, "baum-welch": _all_paths}


def _even_paths(layout: _Layout) -> Tensor:
    """Divide each clip evenly among its states, giving each frame's."""
    clips = layout.clips
    return ((layout.times + 0.5) / layout.lengths[clips] * layout.states[clips]).long()


def _along(path: Tensor, scores: Tensor, layout: _Layout, states: int) -> _Alignment:
    """Give each frame wholly to its state in `path`, `(frames,)`, where -1 is none."""
    places, real = path.clamp_min(0), (path >= 0).to(scores.dtype)
    shares = real.new_zeros(len(path), states).scatter_(1, places[:, None], real[:, None])
    slots = 3 * (layout.clips * states + places)[:-1] + path.diff().clamp(0, 2)
    moves = real.new_zeros(len(scores), states, 3)
    moves.view(-1).scatter_add_(0, slots, (real * (layout.times > 0))[1:])
    return _Alignment(shares, moves, scores)


def _fit_transitions(bank: HMMBank, moves: Tensor, models: Tensor) -> None:
    """Take counted moves `(clips, states, 3)`. Each clip also steps out of its last state."""
    counts = (
        moves.new_tensor(MOVE_PRIOR).expand_as(bank.transition_logits).index_add(0, models, moves)
    )
    ends = models, bank.state_counts[models] - 1, torch.ones_like(models)
    bank.transition_logits.copy_(counts.index_put_(ends, moves.new_ones(()), accumulate=True).log())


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
