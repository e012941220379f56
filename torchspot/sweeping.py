"""Rating every combination of some settings on held-out data, and training the best."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from torchspot.detection.base import Detector, Source, checked_rate
from torchspot.detection.summary import Validation
from torchspot.distributed import spread, world_size
from torchspot.errors import InputError
from torchspot.evaluation.grids import central_best_row, nested, split_grid, winning_edges
from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import has_instants
from torchspot.evaluation.search import check_count
from torchspot.events import Event
from torchspot.gestures.sweep import GestureSweep
from torchspot.hits.trials import HitSweep
from torchspot.progress import Progress, silent

MOST_TRAININGS = 2_000


class Sweep(NamedTuple):
    """What a sweep found."""

    table: pd.DataFrame
    """A row for each setting: the columns named in `swept`, then its held-out figures."""
    swept: list[str]
    figure: str
    """The column by which the best was chosen."""
    best: pd.DataFrame
    """The chosen row, or for the preset pers one for each scale."""
    settings: dict[str, Any]
    """The chosen and the fixed settings, by dotted names."""
    model: Detector
    """Trained with those settings on all of the recordings."""
    validation: Validation
    skipped: list[str]
    """Why some settings could not be trained."""
    edges: dict[str, float]
    """The chosen values that end their axis and beat all inner ones. Better may lie beyond."""


class Plan(NamedTuple):
    """A checked grid: what is fixed, what needs a training for each value, and what is a batch."""

    kind: type[GestureSweep | HitSweep]
    fixed: dict[str, Any]
    looped: dict[str, list[Any]]
    batched: dict[str, list[Any]]


def plan(grid: Mapping[str, Any], labels: Sequence[Sequence[Event]], split: bool = False) -> Plan:
    """Check a grid before any recording is read. Instants call for a hit detector."""
    kind = HitSweep if has_instants(Comparison(events, []) for events in labels) else GestureSweep
    fixed, axes = split_grid(grid)
    if "preset" in axes:
        raise InputError("Presets have different settings and figures. Sweep one at a time.")
    if fixed.get("preset") == ("morguet-lang" if kind is HitSweep else "pers"):
        raise InputError(
            f"The preset {fixed['preset']} does not suit these labels: morguet-lang learns from "
            "intervals, and pers from instants."
        )
    if split and not fixed.get("preset"):
        raise InputError(
            "The default models always hold out every fold. Only a preset has a split."
        )
    kind.settings.checked(nested(fixed))
    for name, values in axes.items():
        for number, value in enumerate(values):
            checked = kind.settings.checked(nested(fixed | {name: value}))
            if isinstance(value, str) and kind is GestureSweep:
                values[number] = attrgetter(name)(checked)  # A number may be in quotes.
        kind.check_axis(name, fixed.get("preset"))
    # Those that change how recordings are read vary slowest, so that one reading serves many.
    order = sorted(axes, key=lambda name: name not in kind.reading)
    axes = {name: [*dict.fromkeys(axes[name])] for name in order}
    looped = {name: values for name, values in axes.items() if not kind.is_batched(name)}
    batched = {name: values for name, values in axes.items() if name not in looped}

    trainings = math.prod(map(len, looped.values()))
    tables = nested(batched).values() if kind is HitSweep else [batched]
    check_count(trainings, MOST_TRAININGS, "trainings")
    check_count(trainings * sum(math.prod(map(len, table.values())) for table in tables))
    return Plan(kind, fixed, looped, batched)


def sweep(
    grid: Mapping[str, Any],
    recordings: Sequence[Source],
    labels: Sequence[Sequence[Event]],
    *,
    fps: float | None = None,
    subjects: Sequence[str | None] | None = None,
    split: bool = False,
    device: torch.device | str = "cpu",
    progress: Progress = silent,
) -> Sweep:
    """Rate each combination of a grid's settings on held-out folds, and train the best on all.

    `grid` holds a model's settings, each as a value, a list, a `range` or a table of `from`, `to`
    and `step`. With `split` a preset holds out only one fold, by default a quarter. Under
    `torchrun` the processes share the work, and each returns the whole result.
    """
    kind, fixed, looped, batched = plan(grid, labels, split)
    trials = kind((recordings, labels, subjects), checked_rate(fps), torch.device(device), progress)
    loops = [dict(zip(looped, values, strict=True)) for values in product(*looped.values())]
    # With fewer trainings than processes, several share each one's batch.
    shares = max(1, world_size() // len(loops))

    def rate(job: tuple[dict[str, Any], int]) -> tuple[pd.DataFrame, Validation] | InputError:
        loop, share = job

        def own(rows: pd.DataFrame) -> pd.DataFrame:
            return rows.iloc[len(rows) * share // shares : len(rows) * (share + 1) // shares]

        try:
            table, validation = trials.rate(nested(fixed | loop), batched, own, split)
        except InputError as error:
            where = ", ".join(f"{name} = {value}" for name, value in loop.items())
            return InputError(f"With {where}: " * bool(loop) + str(error))
        return table.assign(**{name: [x] * len(table) for name, x in loop.items()}), validation

    results = spread(rate, [*product(loops, range(shares))])
    skipped = [*dict.fromkeys(str(one) for one in results if isinstance(one, InputError))]
    rated = [one for one in results if not isinstance(one, InputError) and len(one[0])]
    if not rated:
        raise InputError(skipped[0])
    tables, validations = zip(*rated, strict=True)
    table = pd.concat(tables, ignore_index=True)
    swept = [*looped, *(str(name) for name in table if kind.is_batched(str(name)))]
    table = table[[*swept, *table.columns.difference(swept, sort=False)]]
    if "scale" in table:
        table = table.sort_values("scale", kind="stable", ignore_index=True)
        figure, best = "total_rate", _best_scales(table, [*looped], swept)
    else:
        figure, best = "f1", central_best_row(table, swept, "f1")
    chosen = (pair for row in best[swept].to_dict("records") for pair in row.items())
    settings = fixed | {str(name): value for name, value in chosen if pd.isna(value) is False}
    model = trials.fit(nested(settings))
    edges = _edges(table, best, swept, figure)
    return Sweep(table, swept, figure, best, settings, model, validations[0], skipped, edges)


def _best_scales(table: pd.DataFrame, looped: list[str], swept: list[str]) -> pd.DataFrame:
    """Return each scale's best row, under the shared settings that give their best mean."""
    choices = [
        pd.concat(
            [central_best_row(rows, swept, "total_rate") for _, rows in alike.groupby("scale")]
        )
        for _, alike in table.groupby(looped or np.zeros(len(table)), sort=False, dropna=False)
    ]
    means = [rows[:1].assign(total_rate=rows.total_rate.mean()) for rows in choices]
    return choices[
        central_best_row(pd.concat(means, ignore_index=True), looped, "total_rate").index[0]
    ]


def _edges(
    table: pd.DataFrame, best: pd.DataFrame, swept: list[str], figure: str
) -> dict[str, float]:
    """Compare each chosen row with those of its own scale, if there are scales."""
    ordered = [name for name in swept if name != "seed"]
    edges: dict[str, float] = {}
    for index in best.index:
        rivals = table[table.scale == best.scale[index]] if "scale" in table else table
        edges |= winning_edges(rivals, best.loc[[index]], ordered, figure)
    return edges
