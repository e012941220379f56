"""Rating every combination of some settings on held-out data, and training the best."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

import pandas as pd
import torch

from torchspot.distributed import spread, world_size
from torchspot.errors import InputError
from torchspot.evaluation.grids import nested, split_grid, winning_edges
from torchspot.evaluation.search import check_count
from torchspot.events import Event
from torchspot.frontends.registry import frontend_settings
from torchspot.models import new_model
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.settings import checked_rate
from torchspot.pipeline.summary import Validation, coverage
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, Source
from torchspot.training.labelled import Labelled
from torchspot.training.rating import DECISIONS
from torchspot.training.trainer import Trainer

PRESET_TABLES = {"paper": "morguet-lang", "coarse": "pers", "fine": "pers"}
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
    coverage: str
    """What the figures hold for."""
    skipped: list[str]
    """Why some settings could not be trained."""
    edges: dict[str, float]
    """The chosen values that end their axis and beat all inner ones. Better may lie beyond."""


class Plan(NamedTuple):
    """A checked grid: what is fixed, what needs a training for each value, and what is a batch."""

    model: Detector  # Unfitted, with the fixed settings.
    fixed: dict[str, Any]
    looped: dict[str, list[Any]]
    batched: dict[str, list[Any]]


def plan(
    grid: Mapping[str, Any],
    recordings: Sequence[Recording],
    labels: Sequence[Sequence[Event]],
    split: bool = False,
) -> Plan:
    """Check a grid before any recording is read."""
    fixed, axes = split_grid(grid)
    if "preset" in axes:
        raise InputError("Presets have different settings and figures. Sweep one at a time.")
    firsts = {name: values[0] for name, values in axes.items()}
    model = new_model(recordings, labels, None, nested(fixed | firsts))
    if split and not model.trainer.can_split:
        raise InputError(
            "The default models always hold out every fold. Only a preset has a split."
        )
    for name, values in axes.items():
        for number, value in enumerate(values):
            checked = model.settings_type.checked(nested(fixed | {name: value}))
            is_plain = "." not in name.removeprefix("paper.")
            if is_plain and isinstance(value, str) and not value.endswith("s"):
                values[number] = attrgetter(name)(checked)  # A number may be in quotes.
        _check_axis(name, fixed.get("preset"))
    # Those that change how recordings are read vary slowest, so that one reading serves many.
    reading = {"features", *frontend_settings()}
    order = sorted(axes, key=lambda name: name not in reading)
    axes = {name: [*dict.fromkeys(axes[name])] for name in order}
    looped = {name: values for name, values in axes.items() if not model.trainer.is_batched(name)}
    batched = {name: values for name, values in axes.items() if name not in looped}

    trainings = math.prod(map(len, looped.values()))
    # Each table of settings is searched on its own.
    tables = nested(
        {name if "." in name else f".{name}": x for name, x in batched.items()}
    ).values()
    check_count(trainings, MOST_TRAININGS, "trainings")
    check_count(trainings * sum(math.prod(map(len, table.values())) for table in tables))
    return Plan(model, fixed, looped, batched)


def _check_axis(name: str, preset: str | None) -> None:
    """Refuse to vary a setting that the model does not have."""
    if (owner := PRESET_TABLES.get(name.partition(".")[0], preset)) != preset:
        raise InputError(f'{name} belongs to the preset. Add preset = "{owner}".')
    if preset == "morguet-lang" and name in DECISIONS:
        raise InputError(
            f"{name} belongs to the default model. The preset has paper.entry_weight and "
            "paper.relative_threshold."
        )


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
    labelled = Labelled(recordings, labels, subjects, checked_rate(fps), torch.device(device))
    first, fixed, looped, batched = plan(grid, labelled.recordings, labelled.labels, split)

    def trainer(settings: dict[str, Any]) -> Trainer:
        model = type(first)(fps, **nested(settings)).to(device)
        return model.trainer(model, labelled, progress)

    loops = [dict(zip(looped, values, strict=True)) for values in product(*looped.values())]
    # With fewer trainings than processes, several share each one's batch.
    shares = max(1, world_size() // len(loops))

    def rate(job: tuple[dict[str, Any], int]) -> tuple[pd.DataFrame, str | None] | InputError:
        loop, share = job

        def own(rows: pd.DataFrame) -> pd.DataFrame:
            return rows.iloc[len(rows) * share // shares : len(rows) * (share + 1) // shares]

        try:
            table, examples = trainer(fixed | loop).rate(batched, own, split)
        except InputError as error:
            where = ", ".join(f"{name} = {value}" for name, value in loop.items())
            return InputError(f"With {where}: " * bool(loop) + str(error))
        table = table.assign(**{name: [x] * len(table) for name, x in loop.items()})
        return table, examples.folds.hindrance

    results = spread(rate, [*product(loops, range(shares))])
    skipped = [*dict.fromkeys(str(one) for one in results if isinstance(one, InputError))]
    rated = [one for one in results if not isinstance(one, InputError) and len(one[0])]
    if not rated:
        raise InputError(skipped[0])
    tables, hindrances = zip(*rated, strict=True)
    table = pd.concat(tables, ignore_index=True)
    swept = [*looped, *(str(name) for name in table if first.trainer.is_batched(str(name)))]
    table = table[[*swept, *table.columns.difference(swept, sort=False)]]
    best, figure = first.trainer.best(table, [*looped], swept), first.trainer.figure
    chosen = (pair for row in best[swept].to_dict("records") for pair in row.items())
    settings = fixed | {str(name): value for name, value in chosen if pd.isna(value) is False}
    (final := trainer(settings)).fit()
    edges: dict[str, float] = {}
    for row in (best.loc[[index]] for index in best.index):
        ordered = [name for name in swept if name != "seed"]
        edges |= winning_edges(final.rivals(table, row), row, ordered, figure)
    validation: Validation = "recordings" if hindrances[0] else "subjects"
    validation = "spliced" if final.detector.summary.validation == "spliced" else validation
    found = table, swept, figure, best, settings, final.detector
    return Sweep(*found, validation, coverage(validation, hindrances[0]), skipped, edges)
