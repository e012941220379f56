"""`torchspot info`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from torchspot.cli.common import AsJson


def info(
    model: Annotated[Path, typer.Argument(help="A checkpoint.")],
    as_json: AsJson = False,
) -> None:
    """Describe a checkpoint."""
    from torchspot.io.checkpoint import describe

    description = describe(model)
    if as_json:
        typer.echo(json.dumps(description, indent=2))
    else:
        print_description(description)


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


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
