"""`torchspot evaluate`."""

from typing import Annotated, Literal

import typer

from torchspot.cli.options import (
    AsJson,
    Config,
    Device,
    Features,
    Iou,
    Labels,
    MaxDelay,
    Preset,
    Seed,
    Tolerance,
    chosen_device,
)
from torchspot.cli.printing import print_json, print_parts, print_score, progress_bars
from torchspot.cli.reading import read_options
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions


@read_options()
def evaluate(
    labels: Labels,
    by: Annotated[
        Literal["recording", "subject"], typer.Option(help="What is held out whole.")
    ] = "recording",
    folds: Annotated[
        int | None,
        typer.Option(help="How many models to train.", show_default="5, or one a person"),
    ] = None,
    iou: Iou = 0.5,
    tolerance: Tolerance = None,
    as_json: AsJson = False,
    features: Features = None,
    preset: Preset = None,
    config: Config = None,
    seed: Seed = None,
    max_delay: MaxDelay = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Cross-validate: train without each fold or person, and score on what was held out."""
    from torchspot.evaluation.cross_validation import cross_validate
    from torchspot.models import new_model
    from torchspot.preparation import open_all, read_examples, read_settings

    settings = read_settings(
        config, features=features, preset=preset, seed=seed, max_delay=max_delay
    )
    if "hand_box" in settings:
        raise InputError(
            f"{config}: hand_box is about one frame, which some folds lack. Remove it."
        )
    files, chosen = read_examples(labels, options, settings), chosen_device(device)
    recordings, events = open_all(files, options), [file.events for file in files]
    with progress_bars() as progress:
        parts, pooled = cross_validate(
            lambda: new_model(recordings, events, options.fps, settings).to(chosen),
            recordings,
            events,
            subjects=[file.subject for file in files],
            by=by,
            folds=folds,
            iou=iou,
            tolerance_s=tolerance,
            progress=progress,
        )
    if as_json:
        figures = {name: part.as_dict() for name, part in parts.items()}
        print_json({"by": by, "parts": figures, "pooled": pooled.as_dict()})
    else:
        print_parts(parts)
        print_score(pooled)
