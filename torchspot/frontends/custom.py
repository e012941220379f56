"""A user's own module as the front end."""

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.recording import Times

VALUES_AT_ONCE = 1 << 22


class CustomFrontEnd(FrontEnd):
    """Applies a module that maps a batch of frames `(frames, ...)` to `(frames, features)`.

    Frames reach it as the recording holds them, so images are uint8 `(height, width, 3)`.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.kind = "identity" if type(module) is nn.Identity else "custom"

    def forward(self, frames: Tensor, times: Times, state: None = None) -> tuple[Tensor, None]:
        flat = frames.flatten(0, 1)
        flat = flat.float() if flat.is_floating_point() else flat
        at_once = max(1, VALUES_AT_ONCE // flat[0].numel())
        batches = [flat] if torch.compiler.is_compiling() else flat.split(at_once)
        features = torch.cat([self.module(batch) for batch in batches])
        if features.shape[0] != flat.shape[0]:
            raise InputError(f"The front end made {len(features)} rows of {len(flat)} frames.")
        return features.reshape(*frames.shape[:2], -1).float(), None

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        return measurements


def as_frontend(module: nn.Module | None) -> FrontEnd:
    """Wrap a plain module. Without one, the frames are the features."""
    if isinstance(module, FrontEnd):
        return module
    return CustomFrontEnd(nn.Identity() if module is None else module)
