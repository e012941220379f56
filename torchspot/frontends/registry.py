"""Front ends by name."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.recording import Recording

KINDS = ("hand", "motion", "mask", "pose", "signal")


def make_frontend(kind: str, **config: Any) -> FrontEnd:
    """Construct a built-in front end."""
    if kind not in KINDS:
        raise InputError(f"There is no front end {kind!r}. There are: {', '.join(KINDS)}.")
    module = import_module(f"torchspot.frontends.{kind}")
    return getattr(module, f"{kind.title()}FrontEnd")(**config)


def suitable_kinds(recordings: Sequence[Recording]) -> list[str]:
    """Return the kinds of front end that suit the recordings, best guess first."""
    for recording in recordings:
        if (chunk := next(recording.chunks(max_side=64), None)) is not None:
            break
    else:
        raise InputError("The recordings hold no frames.")
    shape = chunk.frames.shape[1 + bool(recording.actors) :]
    if suggestion := getattr(recording, "suggested_features", None):
        return [suggestion]
    if len(shape) == 1:
        return ["signal"]
    # Pictures with their colour axis first go the way of images too, where they get a remedy.
    sides = shape[1:3] if len(shape) > 2 and shape[0] in (1, 3) else shape[:2]
    is_image = chunk.frames.dtype in (torch.uint8, torch.bool) or min(sides) >= 16
    if shape[-1] <= 4 and (len(shape) == 2 or not is_image):
        return ["pose"]
    if not is_image:
        return ["signal"]
    from torchspot.frontends.choice import video_kinds

    return video_kinds(recordings)
