"""`torchspot evaluate`."""

import json
from enum import StrEnum
from typing import Annotated

import typer
from rich.console import Console

from torchspot.cli import learning, reading
from torchspot.cli.common import AsJson, Device, chosen_device, progress_bars
from torchspot.cli.matching import Iou, Tolerance, check_rule
from torchspot.cli.tables import print_parts, print_score
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


class By(StrEnum):
    RECORDING = "recording"
    SUBJECT = "subject"


@reading.read_options()
def evaluate(
    labels: learning.Labels,
    by: Annotated[By, typer.Option(help="What is held out whole.")] = By.RECORDING,
    folds: Annotated[
        int | None,
        typer.Option(help="How many models to train.", show_default="5, or one a person"),
    ] = None,
    iou: Iou = 0.5,
    tolerance: Tolerance = None,
    as_json: AsJson = False,
    features: learning.Features = None,
    preset: learning.Preset = None,
    config: learning.Config = None,
    seed: learning.Seed = None,
    max_delay: learning.MaxDelay = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Cross-validate: train without each fold or person, and score on what was held out."""
    from torchspot.evaluation.cross_validation import cross_validate
    from torchspot.io.labels import read_labels

    check_rule(iou, tolerance)
    settings = learning.read_settings(
        config, features=features, preset=preset, seed=seed, max_delay=max_delay
    )
    if "hand_box" in settings:
        raise InputError(
            f"{config}: hand_box is about one frame, which some folds lack. Remove it."
        )
    files, chosen = read_labels(labels, options=options), chosen_device(device)
    with progress_bars() as progress:
        parts, pooled = cross_validate(
            lambda: learning.new_model(files, options.fps, settings).to(chosen),
            learning.open_all(files, options),
            [file.events for file in files],
            subjects=[file.subject for file in files],
            by=by.value,
            folds=folds,
            iou=iou,
            tolerance_s=tolerance,
            progress=progress,
        )
    if as_json:
        figures = {name: part.as_dict() for name, part in parts.items()}
        typer.echo(json.dumps({"by": by, "parts": figures, "pooled": pooled.as_dict()}, indent=2))
    else:
        print_parts(parts, Console())
        print_score(pooled, Console())
