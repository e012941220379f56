"""Libraries that load on first use, since `spot` should not wait for what it may never need."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["pd"]


class _OnFirstUse:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _OnFirstUse("pandas")
