"""The options that say when a found event is a true one."""

import math
from typing import Annotated

import typer

from torchspot.errors import InputError

Iou = Annotated[float, typer.Option(help="The least IoU of a match.")]
Tolerance = Annotated[
    float | None, typer.Option(help="Match by time, within these seconds. Instants: 0.2.")
]


def check_rule(iou: float, tolerance: float | None) -> None:
    """Refuse values by which nothing could match."""
    if not 0 < iou <= 1:
        raise InputError(f"--iou is {iou:g}. Give a share above 0 and up to 1.")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance is {tolerance:g}. Give seconds, from 0.")
