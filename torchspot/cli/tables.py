"""Results as tables in the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from torchspot.evaluation.metrics import Counts, Rates, Score


def print_score(
    result: "Score",
    console: Console,
    *,
    map_iou: Mapping[float, float] | None = None,
    map_tolerance_s: Mapping[float, float] | None = None,
) -> None:
    """Print a row for each class, the total and the mean, then every other known figure."""
    rule = f"IoU >= {result.iou:g}" if result.iou else f"within {result.tolerance_s:g} s"
    table = _counts_table(f"class ({rule})")
    for label, counts in result.classes.items():
        table.add_row(Text(label), *_counts(counts), *_rates(counts))
    table.add_section()
    table.add_row("total", *_counts(result.total), *_rates(result.total), style="bold")
    table.add_row("mean over classes", *4 * [""], *_rates(result.mean))
    console.print(table)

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
    print_figures(figures, console)


def print_parts(parts: Mapping[str, "Score"], console: Console) -> None:
    """Print the total of each held-out person or fold."""
    table = _counts_table("held out")
    for name, part in parts.items():
        table.add_row(Text(name), *_counts(part.total), *_rates(part.total))
    console.print(table)


def print_figures(figures: Mapping[str, object], console: Console) -> None:
    """Print names beside their values, leaving out those that are None."""
    table = Table(box=None, show_header=False)
    for name, value in figures.items():
        if value is not None:
            table.add_row(
                Text(name), Text(f"{value:.4f}" if isinstance(value, float) else str(value))
            )
    console.print(table)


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
