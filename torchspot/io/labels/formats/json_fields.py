"""Typed access to parsed JSON, with messages that name the place."""

import json
from dataclasses import dataclass
from math import nan
from typing import Any

from torchspot.errors import InputError
from torchspot.io.labels.source import LabelSource


@dataclass(frozen=True)
class Node:
    """A JSON object at a place in a file. A field that is absent or null is empty."""

    source: LabelSource
    place: str
    fields: Any

    def __post_init__(self) -> None:
        if not isinstance(self.fields, dict):
            raise self.error("is no JSON object. Export the file again.")

    def get(self, key: str, kind: Any, default: Any) -> Any:
        """Return a field of this type."""
        value = self.fields.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.error(f"'{key}' cannot be {value!r:.40}. Correct it, or export it again.")
        return default if value is None else value

    def child(self, key: str) -> "Node":
        """Return an object inside this one."""
        return Node(self.source, self.place, self.get(key, dict, {}))

    def children(self, key: str, noun: str) -> list["Node"]:
        """Return the objects in a list, each placed by its number from 1."""
        items = enumerate(self.get(key, list, []), 1)
        return [Node(self.source, f"{self.place}, {noun} {at}", item) for at, item in items]

    def text(self, key: str) -> str:
        """Return a name, which may be written as a number."""
        return str(self.get(key, str | int, "")).strip()

    def number(self, key: str, least: float = 0, *, whole: bool = False) -> float:
        """Return a number, or NaN."""
        value = self.get(key, int | float, None)
        if value is not None and not (least <= value < 1e15 and not (whole and value % 1)):
            kind = "whole number" if whole else "number"
            raise self.error(f"'{key}' is {value!r:.40}. Give a {kind} from {least:g}.")
        return nan if value is None else value

    def error(self, problem: str) -> InputError:
        """Return an error that names this place."""
        return self.source.error(self.place, problem)


def roots(source: LabelSource, noun: str) -> list[Node]:
    """Return the objects in a file's list, or the only one."""
    try:
        items = json.loads(source.content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.path} is no whole JSON: {error}. Export it again.") from error
    items = items if isinstance(items, list) else [items]
    return [Node(source, f"{noun} {at}", item) for at, item in enumerate(items, 1)]


def present(**fields: object) -> dict[str, object]:
    """Return the fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}


def dumped(items: list[dict[str, object]]) -> str:
    """Return a file's text."""
    return json.dumps(items, indent=1, ensure_ascii=False) + "\n"
