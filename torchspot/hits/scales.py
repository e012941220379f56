"""The two scales of Perš et al., each a linear classifier of a window that slides along time."""

from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d

from torchspot.frontends.gaps import hold_known
from torchspot.hits.tape import HitTape, Samples
from torchspot.ops.projections import LDA, PCA, Projection
from torchspot.ops.windows import downsample, gaussian_smooth, upright
from torchspot.training.tape import NO_INSTANT

RIDGE = 0.002
"""Of the total variance. Without it LDA leans on directions in which the few samples happen to lie
close, such as those that smoothing removed, and gives new samples wild scores that spoil a fusion.
"""

CHANGE_WEIGHT = 2
"""Changes are fainter than images, and the ridge would otherwise all but silence them."""


def window_offsets(length: int, delay: int) -> range:
    """Return the frames, counted from a hit, of a window whose centre is `delay` after it."""
    return range(delay - length // 2, delay - length // 2 + length)


def path_vectors(windows: Tensor, by_chord: bool = False) -> Tensor:
    """Normalise smoothed paths `(..., window, 2)` to `(..., 2 * window)`, holding unknown ends."""
    turned = upright(windows, by_chord)
    gappy = turned[..., 0, 0].isnan().nonzero(as_tuple=True)
    if len(paths := windows[gappy]):
        held = hold_known(paths, paths[:, :1]).flip(1)
        held = hold_known(held, torch.zeros_like(held[:, :1])).flip(1)
        turned[gappy] = upright(held, by_chord)
    return turned.mT.flatten(-2)


def image_vectors(windows: Tensor, crop: int, size: int) -> Tensor:
    """Crop and shrink `(..., 80, 80)` to `(..., size * size)`. Roots let a thin racket count."""
    return downsample(windows, crop, size).sqrt_()


def with_changes(images: Tensor, before: Tensor) -> Tensor:
    """Put after each image `(..., pixels)` how much it differs from the one `before`.

    A swing then shows alike in any direction, which no weighting of the pixels can achieve.
    """
    return torch.cat([images, CHANGE_WEIGHT * (images - before).abs()], -1)


class Scale(nn.Module):
    """Scores a moment from the frames at `offsets` from it: for a hit, and then for each label."""

    name: ClassVar[str]

    def __init__(self, parameters: dict[str, int], offsets: range, size: int, labels: int) -> None:
        super().__init__()
        self.chosen, self.offsets = parameters, offsets
        self.projection = Projection(size, 1 + labels)

    def vectors(self, tape: HitTape, places: Tensor) -> Tensor:
        """Return the windows at these places, as `(places, size)`."""
        raise NotImplementedError

    def fit(self, tape: HitTape, samples: Samples) -> Self:
        """Learn to tell hits from other moments, and the labels from each other."""
        self.projection.assign(*self._classifier(self.vectors(tape, samples.places), samples, tape))
        return self

    def score(self, tape: HitTape, places: Tensor) -> Tensor:
        """Return `(places, 1 + labels)`."""
        return self.projection(self.vectors(tape, places))

    def _classifier(
        self, vectors: Tensor, samples: Samples, tape: HitTape
    ) -> tuple[Tensor, Tensor]:
        size, labels, is_hit = vectors.shape[1], len(self.projection.bias[0]) - 1, samples.is_hit
        hit = LDA(size, 2).fit(vectors, is_hit, RIDGE)
        label = LDA(size, labels).fit(vectors[is_hit], samples.labels[is_hit], RIDGE)
        weight = torch.cat([hit.weight.diff(), label.weight], 1)
        return weight, torch.cat([hit.bias.diff(), label.bias], 1)

    def _around(self, tape: HitTape, values: Tensor, places: Tensor) -> Tensor:
        return tape.around(values, places, places.new_tensor(self.offsets))


class CoarseScale(Scale):
    """The shape of a player's path, whatever its place and direction. Durations are in frames.

    A path is turned by the mean angle of its points, or with `chord` by that of its steps.
    """

    name = "coarse"

    def __init__(
        self, smoothing: int, window: int, delay: int, labels: int = 1, chord: int | None = None
    ) -> None:
        offsets = window_offsets(window + smoothing // 2 * 2, delay)
        chosen = {"smoothing": smoothing, "window": window, "delay": delay}
        chosen |= {} if chord is None else {"chord": chord}
        super().__init__(chosen, offsets, 2 * window, labels)

    def vectors(self, tape: HitTape, places: Tensor) -> Tensor:
        return self._sliding(self._around(tape, tape.paths, places))[:, 0]

    def forward(self, paths: Tensor, images: Tensor) -> Tensor:
        """Score each whole window of `(batch, time, 2 or more)`: `(batch, windows, 1 + labels)`."""
        return self.projection(self._sliding(paths))

    def _sliding(self, paths: Tensor) -> Tensor:
        width = self.chosen["smoothing"]
        smoothed = gaussian_smooth(paths[..., :2].double(), width)
        whole = smoothed[:, width // 2 : paths.shape[1] - width // 2]
        windows = whole.unfold(1, self.chosen["window"], 1).mT
        return path_vectors(windows, bool(self.chosen.get("chord")))


class FineScale(Scale):
    """A short sequence of difference images, through the PCA of the hits and then LDA.

    With `change`, it also reads how each differs from the one before.
    """

    name = "fine"
    rooted = True
    """Whether it reads the roots of shrunken images, as those of format 1 do not."""

    def __init__(
        self, crop: int, size: int, length: int, delay: int, labels: int = 1, change: int = 0
    ) -> None:
        chosen = {"crop": crop, "size": size, "length": length, "delay": delay, "change": change}
        shown = window_offsets(length, delay)
        offsets = range(shown.start - change, shown.stop)
        super().__init__(chosen, offsets, (1 + change) * length * size * size, labels)

    def encode(self, images: Tensor) -> Tensor:
        """Crop and shrink windows `(..., 80, 80)` to `(..., size * size)`."""
        shrunken = image_vectors if self.rooted else downsample
        return shrunken(images, self.chosen["crop"], self.chosen["size"])

    def vectors(self, tape: HitTape, places: Tensor) -> Tensor:
        parts = (self._around(tape, tape.images, part) for part in places.split(64))
        return torch.cat([self._frames(self.encode(part)).flatten(1) for part in parts])

    def forward(self, paths: Tensor, images: Tensor) -> Tensor:
        """Score each whole window of encoded images `(batch, time, size * size)`."""
        kernel = self.projection.weight.unflatten(0, (self.chosen["length"], -1)).permute(2, 1, 0)
        return conv1d(self._frames(images).to(kernel).mT, kernel, self.projection.bias[0]).mT

    def _frames(self, images: Tensor) -> Tensor:
        return with_changes(images[:, 1:], images[:, :-1]) if self.chosen["change"] else images

    def _classifier(
        self, vectors: Tensor, samples: Samples, tape: HitTape
    ) -> tuple[Tensor, Tensor]:
        hits = vectors[tape.instants[samples.places] != NO_INSTANT]  # Not the frames beside them.
        pca = PCA(hits.shape[1], max(1, min(hits.shape[1], len(hits) - 1))).fit(hits)
        coordinates = pca(vectors)
        weight, bias = super()._classifier(coordinates, samples, tape)
        # Labels are learnt from the hits alone, which can support only the leading components.
        leading = max(1, len(hits) // 4)
        label_weight, label_bias = super()._classifier(coordinates[:, :leading], samples, tape)
        weight[:, 1:] = 0
        weight[:leading, 1:], bias[:, 1:] = label_weight[:, 1:], label_bias[:, 1:]
        return pca.weight @ weight, pca.bias @ weight + bias


SCALES: dict[str, type[CoarseScale | FineScale]] = {"coarse": CoarseScale, "fine": FineScale}
