"""`torchspot train`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli import learning, reading
from torchspot.cli.common import Device, chosen_device, messages, progress_bars
from torchspot.cli.info import print_description
from torchspot.io.options import ReadOptions


@reading.read_options()
def train(
    labels: learning.Labels,
    out: Annotated[Path, typer.Option(help="The checkpoint to write.")],
    features: learning.Features = None,
    preset: learning.Preset = None,
    config: learning.Config = None,
    seed: learning.Seed = None,
    max_delay: learning.MaxDelay = None,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Train a model, and say what was chosen and which F1 to expect."""
    from torchspot.io.atomic import check_output, is_device
    from torchspot.io.checkpoint import save
    from torchspot.io.labels import label_files, read_labels
    from torchspot.report.contact_sheet import write_contact_sheet

    settings = learning.read_settings(
        config, features=features, preset=preset, seed=seed, max_delay=max_delay
    )
    files = read_labels(labels, options=options)
    sheet = out.parent / f"{out.stem}.sheet.png"
    inputs = [*label_files(labels), *(file.path for file in files), config or labels]
    inputs += [file.tracks for file in files if file.tracks]
    for path in [out] if is_device(out) else [out, sheet]:
        check_output(path, inputs)
    recordings, events = learning.open_all(files, options), [file.events for file in files]
    model = learning.new_model(files, options.fps, settings).to(chosen_device(device))
    with progress_bars() as progress:
        model.fit(recordings, events, subjects=[file.subject for file in files], progress=progress)
    save(model, out)
    print_description(model.describe())
    messages().print(f"Saved {out}")
    if not is_device(out) and write_contact_sheet(sheet, model, recordings, events):
        messages().print(f"Check what the model sees in {sheet}")
