"""Features of sensor signals."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd, sample_frames
from torchspot.frontends.gaps import has_gaps, hold_known
from torchspot.frontends.ranges import Ranges, stillest_ranges
from torchspot.ops.random import normal
from torchspot.ops.statistics import usable_variance
from torchspot.recording import Recording, Times

CHECKED_FRAMES = 32
"""A stream's units are judged on this many first frames."""

UNIT_RATIO = 5.0
"""How far outside the range of training a stream must be for its units to plainly differ."""

USUAL_REACH = 3.0
"""Standard deviations. A channel's readings in training lie about this far from their mean."""

FAINT = 0.05
"""Readings within this share of their usual size are too small to be any gesture."""

BURST = 5.0
"""Noise and drift never range this many times farther than they usually do."""

CLAMP = 30.0
"""Standard deviations. One wild reading must not outweigh a whole gesture."""

WILD = 50.0
"""A reading this many times its channel's range away is a glitch, or a code such as -9999."""

MOST_CHANNELS = 8192
"""Larger frames are pictures. Augmentation mixes every pair of channels."""


class SignalState(NamedTuple):
    last: Tensor  # (streams, 1, channels)
    opening: Tensor | None  # The first frames, until their units are checked.
    ranges: Ranges  # In standard deviations.
    limits: Tensor  # What is plainly too large, likewise.


