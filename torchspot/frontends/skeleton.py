"""What training data reveal about an unknown skeleton."""

import torch
from torch import Tensor

from torchspot.errors import InputError


def point_layout(frames: Tensor, layout: str | None) -> tuple[int, int]:
    """Return a point's values and coordinates, for frames `(time, points, 2 to 4)` or flat.

    A value after the coordinates is a tracker's confidence.
    """
    if layout:
        return len(layout), len(layout.removesuffix("c"))
    if frames.ndim == 3 and frames.shape[2] in (2, 3, 4):
        width = frames.shape[2]
    else:
        widths = [width for width in (2, 3, 4) if frames.ndim == 2 and frames.shape[1] % width == 0]
        if not widths:
            raise InputError(
                "A pose is (points, 2), (points, 3), or a row of each point's x, y and perhaps z, "
                f"not {tuple(frames.shape[1:])}. For other data use --features signal."
            )
        width = min(widths, key=lambda width: _scatter(frames.unflatten(1, (-1, width))))
    values = frames.reshape(-1, width)
    known = values[values.isfinite().all(1)]
    if len(known) == 0:
        raise InputError("No point is ever known. Check that the recordings hold poses.")
    share = known[:, -1].min() >= 0 and known[:, -1].max() <= 1
    in_pixels = known[:, :2].abs().mean() > 5
    return width, 3 if width == 4 else 2 if share and in_pixels else width


def _scatter(points: Tensor) -> float:
    """A body moves as a whole, so the right layout leaves least movement about its centre."""
    if points.shape[1] < 2:
        return 1.0
    moved = points - points.nanmean(0)
    within = (moved - moved.nanmean(1, keepdim=True)).square().nanmean()
    unbiased = points.shape[1] / (points.shape[1] - 1)
    # A wider point fits at least as well by chance, so it has to be clearly better.
    return float(unbiased * within / moved.square().nanmean()) + 0.01 * points.shape[2]


def landmarks(shapes: Tensor, most: int) -> Tensor:
    """Pick points that lie far from each other in shapes `(time, points, coordinates)`."""
    tracks = shapes.transpose(0, 1).flatten(1)
    distances = torch.cdist(tracks, tracks)
    chosen = [int(distances.sum(1).argmax())]
    while len(chosen) < min(most, len(tracks)):
        gaps = distances[chosen].amin(0)
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    return torch.tensor(sorted(chosen))


def bone_weights(distances: Tensor, bones: int) -> Tensor:
    """Weigh point pairs so that their distances `(time, pairs)` sum to a size that pose spares.

    Rigid pairs keep their ratios whatever the subject's size, so they are found by turns: the pairs
    steadiest against the present size define the next one.
    """
    logs = distances.clamp_min(1e-6 * float(distances.max()) + 1e-30).log()
    weights = torch.ones_like(logs[0])
    for _ in range(4):
        ratios = logs - (distances @ weights).clamp_min(1e-30).log()[:, None]
        unsteadiness = (ratios - ratios.median(0).values).abs().mean(0)
        weights = torch.zeros_like(weights)
        weights[unsteadiness.argsort()[:bones]] = 1
    return weights * (distances.mean(1) / (distances @ weights)).nanmedian().nan_to_num(1.0)
