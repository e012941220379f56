"""The arguments and options that several commands take."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchspot.errors import InputError
from torchspot.frontends.registry import kinds
from torchspot.io.ready import checkpoint_path

if TYPE_CHECKING:
    import torch


def checked_share(option: typer.CallbackParam, share: float) -> float:
    """Refuse an option's value unless it lies in (0, 1]."""
    if not 0 < share <= 1:
        raise InputError(f"--{option.name} is {share:g}. Give a share above 0 and up to 1.")
    return share


def checked_seconds(option: typer.CallbackParam, seconds: float | None) -> float | None:
    """Refuse an option's value unless it is a duration."""
    if seconds is not None and not 0 <= seconds < math.inf:
        raise InputError(f"--{option.name} is {seconds:g}. Give seconds, from 0.")
    return seconds


Checkpoint = Annotated[
    Path,
    typer.Argument(help="A checkpoint, or the name of a ready model.", callback=checkpoint_path),
]
Corrections = Annotated[
    Path | None, typer.Option(help="A table frame,actor,x,y that places and names players.")
]
Labels = Annotated[Path, typer.Argument(help="A label table, or a folder of LABEL/CLIP files.")]
Features = Annotated[
    str | None, typer.Option(help=f"One of {', '.join(kinds())}.", show_default="chosen")
]
Preset = Annotated[
    str | None, typer.Option(help="A paper's method: morguet-lang, or for hits pers.")
]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]
MaxDelay = Annotated[float | None, typer.Option(help="The most seconds from an end to its event.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same model on a CPU.")]

TrackTable = Annotated[
    Path | None, typer.Option(help="For hits: the video's tracks.", show_default="tracked")
]
Iou = Annotated[float, typer.Option(help="The least IoU of a match.", callback=checked_share)]
Tolerance = Annotated[
    float | None,
    typer.Option(
        help="Match by time, within these seconds. Instants: 0.2.", callback=checked_seconds
    ),
]
EventFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        help="csv, tsv, elan, audacity, label-studio, e2e-spot or webvtt. "
        "By default the output's ending decides.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[
    str | None,
    typer.Option(help="cpu, cuda or cuda:N.", show_default="CUDA if present, else CPU"),
]


def chosen_device(name: str | None) -> "torch.device":
    """Return the device that `--device` names. Only this call imports torch."""
    from torchspot.ops import devices

    return devices.chosen_device(name)
