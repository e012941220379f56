"""Libraries that load on first use, since no command should wait for what it may never need."""

from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["pd", "torch"]


class _OnFirstUse:
    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _module(self) -> ModuleType:
        return import_module(self._name)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._module, attribute)


if TYPE_CHECKING:
    import pandas as pd
    import torch
else:
    pd, torch = _OnFirstUse("pandas"), _OnFirstUse("torch")
