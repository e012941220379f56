"""`torchspot record`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.printing import note
from torchspot.errors import InputError


def record(
    labels: Annotated[list[str], typer.Argument(help="The names of the gestures.")],
    out: Annotated[Path, typer.Option(help="The folder for the video and labels.csv.")],
    camera: Annotated[str, typer.Option(help="A camera's number, or a video in its place.")] = "0",
    repeats: Annotated[int, typer.Option(min=1, max=1000, help="Examples of each gesture.")] = 8,
    seconds: Annotated[float, typer.Option(help="The time for one gesture.")] = 2.0,
    countdown: Annotated[float, typer.Option(help="Seconds to get ready for each.")] = 2.0,
    subject: Annotated[str | None, typer.Option(help="Who is recorded.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the order of the prompts.")] = None,
) -> None:
    """Prompt for each gesture and for free movement, and write the video with its labels."""
    from torchspot.cli.prompting import Session
    from torchspot.gestures.prompts import shuffled_prompts
    from torchspot.io.labels.log import LabelLog
    from torchspot.io.live import CAMERA, open_source

    labels = list(dict.fromkeys(label.strip() for label in labels))
    for label in labels:
        if not label or label.startswith("_") or not label.isprintable():
            raise InputError(f"{label!r} cannot name a gesture. Give text with no leading _.")
    for name, value in (("--seconds", seconds), ("--countdown", countdown)):
        if not 0.2 <= value <= 600:
            raise InputError(f"{name} is {value:g}. Give seconds, from 0.2 to 600.")
    table, source = LabelLog(out / "labels.csv", subject), open_source(CAMERA + camera)
    session = Session(shuffled_prompts(labels, repeats, seconds, countdown, seed), table)
    note(
        f"This takes {session.prompts[-1].over_s / 60:.1f} minutes. Keep still through each "
        "countdown, and make the gesture once at the bell. Ctrl-C stops, and loses nothing."
    )
    video, events = session.record(source)

    counts = Counter(event.label for event in events)
    typer.echo(f"{video}: {', '.join(f'{label} {counts[label]}' for label in labels)}")
    if ignored := sum(event.is_marker for event in events):
        note(f"Prompts that were cut off or showed no movement, and are marked _ignore: {ignored}.")
    note(f"Next: torchspot train {table.path} --out model.safetensors")
    if session.failure:
        raise session.failure