class SignalFrontEnd(FrontEnd):
    """Standardises each channel and holds its last value across missing readings.

    The features are the values and, with `differences`, their changes from frame to frame.
    `fit` finds the `channels`, and each one's `noise`: its range at rest, in standard deviations.
    """

    kind = "signal"
    settings: ClassVar[Mapping[str, str]] = {"differences": "differences"}
    mean: Tensor
    scale: Tensor
    magnitudes: Tensor

    def __init__(
        self, channels: int = 0, differences: bool = True, noise: Sequence[float] | None = None
    ) -> None:
        super().__init__()
        if noise is not None and len(noise) != channels:
            raise ValueError("The noise is not that of these channels.")
        self.differences = differences
        self.noise = noise and [*map(float, noise)]
        self.register_buffer("mean", torch.zeros(channels, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(channels, dtype=torch.float64))
        self.register_buffer("magnitudes", torch.tensor([0, 1e30], dtype=torch.float64))

    def fit(self, recordings: Sequence[Recording]) -> None:
        for recording in recordings[:1]:
            _refuse_pictures(recording)
        frames = sample_frames(recordings).flatten(1).to(self.mean)
        frames = frames.masked_fill(frames.isinf(), torch.nan)
        frames = frames.masked_fill(_wild(frames), torch.nan)
        self.mean = frames.nanmean(0).nan_to_num()
        frames = torch.where(frames.isnan(), self.mean, frames)
        self.scale = usable_variance(frames).sqrt()
        self.noise = (stillest_ranges(frames) / self.scale).tolist()
        low, middle, high = frames.norm(dim=1).quantile(frames.new_tensor([0.001, 0.5, 0.999]))
        # Only a signal with a steady size, such as gravity gives it, can be plainly too small.
        self.magnitudes = torch.stack([low * (low > middle / UNIT_RATIO), high])

    def doubt_rest(self) -> None:
        self.magnitudes[0], self.noise = 0, None

    def forward(
        self, frames: Tensor, times: Times, state: SignalState | None = None
    ) -> tuple[Tensor, SignalState]:
        values = frames.flatten(2)
        if (given := values.shape[2]) != (wanted := len(self.mean)):
            raise InputError(
                f"These are pictures, but the model reads {wanted} channels."
                if frames.ndim == 5
                else f"A frame has {given} channels, but the model was trained on {wanted}."
            )
        dtype = torch.promote_types(values.dtype, torch.float32)
        standard = (values.to(dtype) - self.mean.to(dtype)).div_(self.scale.to(dtype)).float()
        if state is None:
            last, limits = torch.zeros_like(standard[:, :1]), self._limits().float()
            state = SignalState(last, values[:, :0], Ranges.before(standard), limits)
        if has_gaps(standard):
            standard = hold_known(standard, state.last)
        opening, ranges = state.opening, state.ranges
        if not torch.compiler.is_compiling():  # A graph has no values to judge.
            opening = None if opening is None else self._check_units(opening, values)
            ranges = ranges.after(standard, state.limits)
        standard = standard.clamp(-CLAMP, CLAMP)
        return standard, SignalState(standard[:, -1:], opening, ranges, state.limits)

    def doubts(self, state: SignalState, channels: Sequence[str] | None) -> list[str]:
        ranges = state.ranges.ended(state.limits)
        ends = torch.stack([ranges.lowest, ranges.highest])
        sizes = (self.mean + self.scale * ends).abs().amax(0)
        usual = self.mean.abs() + USUAL_REACH * self.scale
        # This is the scale of a channel that was constant or empty in training.
        varied = self.scale != self.mean.abs().clamp_min(1)
        empty = varied & (ends == 0).all(0)
        faint = self._scaled_down(ranges, varied & (sizes < FAINT * usual), varied)

        names = channels if channels and len(channels) == len(sizes) else range(1, len(sizes) + 1)
        doubts = []
        if empty.any():
            doubts.append(
                f"There is no reading of {_listed(names, empty)}, so gestures may be missed."
            )
        for odd in (varied & ranges.exceeded, faint):
            # Noise of any size is even, whereas gestures come in bursts.
            if (ranges.widest > BURST * ranges.quiet)[odd].any():
                doubts.append(
                    f"The scale of {_listed(names, odd)} differs from that of training: readings "
                    f"reach {sizes[odd].max():.3g}, and were within about {usual[odd].max():.3g}. "
                    "If the units differ, convert the recording."
                )
        return doubts

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        return super().features(measurements, previous) if self.differences else measurements

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        clips, _, channels = measurements.shape
        like = measurements
        gains = (normal((clips, 1, 1), 0.1, generator, like)).exp()
        gains = gains * normal((clips, 1, channels), 0.1, generator, like).exp()
        # A sensor that is worn a little differently leaks each axis into the others.
        leaks = normal((clips, channels, channels), 0.15 / channels**0.5, generator, like)
        offsets = normal((clips, 1, channels), 0.15, generator, like)
        return (measurements + measurements @ leaks) * gains + offsets

    def config(self) -> dict[str, Any]:
        return {"channels": len(self.mean), "differences": self.differences, "noise": self.noise}

    def _limits(self) -> Tensor:
        """Return how far out a reading is far beyond its channel's, and beyond any whole frame."""
        return (self.magnitudes[1] / self.scale).clamp_min(UNIT_RATIO * USUAL_REACH)

    def _scaled_down(self, ranges: Ranges, small: Tensor, varied: Tensor) -> Tensor:
        """Tell which `small` channels are not just at rest: other units shrink the noise too."""
        if self.noise is None:
            return small & (small == varied).all()
        return small & (UNIT_RATIO * ranges.quiet < ranges.quiet.new_tensor(self.noise))

    def _check_units(self, opening: Tensor, values: Tensor) -> Tensor | None:
        opening = torch.cat([opening, values[:, : CHECKED_FRAMES - opening.shape[1]]], 1)
        if opening.shape[1] < CHECKED_FRAMES:
            return opening
        low, high = self.magnitudes.tolist()
        for size in opening.double().norm(dim=2).nanmedian(1).values.tolist():
            if size > high * UNIT_RATIO or 0 < size < low / UNIT_RATIO:
                raise InputError(
                    f"The units differ from those of training: frames have a magnitude of about "
                    f"{size:.3g}, and had {low:.3g} to {high:.3g}. Convert the recording, or train "
                    "on data in its units."
                )
        return None


def _listed(names: Sequence[str | int], chosen: Tensor) -> str:
    picked = [*map(str, compress(names, chosen.tolist()))]
    return ("channel " if len(picked) == 1 else "channels ") + ", ".join(picked)


def _refuse_pictures(recording: Recording) -> None:
    chunk = next(recording.chunks(), None)
    if chunk is not None and (channels := chunk.frames.shape[1:].numel()) > MOST_CHANNELS:
        raise InputError(
            f"{recording.name}: a frame has {channels} values, and the signal front end takes up "
            f"to {MOST_CHANNELS}. For pictures, choose the hand, motion or mask features."
        )


def _wild(frames: Tensor) -> Tensor:
    """Mark the few readings of `(time, channels)` that would set a channel's scale alone."""
    extremes = max(3, len(frames) // 1000)
    if len(frames) < 20 * extremes:
        return torch.zeros_like(frames, dtype=torch.bool)
    filled = torch.where(frames.isnan(), frames.nanmedian(0).values, frames)
    low, high = (filled.topk(extremes + 1, 0, largest).values[-1] for largest in (False, True))
    reach = WILD * (high - low)
    return (reach > 0) & ((frames < low - reach) | (frames > high + reach))
