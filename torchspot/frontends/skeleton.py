"""What training data reveal about an unknown skeleton."""

import torch
from torch import Tensor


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
