"""A sweep's results as figures and files."""

import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from torchspot.io.atomic import atomic_path
from torchspot.io.checkpoint import save
from torchspot.report.style import BLUE
from torchspot.sweeping import Sweep

FILES = ("table.csv", "best.toml", "best.safetensors", "parameters.png", "detection.png")
COLUMNS = 4


def write_sweep(folder: Path, result: Sweep) -> None:
    """Write `FILES`. None is replaced until all are written."""
    with ExitStack() as stack:
        table, config, model, parameters, detection = (
            stack.enter_context(atomic_path(folder / name)) for name in FILES
        )
        result.table.to_csv(table, index=False)
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in result.settings.items())
        config.write_text("".join(lines), "utf-8")
        save(result.model, model)
        curves = parameters_figure(result.table, result.best, result.swept, result.figure)
        curves.savefig(parameters)
        detection_figure(result.table, result.best).savefig(detection)


def parameters_figure(
    table: pd.DataFrame, best: pd.DataFrame, settings: Sequence[str], rate: str
) -> Figure:
    """Draw a rate against each setting, with the others as they are in each row of `best`."""
    names, lines = [*settings], []
    for index in best.index:
        chosen = best.loc[[index], names].dropna(axis=1)
        same = pd.DataFrame({name: table[name].isin(chosen[name]) for name in chosen}, table.index)
        for name in chosen.columns:
            line = table[same.drop(columns=name).all(axis=1)].dropna(subset=[name])
            if len(line) > 1:
                lines.append((name, line, index))
    columns = min(COLUMNS, max(1, len(lines)))
    rows = max(1, math.ceil(len(lines) / columns))
    figure = Figure(figsize=(1 + 3 * columns, 3 * rows), layout="constrained")
    for number, (name, line, index) in enumerate(lines):
        axes = figure.add_subplot(rows, columns, number + 1, sharey=next(iter(figure.axes), None))
        numeric = name in line.select_dtypes("number")
        line = line.sort_values(name) if numeric else line
        values = line[name].astype(float) if numeric else line[name].map(str)
        axes.plot(values, line[rate], ".-" if numeric else "o", color=BLUE)
        axes.plot([values[index]], [line[rate][index]], "o", color="black")
        axes.set(xlabel=name, ylabel=rate)
    figure.suptitle("The others at their optimum" if lines else "No setting was varied")
    return figure


def detection_figure(table: pd.DataFrame, best: pd.DataFrame) -> Figure:
    """Draw each setting's detections against its false accepts, and the front that none beats."""
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots()
    if "hit_rate" in table:
        false, found = 1 - table.other_rate, table.hit_rate
        axes.set_xlabel("Share of other moments accepted")
    else:
        false, found = table.false_per_hour, table.recall
        axes.set_xlabel("False events an hour")
        axes.set_xscale("symlog", linthresh=max(1, false[false > 0].min()))
    points = pd.DataFrame({"false": false, "found": found, "scale": table.get("scale", "all")})
    for scale, own in points.drop_duplicates().groupby("scale"):
        front = own.groupby("false").found.max().cummax()
        (line,) = axes.step(front.index, front, where="post", label=f"{scale} settings")
        axes.plot(own.false, own.found, ".", color=line.get_color(), alpha=0.25, markersize=3)
    axes.plot(false[best.index], found[best.index], "o", color="black", label="chosen")
    if not false.any():
        axes.set(xlim=(-0.05, 1), xticks=[0, 1])
    axes.set(ylabel="Share detected", ylim=(0, 1.02))
    axes.legend(loc="lower right")
    return figure
