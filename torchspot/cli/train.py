"""`torchspot train`."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import (
    Config,
    Device,
    Features,
    MaxDelay,
    Preset,
    Seed,
    chosen_device,
)
from torchspot.cli.printing import note, print_description, progress_bars
from torchspot.cli.reading import read_options
from torchspot.errors import named_errors
from torchspot.io.options import ReadOptions


@read_options()
def train(
    labels: Annotated[
        list[Path], typer.Argument(help="Label tables, or folders of LABEL/CLIP files.")
    ],
    out: Annotated[Path, typer.Option(help="The checkpoint to write.")],
    earlier: Annotated[
        Path | None,
        typer.Option("--from", help="A model to go on from, without its first recordings."),
    ] = None,
    features: Features = None,
    preset: Preset = None,
    config: Config = None,
    seed: Seed = None,
    max_delay: MaxDelay = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Train a model, and say what was chosen and which F1 to expect."""
    from torchspot.io.atomic import check_output, is_device
    from torchspot.io.checkpoint import load_detector, save
    from torchspot.io.labels.reader import label_files
    from torchspot.io.recordings import how_read
    from torchspot.io.sources import check_timed
    from torchspot.models import new_model, racket_reason
    from torchspot.preparation import open_all, paths_of, read_settings, read_tables
    from torchspot.report.contact_sheet import write_contact_sheet
    from torchspot.training.adapting import adapting_settings, check_adaptable

    settings = read_settings(
        config, features=features, preset=preset, seed=seed, max_delay=max_delay
    )
    model = load_detector(earlier, chosen_device(device)) if earlier else None
    if model is not None:
        with named_errors(str(earlier)):
            check_adaptable(model)
        adapting_settings(model, settings)
    # A model knows its layers, and checks overlaps against them.
    files = read_tables(labels, options, settings if model is None else {"layers": {}})
    sheet = out.parent / f"{out.stem}.sheet.png"
    inputs = [*chain(*map(label_files, labels)), *paths_of(files), *filter(None, [config, earlier])]
    for path in [out] if is_device(out) else [out, sheet]:
        check_output(path, inputs)
    recordings, events = open_all(files, options), [file.events for file in files]
    if model is not None:
        for recording in recordings:
            check_timed(recording, model.rate)
        with progress_bars() as progress:
            model.adapt(recordings, events, progress=progress, **settings)
    else:
        model = new_model(recordings, events, options.fps, settings).to(chosen_device(device))
        if reason := racket_reason(recordings, events, settings):
            note(f"Training for racket sport, since {reason}. Other --features overrule that.")
        subjects = [file.subject for file in files]
        with progress_bars() as progress:
            model.fit(recordings, events, subjects=subjects, progress=progress)
    save(model, out)
    if recordings[0].kind != "video":
        note(f"Read {recordings[0].name} as {how_read(recordings[0])}.")
    print_description(model.describe())
    note(f"Saved {out}")
    if not is_device(out) and write_contact_sheet(sheet, model, recordings, events):
        note(f"Check what the model sees in {sheet}")
