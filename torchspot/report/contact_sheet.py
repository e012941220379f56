"""A picture by which to check what a front end sees."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from torchspot.events import Event
from torchspot.pipeline.detector import Detector
from torchspot.recording import Recording, Source, as_recording
from torchspot.report.images import frames_through, pictures, shows_images
from torchspot.report.sights import sights
from torchspot.report.style import save_figure, verbatim

COLUMNS, SIDE = 8, 160
MOST_LABELS = 40


def write_contact_sheet(
    path: Path, model: Detector, recordings: Sequence[Source], labels: Sequence[Sequence[Event]]
) -> bool:
    """Write a picture of what the model sees, and return whether it looks at images at all."""
    if (figure := contact_sheet_figure(model, recordings, labels)) is not None:
        save_figure(figure, path)
    return figure is not None


def contact_sheet_figure(
    model: Detector, recordings: Sequence[Source], labels: Sequence[Sequence[Event]]
) -> Figure | None:
    """Draw frames of each label's first example, with what the model saw in green.

    A model that does not look at images has no sheet.
    """
    examples: dict[str, tuple[int, Event]] = {}
    for number, events in enumerate(labels):
        for event in events:
            if not event.is_marker and len(examples) < MOST_LABELS:
                examples.setdefault(event.label, (number, event))
    strips: dict[str, np.ndarray] = {}
    for number in {number for number, _ in examples.values()}:
        recording = as_recording(recordings[number])
        if not shows_images(recording) or all(x is None for x in next(sights(model, recording))):
            return None
        strips |= _strips(model, recording, [e for n, e in examples.values() if n == number])
    if not strips:
        return None

    height = sum(11 * strip.shape[0] / strip.shape[1] + 0.3 for strip in strips.values())
    figure = Figure(figsize=(11, height + 0.4), layout="constrained")
    figure.suptitle("What the model sees is green", x=0.005, ha="left")
    rows = figure.subplots(len(strips), squeeze=False)[:, 0]
    for axes, (label, strip) in zip(rows, sorted(strips.items()), strict=True):
        number, event = examples[label]
        name = as_recording(recordings[number], f"recording {number}").name
        title = f"{label}: frames {event.start_frame} to {event.end_frame} of {name}"
        axes.set_title(title, loc="left", fontsize=9, **verbatim(title))
        axes.imshow(strip)
        axes.set_axis_off()
    return figure


def _strips(model: Detector, recording: Recording, events: list[Event]) -> dict[str, np.ndarray]:
    wanted = {e.label: frames_through(*e.span, COLUMNS, model.rate) for e in events}
    numbers = set().union(*wanted.values())
    frames = takewhile(lambda p: p.number <= max(numbers), pictures(recording, model.rate, SIDE))
    seen = {
        picture.number: sight.drawn(picture.image)
        for picture, sight in zip(frames, sights(model, recording), strict=False)
        if picture.number in numbers
    }
    rows = {label: [seen[n] for n in row if n in seen] for label, row in wanted.items()}
    return {label: np.hstack(images) for label, images in rows.items() if images}
