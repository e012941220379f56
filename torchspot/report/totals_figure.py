"""A summary as a picture."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from torchspot.report.names import short_names
from torchspot.report.style import curve_name, verbatim

PANELS = {"per_minute": ("Events a minute", 1), "share": ("Share of the time (%)", 100)}
"""Each column's title, and the factor of its figures."""

WITHOUT_LENGTHS = {"count": ("Events", 1)}

MOST_ROWS, MOST_COLUMNS = 60, 30
"""With more, only some are named, and the cells have their colour alone."""

LONGEST_NAME = 40


def summary_figure(table: pd.DataFrame) -> Figure:
    """Draw a `summary`: recordings and actors down, labels across, and darker for more."""
    blank = pd.Series("", table.index)
    files, actors = (table.get(name, blank).fillna("") for name in ("file", "actor"))
    down, keys = pd.factorize(pd.MultiIndex.from_arrays([files, actors]))
    across, labels = pd.factorize(table["label"].fillna("no events"))
    shown = short_names([file for file, _ in keys])
    rows = [curve_name(file, actor or None) for file, (_, actor) in zip(shown, keys, strict=True)]

    panels = PANELS if table["observed_s"].notna().all() else WITHOUT_LENGTHS
    height, width = min(len(rows), MOST_ROWS), min(len(labels), MOST_COLUMNS)
    size = 3 + len(panels) * max(2.5, 0.5 * width), 2.2 + 0.28 * height
    figure = Figure(figsize=size, layout="constrained")
    subplots = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (column, (title, factor)) in zip(subplots, panels.items(), strict=True):
        values = np.full((len(rows), len(labels)), np.nan)
        values[down, across] = factor * table[column]
        _draw_cells(axes, values)
        axes.set_title(title, loc="left")
        places, names = _ticks([*labels], MOST_COLUMNS)
        axes.set_xticks(places, names, rotation=45, ha="right", **verbatim(*names))
    places, names = _ticks(rows, MOST_ROWS)
    subplots[0].set_yticks(places, names, **verbatim(*names))
    return figure


def _draw_cells(axes: Axes, values: np.ndarray) -> None:
    most = np.nan_to_num(values).max(initial=0) or 1
    image = axes.imshow(values, cmap="Blues", vmin=0, vmax=most, aspect="auto")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(values) > MOST_ROWS or values.shape[1] > MOST_COLUMNS:
        axes.figure.colorbar(image)
        return
    for row, column in np.argwhere(np.isfinite(values)):
        value = values[row, column]
        text = f"{value:.0f}" if value >= 10 else f"{value:.2g}"
        colour = "white" if value > 0.6 * most else "black"
        axes.text(column, row, text, color=colour, ha="center", va="center", size="small")


def _ticks(names: list[str], most: int) -> tuple[range, list[str]]:
    places = range(0, len(names), -(-len(names) // most))
    shown = (names[place] for place in places)
    return places, [x if len(x) <= LONGEST_NAME else f"…{x[1 - LONGEST_NAME :]}" for x in shown]
