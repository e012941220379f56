"""A flat view of a layer of instants: every actor of every recording, end to end."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from torchspot.training.examples import Examples
from torchspot.training.measuring import Measurements
from torchspot.training.segments import Segment

NO_INSTANT = -1


@dataclass(frozen=True)
class Tape:
    """A place is one step of one actor. A lane is one actor's steps in one recording."""

    values: Tensor  # (places, values)
    images: Tensor  # (places, planes * side, side) bytes, with a side of 0 where there are none
    instants: Tensor  # (places,): a label's number, or NO_INSTANT
    counted: Tensor  # (places,)
    lanes: Tensor  # (places,)
    folds: Tensor  # (places,)
    fps: float
    labels: tuple[str, ...]
    fold_count: int

    @classmethod
    def of(
        cls, examples: Examples, margin: int, read: Callable[[Tensor, int], Tensor] | None = None
    ) -> Self:
        """Lay out what counts, with up to `margin` steps before and after each lane's.

        `read` maps all actors' `(actors, steps, values)` and the number of one to its values.
        """
        lanes: dict[tuple[Measurements, int], list[tuple[int, Segment]]] = defaultdict(list)
        for fold, segments in enumerate(examples.folds.segments):
            for segment in segments:
                lanes[segment.source, segment.actor].append((fold, segment))
        order = dict.fromkeys((segment.source, segment.actor) for segment in examples.segments)
        side, values, images, marks = examples.frontend.window_side, [], [], []
        for source, actor in order:
            own = lanes[source, actor]
            start = max(0, min(segment.start for _, segment in own) - margin)
            steps = slice(start, max(segment.stop for _, segment in own) + margin)
            every = source.values[:, steps]
            values.append(read(every, actor) if read else every[actor])
            windows = every[..., :0].byte() if source.windows is None else source.windows[:, steps]
            images.append(
                windows[actor].view(len(values[-1]), examples.frontend.window_planes * side, side)
            )
            instants, folds = both = np.full((2, len(values[-1])), NO_INSTANT)
            for fold, segment in own:
                first = segment.start - start
                folds[first : first + len(segment)] = fold
                for span in segment.spans:
                    instants[first + span.start] = examples.labels.index(span.label)
            marks.append(both)
        numbers, places = torch.from_numpy(np.concatenate(marks, 1)).to(examples.device)
        lengths = numbers.new_tensor([len(lane) for lane in values])
        arrays = torch.cat(values), torch.cat(images), numbers, places >= 0
        about = examples.fps, tuple(examples.labels), len(examples.folds.segments)
        return cls(*arrays, torch.repeat_interleave(lengths), places, *about)

    def around(self, values: Tensor, places: Tensor, offsets: Tensor) -> Tensor:
        """Gather `(places, offsets, ...)` from `(places, ...)`: NaN or 0 beyond a place's lane."""
        wanted = places[:, None] + offsets
        known = wanted.clamp(0, len(values) - 1)
        outside = (known != wanted) | (self.lanes[known] != self.lanes[places, None])
        blank = torch.nan if values.is_floating_point() else 0
        return values[known].masked_fill_(outside[..., *[None] * (values.ndim - 1)], blank)
