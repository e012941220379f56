"""Checkpoints: one safetensors file, with the model's structure as JSON in its metadata."""

import inspect
import json
import math
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from torchspot.errors import InputError, named_errors
from torchspot.hmm.bank import HMMBank
from torchspot.io.atomic import write
from torchspot.io.checkpoint_file import FORMAT_VERSION, KEY, MALFORMED, opened
from torchspot.ops.devices import supported
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.migration import STRUCTURE, upgraded

CLASSES = {"gestures": "GestureSpotter", "hits": "HitDetector"}


def save(model: Detector | HMMBank, path: Path | str) -> None:
    """Write a fitted model or a bank. A write that fails leaves an earlier file whole."""
    if not isinstance(model, Detector | HMMBank) or not model.labels:
        raise InputError("Only a fitted model or a bank can be saved.")
    if not all(isinstance(label, str) for label in model.labels):
        raise InputError(f"A checkpoint's labels are text, but the bank has {model.labels}.")
    tensors = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in model.state_dict().items()
        if name != STRUCTURE
    }
    if unusable := _unusable(tensors):
        raise InputError(f"The model's {unusable[0]} holds NaN or infinite values. Train it again.")
    header = {
        "format_version": FORMAT_VERSION,
        "kind": model.kind,
        "config": model.config(),
        "description": model.describe(),
    }
    write(path, safetensors.torch.save(tensors, {KEY: json.dumps(header)}))


def load(path: Path | str, device: torch.device | str = "cpu", **modules: nn.Module) -> Any:
    """Read a model or a bank onto a device, wherever it was trained. No code in the file is run.

    `path` may be the name of a ready model, such as `"badminton_hits"`.

    One built around modules of your own needs new instances of them, as `frontend=` and
    `emissions=`. Their weights are loaded from the file.
    """
    device = supported(device)
    with opened(path, "pt") as (header, file):
        # The file is mapped, so tensors that are not copied would change with it.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    with named_errors(str(path)):
        try:
            kind, config = header["kind"], header["config"]
            if kind != HMMBank.kind:
                config, tensors = upgraded(config, tensors)
            # A first build without storage keeps a forged size from allocating anything.
            with torch.device("meta"):
                outline = _built(kind, config, modules)
            _check_tensors(outline, tensors)
            with torch.random.fork_rng(devices=[]):
                model = _built(kind, config, modules)
            if {t.dtype for t in tensors.values() if t.is_floating_point()} == {torch.float64}:
                model.double()
            model.load_state_dict(model.state_dict() | tensors)
        except InputError:
            raise
        except MALFORMED as error:
            raise InputError(f"{path} is a damaged checkpoint. Train the model again.") from error
    return model.to(device).eval()


def load_detector(path: Path | str, device: torch.device) -> Detector:
    """Read a model that finds events, which a bank alone does not."""
    model = load(path, device)
    if not isinstance(model, Detector):
        raise InputError(
            f"{path} holds a bank alone, which only classifies clips. To find events with it, "
            "save torchspot.GestureSpotter(fps, bank=bank)."
        )
    return model


def _built(kind: str, config: dict[str, Any], modules: dict[str, nn.Module]) -> Detector | HMMBank:
    """Construct what `config` describes, around the user's modules, with tensors yet to load."""
    if kind == HMMBank.kind:
        return _with_modules(HMMBank.from_config, config, modules)
    model = getattr(import_module("torchspot"), CLASSES[kind])()
    _with_modules(model.configure, config, modules)
    return model


def _with_modules(build: Callable[..., Any], config: Any, modules: dict[str, nn.Module]) -> Any:
    if unknown := set(modules) - set(inspect.signature(build).parameters):
        raise InputError(f"This kind of model takes no module as {min(unknown)}=.")
    return build(config, **modules)


def _check_tensors(outline: Detector | HMMBank, tensors: dict[str, Tensor]) -> None:
    wanted, given = (
        {name: (t.shape, t.is_floating_point() or t.dtype) for name, t in each if name != STRUCTURE}
        for each in (outline.state_dict().items(), tensors.items())
    )
    if differing := [name for name in wanted | given if wanted.get(name) != given.get(name)]:
        raise InputError(
            f"The tensor {differing[0]} does not fit the model. The checkpoint is damaged, or a "
            "module that you passed differs from the one that was saved."
        )
    if not outline.labels or _unusable(tensors):
        raise ValueError("The model is untrained, or holds NaN.")


def _unusable(tensors: dict[str, Tensor]) -> list[str]:
    """Name the tensors with NaN or `inf`. A log-probability or a mask may hold `-inf`."""
    return [n for n, t in tensors.items() if t.is_floating_point() and not (t < math.inf).all()]
