import numpy as np
import pytest
import torch

from torchspot.recording import ArrayRecording


@pytest.fixture
def walkers():
    """Film upright figures, 9 x 25 pixels, along paths `(time, people, 2)`; NaN is out of view."""

    def film(paths, colours=((200, 30, 30), (30, 30, 200), (20, 20, 20))):
        frames = np.random.default_rng(0).integers(120, 132, (len(paths), 64, 128, 3), np.uint8)
        for frame, places in zip(frames, paths, strict=True):
            for place, colour in zip(places, colours, strict=False):
                if np.isfinite(place).all():
                    x, y = place.round().astype(int)
                    frame[y - 12 : y + 13, max(x - 4, 0) : max(x + 5, 0)] = colour
        return ArrayRecording(torch.from_numpy(frames), fps=25)

    return film
