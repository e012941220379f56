"""A user's own module or class as the front end."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.recording import Times

VALUES_AT_ONCE = 1 << 22

CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, dict)}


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


def attributes_of(frontend: FrontEnd) -> dict[str, Any]:
    """Return what a user's front end has beside its `config`, and the form of its own buffers."""
    if type(frontend).__module__.startswith("torchspot."):
        return {}
    plain, unsaved, stored = {}, [], frontend.state_dict()
    own = dict(frontend.named_buffers(recurse=False, remove_duplicate=False))
    names = (vars(frontend).keys() - vars(nn.Module())) | (own.keys() - stored)
    for name in sorted(names - {*frontend.config()}):
        try:
            plain[name] = json.dumps(_encoded(getattr(frontend, name)))  # JSON has no infinity.
        except TypeError:
            unsaved.append(name)
    buffers = {name: [[*own[name].shape], _type_name(own[name])] for name in own if name in stored}
    return {"plain": plain, "buffers": buffers, "unsaved": unsaved}


def restore_attributes(frontend: FrontEnd, attributes: dict[str, Any]) -> None:
    """Give a user's front end its `attributes_of`, and buffers that are yet to be loaded."""
    if not attributes or type(frontend).__module__.startswith("torchspot."):
        return
    for name in attributes["unsaved"]:
        if getattr(frontend, name, None) is None:
            raise InputError(
                f"The front end's attribute {name!r} is no number, text, tensor or array, so it "
                "was not saved. Set it on a new front end, and give that as load(frontend=)."
            )
    for name, text in attributes["plain"].items():
        if isinstance(value := _decoded(json.loads(text)), Tensor):
            vars(frontend).pop(name, None)  # As a buffer, it follows the model to its device.
            frontend.register_buffer(name, value, persistent=False)
        else:
            vars(frontend)[name] = value
    for name, (shape, kind) in attributes["buffers"].items():
        vars(frontend).pop(name, None)
        frontend.register_buffer(name, torch.zeros(shape, dtype=getattr(torch, kind)))


def _type_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _encoded(value: Any) -> Any:
    """Return a plain value as it is, and any other as a list that begins with its type."""
    if isinstance(value, Tensor) and not value.is_complex():
        return ["tensor", value.tolist(), _type_name(value)]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "buif":
        return ["array", value.tolist(), value.dtype.name]
    if type(value) in CONTAINERS.values():
        items = value.items() if isinstance(value, dict) else value
        return [type(value).__name__, *map(_encoded, items)]
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(f"{type(value)} is no plain value.")


def _decoded(value: Any) -> Any:
    match value:
        case ["tensor", values, kind]:
            return torch.tensor(values, dtype=getattr(torch, kind), device="cpu")
        case ["array", values, kind]:
            return np.array(values, kind)[()]
        case [container, *items]:
            return CONTAINERS[container](map(_decoded, items))
    return value
