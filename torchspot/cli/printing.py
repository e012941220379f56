"""Results go to standard output, and notes and progress to standard error."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from torchspot.distributed import rank
from torchspot.progress import Progress

if TYPE_CHECKING:
    from torchspot.evaluation.metrics import Counts, Rates, Score


def note(message: str) -> None:
    """Print what is no result."""
    typer.echo(message, err=True)


@contextmanager
def progress_bars(shown: bool = True) -> Iterator[Progress]:
    """Show the running task as a bar on standard error, if that is a terminal."""
    from rich import progress

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not (shown and console.is_terminal and rank() == 0),
        redirect_stdout=False,
    ) as bars:
        bar = bars.add_task("", visible=False)

        def report(task: str, done: float, total: float | None) -> None:
            if bars.tasks[0].description != task:
                bars.reset(bar, description=task, visible=True)
            bars.update(bar, completed=done, total=total)

        yield report


def print_json(result: Mapping[str, Any]) -> None:
    """Print a result for other programs."""
    typer.echo(json.dumps(result, indent=2))


def print_description(description: dict[str, Any]) -> None:
    """Print a model's facts, then what its training found."""
    facts = {name: value for name, value in description.items() if value is not None}
    sentences = facts.pop("training", [])
    width = max(map(len, facts))
    for name, value in facts.items():
        shown = ", ".join(map(_shown, value)) if isinstance(value, list) else _shown(value)
        typer.echo(f"{name:<{width}}  {shown}")
    if sentences:
        typer.echo("\n" + "\n".join(sentences))


def print_score(
    result: "Score",
    *,
    map_iou: Mapping[float, float] | None = None,
    map_tolerance_s: Mapping[float, float] | None = None,
) -> None:
    """Print a row for each class, the total and the mean, then every other known figure."""
    rules = (result.iou, "IoU >= {:g}"), (result.tolerance_s, "within {:g} s")
    rule = ", or ".join(text.format(limit) for limit, text in rules if limit is not None)
    table = _counts_table(f"class ({rule})")
    for label, counts in result.classes.items():
        table.add_row(Text(label), *_counts(counts), *_rates(counts))
    table.add_section()
    table.add_row("total", *_counts(result.total), *_rates(result.total), style="bold")
    table.add_row("mean over classes", *4 * [""], *_rates(result.mean))
    Console().print(table)

    figures: dict[str, object] = {}
    for name, values in {"mAP at IoU": map_iou, "mAP within seconds": map_tolerance_s}.items():
        if values:
            figures[name] = "  ".join(f"{limit:g}: {ap:.3f}" for limit, ap in values.items())
    if result.false_per_hour is not None:
        figures["false per hour"] = f"{result.false_per_hour:.1f} (in {result.hours:.3g} h)"
    for name, delay in {"end": result.end_delay, "emission": result.emission_delay}.items():
        if delay:
            figures[f"delay of {name}"] = "mean {:.3f} s, median {:.3f} s, max {:.3f} s".format(
                *delay
            )
    print_figures(figures)


def print_parts(parts: Mapping[str, "Score"]) -> None:
    """Print the total of each held-out person or fold."""
    table = _counts_table("held out")
    for name, part in parts.items():
        table.add_row(Text(name), *_counts(part.total), *_rates(part.total))
    Console().print(table)


def print_figures(figures: Mapping[str, object]) -> None:
    """Print names beside their values, leaving out those that are None."""
    table = Table(box=None, show_header=False)
    for name, value in figures.items():
        if value is not None:
            table.add_row(
                Text(name), Text(f"{value:.4f}" if isinstance(value, float) else str(value))
            )
    Console().print(table)


def _counts_table(title: str) -> Table:
    headings = ("true", "found", "missed", "false", "precision", "recall", "F1")
    return Table(
        Column(title, overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in headings),
        box=box.HORIZONTALS,
        pad_edge=False,
        collapse_padding=True,
    )


def _counts(counts: "Counts") -> list[str]:
    return [str(n) for n in (counts.true, counts.found, counts.missed, counts.false)]


def _rates(rates: "Counts | Rates") -> list[str]:
    return [f"{rate:.3f}" for rate in (rates.precision, rates.recall, rates.f1)]


def _shown(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:g}" if abs(value) < 1000 else str(round(value, 3)).removesuffix(".0")
