"""`torchspot demo`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from torchspot.cli.options import Device, chosen_device
from torchspot.cli.printing import note, print_description, print_score, progress_bars


def demo(
    subject: Annotated[
        Literal["gestures", "hits"], typer.Argument(help="What to render.")
    ] = "gestures",
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("demo"),
    device: Device = None,
) -> None:
    """Render video, train on it, spot in unseen video, and show how well that went."""
    from torchspot.demo import FILES, run_demo

    with progress_bars() as progress:
        model, result = run_demo(subject, out, chosen_device(device), progress)
    print_description(model.describe())
    typer.echo("\nOn rendered video that the model had not seen:")
    print_score(result)
    note(f"Wrote {', '.join(FILES)} to {out}")
