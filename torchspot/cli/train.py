"""`torchspot train`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import (
    Config,
    Device,
    Features,
    Labels,
    MaxDelay,
    Preset,
    Seed,
    chosen_device,
)
from torchspot.cli.printing import note, print_description, progress_bars
from torchspot.cli.reading import read_options
from torchspot.io.options import ReadOptions


@read_options()
def train(
    labels: Labels,
    out: Annotated[Path, typer.Option(help="The checkpoint to write.")],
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
    from torchspot.io.checkpoint import save
    from torchspot.io.labels.reader import label_files
    from torchspot.models import new_model, racket_reason
    from torchspot.preparation import open_all, paths_of, read_examples, read_settings
    from torchspot.report.contact_sheet import write_contact_sheet

    settings = read_settings(
        config, features=features, preset=preset, seed=seed, max_delay=max_delay
    )
    files = read_examples(labels, options, settings)
    sheet = out.parent / f"{out.stem}.sheet.png"
    inputs = [*label_files(labels), *paths_of(files), config or labels]
    for path in [out] if is_device(out) else [out, sheet]:
        check_output(path, inputs)
    recordings, events = open_all(files, options), [file.events for file in files]
    model = new_model(recordings, events, options.fps, settings).to(chosen_device(device))
    if reason := racket_reason(recordings, events, settings):
        note(f"Training for racket sport, since {reason}. Other --features overrule that.")
    with progress_bars() as progress:
        model.fit(recordings, events, subjects=[file.subject for file in files], progress=progress)
    save(model, out)
    if recordings[0].kind != "video":
        note(f"Read {recordings[0].name} as {recordings[0].how_read()}.")
    print_description(model.describe())
    note(f"Saved {out}")
    if not is_device(out) and write_contact_sheet(sheet, model, recordings, events):
        note(f"Check what the model sees in {sheet}")
