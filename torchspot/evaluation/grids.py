"""A user's grid of settings, and the choice of the best row in its results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from torchspot.errors import InputError
from torchspot.lazy import pd

Share = Callable[["pd.DataFrame"], "pd.DataFrame"]
"""Picks the rows of settings that this process is to rate."""

MOST_VALUES = 10_000
SEQUENCES = ("hand_box", "scales", "paper.fillers")
"""One value of these is itself a list, so it takes a list of lists to vary them."""


def split_grid(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Part a grid into its fixed settings and its axes, both by dotted names.

    >>> split_grid({"seed": 1, "paper": {"peak_after": {"from": 1, "to": 5, "step": 2}}})
    ({'seed': 1}, {'paper.peak_after': [1, 3, 5]})
    """
    fixed, axes = {}, {}
    for name, value in _flat(values):
        if isinstance(value, Mapping):
            value = _range(name, value)
        elif isinstance(value, np.ndarray):
            value = value.tolist()
        listed = isinstance(value, list | tuple | range)
        if listed and not 0 < len(value[: MOST_VALUES + 1]) <= MOST_VALUES:
            raise InputError(f"Give the setting {name} from 1 to {MOST_VALUES:,} values.")
        if listed and any(isinstance(one, Mapping) for one in value):
            raise InputError(
                f"{name} is a list of tables. Write one table, with a list or a range for each "
                "setting that varies."
            )
        if not listed or (name in SEQUENCES and not isinstance(value[0], list | tuple)):
            fixed[name] = value
        else:
            axes[name] = [tuple(one) if isinstance(one, list) else one for one in value]
    return fixed, axes


def nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted names into tables.

    >>> nested({"paper.peak_after": 3, "seed": 1})
    {'paper': {'peak_after': 3}, 'seed': 1}
    """
    tables: dict[str, Any] = {}
    for name, value in settings.items():
        table, dot, key = name.partition(".")
        if dot and table in settings:
            raise InputError(f"{table} is both a value and a table of settings. Remove one.")
        (tables.setdefault(table, {}) if dot else tables)[key or name] = value
    return tables


def best_row(table: pd.DataFrame, settings: Sequence[str], figure: str) -> pd.DataFrame:
    """Return the row with the highest figure, as a table.

    Of equals, that with the best neighbours wins: the edge of a plateau is the first to fail.

    >>> best_row(pd.DataFrame({"a": range(5), "f1": [0, 1, 1, 1, 0]}), ["a"], "f1").a.item()
    2
    """
    varied = [name for name in settings if table[name].nunique() > 1]
    support = 0 * table[figure]
    for name in table[varied].select_dtypes("number").columns:
        support += _neighbours(table, varied, name, figure)
    return table.iloc[np.lexsort((-support.round(9), -table[figure].round(9)))[:1]]


def central_best_row(table: pd.DataFrame, settings: Sequence[str], figure: str) -> pd.DataFrame:
    """Return `best_row`, and where the neighbours are equal too, the row amid the best ones.

    >>> central_best_row(pd.DataFrame({"a": [1, 2, 90], "f1": 1}), ["a"], "f1").a.item()
    2
    """
    places = table[[*settings]].select_dtypes("number").rank(method="dense")
    figures = table[figure].round(9)
    offsets = (places - places[figures == figures.max()].mean()) / places.max()
    return best_row(table.iloc[(offsets**2).sum(axis=1).argsort(kind="stable")], settings, figure)


def steadied(
    table: pd.DataFrame, settings: Sequence[str], axes: Sequence[str], figure: str
) -> pd.DataFrame:
    """Average a figure with those of the settings on either side, along each of the `axes` in turn.

    Where a few errors decide among many rows, the best of these is less often a lucky one.

    >>> steadied(pd.DataFrame({"a": [1, 2, 3], "f1": [0, 4, 8]}), ["a"], ["a"], "f1").f1.tolist()
    [1.0, 4.0, 7.0]
    """
    for axis in axes:
        sides = _neighbours(table, settings, axis, figure)
        table = table.assign(**{figure: table[figure] / 2 + sides / 4})
    return table


def winning_edges(
    table: pd.DataFrame, best: pd.DataFrame, settings: Sequence[str], figure: str
) -> dict[str, float]:
    """Return the settings whose value in the row `best` ends its axis and beats every inner one.

    >>> table = pd.DataFrame({"a": [1, 2, 3], "f1": [0.7, 0.8, 0.9]})
    >>> winning_edges(table, table[2:], ["a"], "f1")
    {'a': 3}
    """
    edges = {}
    for name, values in table[[*settings]].select_dtypes("number").items():
        inner = table[figure][values.between(values.min(), values.max(), inclusive="neither")]
        value = best[name].item()
        if pd.notna(value) and len(inner) and best[figure].item() > inner.max() + 1e-9:
            edges[str(name)] = value
    return edges


def _neighbours(table: pd.DataFrame, settings: Sequence[str], axis: str, figure: str) -> pd.Series:
    """Sum the figures on either side of each row along an axis. Beyond its ends, a row's own."""
    others = [name for name in settings if name != axis] or np.zeros(len(table))
    lines = table.sort_values(axis).groupby(others, sort=False, dropna=False)[figure]
    return lines.shift(1).fillna(table[figure]) + lines.shift(-1).fillna(table[figure])


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping) and not value.keys() & {"from", "to", "step"}:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _range(name: str, given: Mapping[str, Any]) -> list[float]:
    bounds = {"step": 1, **given}
    numbers = all(isinstance(x, int | float) and math.isfinite(x) for x in bounds.values())
    if bounds.keys() != {"from", "to", "step"} or not numbers or bounds["step"] <= 0:
        raise InputError(
            f"The range of {name} is {dict(given)}. Write {{ from = 0, to = 10, step = 2 }}, with "
            "numbers and a positive step."
        )
    first, step = bounds["from"], bounds["step"]
    if bounds["to"] < first:
        raise InputError(f"The range of {name} is {dict(given)}. Put the smaller number first.")
    steps = np.clip((bounds["to"] - first) / step + 1e-9, -1, MOST_VALUES)
    return [round(first + step * number, 12) for number in range(math.floor(steps) + 1)]
