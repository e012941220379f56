"""Testing a layer on its examples as another set-up would have filmed them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.frontends.base import FrontEnd
from torchspot.frontends.video import checked_images
from torchspot.ops.images import shrink
from torchspot.progress import Progress, silent
from torchspot.recording import ArrayRecording, Chunk, RecordingView
from torchspot.training.examples import Examples
from torchspot.training.held_out import HeldOut, Trial, scored
from torchspot.training.labelled import Labelled
from torchspot.training.measuring import Measurements, measure
from torchspot.training.segments import Segment

SAMPLE_S, MOST_STEPS = 100, 3000
"""So much video is read again in each way, however much there is."""

LEAST_EXCERPTS = 4
"""It comes from so many recordings, if there are as many."""

LEAD_IN = 0.2
"""The share of an excerpt that comes before its first example."""

LEAST_SIDE = 96


class Disturbance(NamedTuple):
    """Shares of the picture's width and of its size, and degrees. Each goes either way in turn."""

    shift: float = 0
    scale: float = 0
    turn: float = 0
    shake: float = 0


FILMED = "as filmed"
DISTURBANCES = {
    FILMED: Disturbance(),
    "moved by 15%": Disturbance(shift=0.15),
    "scaled by 30% and turned by 5 degrees": Disturbance(scale=0.3, turn=5),
    "shaken by 2%": Disturbance(shake=0.02),
}


class Disturbed(RecordingView):
    """Images `(time, height, width, channels)`, moved one way if `seed` is even, else the other."""

    def __init__(self, recording: ArrayRecording, disturbance: Disturbance, seed: int) -> None:
        super().__init__(recording)
        self._disturbance, self._seed = disturbance, seed

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        generator = torch.Generator().manual_seed(self._seed)
        for chunk in self.recording.chunks():
            is_moved = any(self._disturbance)
            yield chunk._replace(frames=self._moved(chunk.frames, generator)) if is_moved else chunk

    def _moved(self, images: Tensor, generator: torch.Generator) -> Tensor:
        from kornia.geometry import get_affine_matrix2d, warp_affine

        (count, height, width, _), (*steady, shake) = images.shape, self._disturbance
        shift, scale, turn = (torch.full((count, 2), x * (-1.0) ** self._seed) for x in steady)
        shift[:, 1] = 0
        shift += shake * (2 * torch.rand(count, 2, generator=generator) - 1)
        centre = torch.tensor([width - 1, height - 1]).expand(count, 2) / 2
        maps = get_affine_matrix2d(width * shift, centre, 1 + scale, turn[:, 0])[:, :2]
        planes = images.movedim(-1, 1).float()
        # The rest is filled with a plain colour. An edge that was drawn out would flicker.
        plain = planes.mean((2, 3), keepdim=True)
        moved = warp_affine(planes - plain, maps.to(planes), (height, width)) + plain
        return moved.round_().byte().movedim(1, -1)


class Disturber:
    """Keeps excerpts of the video with a layer's examples, and what front ends make of them."""

    def __init__(self, labelled: Labelled, progress: Progress) -> None:
        self._labelled, self._progress = labelled, progress
        self._excerpts: dict[tuple[int, int, range], ArrayRecording] = {}
        self._measured: dict[tuple[Measurements, range, str], Measurements] = {}

    def trials(self, trial: Trial) -> dict[str, Trial]:
        """Return the trial as tested on the excerpts under each of `DISTURBANCES`.

        Where nothing was held out, the layer is tested on the examples that it learnt.
        """
        examples, tested = trial.examples, {}
        excerpts = _excerpts(examples)
        for done, name in enumerate(DISTURBANCES):
            self._progress(
                f"Moving the picture ({examples.frontend.kind})", done, len(DISTURBANCES)
            )
            again = {
                source: (steps, self._measure(examples.frontend, source, steps, name, seed))
                for seed, (source, steps) in enumerate(excerpts.items())
            }
            if trial.held_out:
                folds = [_within(segments, again) for segments in examples.folds.segments]
                held_out = trial.held_out.with_folds(folds)
            else:
                seen = examples.of(_within(examples.segments, again))
                held_out = HeldOut.of_all(seen, trial.layer.scorer)
            tested[name] = replace(trial, held_out=held_out)
        return tested

    def figures(self, trial: Trial) -> dict[str, float]:
        """Return the F1 under each of `DISTURBANCES`, at the looser bounds."""
        tested = self.trials(trial).items()
        return {name: scored([own], 0.25).total.f1 for name, own in tested if own.held_out}

    def _measure(
        self, frontend: FrontEnd, source: Measurements, steps: range, name: str, seed: int
    ) -> Measurements:
        if (source, steps, name) not in self._measured:
            labelled, side = self._labelled, max(LEAST_SIDE, frontend.max_side or 0)
            if (key := (source.original, side, steps)) not in self._excerpts:
                self._excerpts[key] = self._read(source, steps, side)
            reader = frontend.reader(labelled.device, None, None)
            video = reader.open(Disturbed(self._excerpts[key], DISTURBANCES[name], seed))
            measured = measure(reader, video, (), labelled.rate, labelled.fps, silent)
            self._measured[source, steps, name] = measured
        return self._measured[source, steps, name]

    def _read(self, source: Measurements, steps: range, side: int) -> ArrayRecording:
        start, stop = source.frames[steps.start], source.frames[steps.stop - 1] + 1
        chunks, images, times = self._labelled.recording_of(source).chunks(side), [], []
        for frames, seconds, first in takewhile(lambda chunk: chunk.first_frame < stop, chunks):
            if len(own := frames[part := slice(max(0, start - first), stop - first)]):
                images.append(shrink(checked_images(own[None].cpu(), "video", grey=True)[0], side))
                times += [] if seconds is None else [seconds[part]]
        timing = np.concatenate(times) if times else None
        return ArrayRecording(torch.cat(images), times=timing, name=source.name)


def _excerpts(examples: Examples) -> dict[Measurements, range]:
    """Choose, in recordings from all over, the steps about their first examples."""
    firsts: dict[Measurements, tuple[int, int]] = {}
    for segment in (segment for segment in examples.segments if segment.spans):
        _, start, stop = segment.spans[0]
        firsts.setdefault(segment.source, (segment.start + start, segment.start + stop))
    left = most = min(math.ceil(SAMPLE_S * examples.fps), MOST_STEPS)
    each, sources, chosen = left // min(len(firsts), LEAST_EXCERPTS), [*firsts], {}
    for number in np.random.default_rng(examples.settings.seed).permutation(len(sources)):
        first, last = firsts[source := sources[number]]
        start = max(0, first - int(LEAD_IN * each))
        stop = min(max(start + each, last + 1), start + most, len(source.frames))
        chosen[source] = range(start, stop)
        if (left := left - len(chosen[source])) <= 0:
            break
    return chosen


def _within(
    segments: Sequence[Segment], again: dict[Measurements, tuple[range, Measurements]]
) -> list[Segment]:
    """Return the parts of segments that lie in excerpts, with the new measurements of those."""
    moved = []
    for segment in (segment for segment in segments if segment.source in again):
        steps, source = again[segment.source]
        start, stop = steps.start, steps.start + len(source.frames)
        end = stop - segment.start
        # An example that lies across the end is left out, unless it is a long bout.
        spans = (
            span._replace(stop=end) if span.start + len(steps) / 2 < end < span.stop else span
            for span in segment.spans
        )
        moved += [
            replace(part, source=source, start=part.start - start, stop=part.stop - start)
            for part in replace(segment, spans=tuple(spans)).cut([start, stop])
            if start <= part.start and part.stop <= stop
        ]
    return moved
