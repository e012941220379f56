"""The formats of labels and events."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.io.labels.export import Export
from torchspot.io.labels.formats import (
    audacity,
    boris,
    delimited,
    e2e_spot,
    elan,
    elan_writer,
    label_studio,
    webvtt,
)
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import LabelledFile, Labels
from torchspot.io.paths import ARRAYS, VIDEOS


class Format(NamedTuple):
    """A format's reader and writer. A `single` format holds one recording in a file."""

    name: str
    title: str
    suffix: str
    read: Callable[[LabelSource], Labels] | None
    write: Callable[[Sequence[Export]], str] | None
    single: bool = False

    def losses(self, files: Sequence[LabelledFile]) -> list[str]:
        """Return what these files have and the format does not keep."""
        events = [event for file in files for event in file.events]
        present = {
            "actors": any(event.actor for event in events),
            "confidences": any(event.confidence is not None for event in events),
            "layers": any(event.layer for event in events),
            "lengths": any(event.length > 1 and not event.is_marker for event in events),
            "markers": any(event.is_marker for event in events),
            "subjects": any(file.subject for file in files),
        }
        return [name for name in NOT_KEPT.get(self.name, ()) if present[name]]


_FORMATS = (
    Format("csv", "CSV", ".csv", delimited.read, delimited.write),
    Format("tsv", "TSV", ".tsv", delimited.read, partial(delimited.write, delimiter="\t")),
    Format("elan", "ELAN", ".eaf", elan.read, elan_writer.write, single=True),
    Format("boris", "BORIS", ".csv", boris.read, None),
    Format("audacity", "Audacity", ".txt", audacity.read, audacity.write, single=True),
    Format("label-studio", "Label Studio", ".json", label_studio.read, label_studio.write),
    Format("e2e-spot", "E2E-Spot", ".json", e2e_spot.read, e2e_spot.write),
    Format("webvtt", "WebVTT", ".vtt", None, webvtt.write, single=True),
)
FORMATS = {form.name: form for form in _FORMATS}

NOT_KEPT = {
    "audacity": ("actors", "confidences", "layers", "subjects"),
    "e2e-spot": ("lengths", "markers", "subjects"),
    "webvtt": ("confidences", "layers", "markers", "subjects"),
}


def format_named(name: str) -> Format:
    """Return a format by its name."""
    if name not in FORMATS:
        raise InputError(f"There is no format '{name}'. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]


def output_format(out: Path | None, name: str | None = None) -> Format:
    """Return the format to write: the one named, or else that of the output's ending, or CSV."""
    if name is None and out is not None:
        suffix = out.suffix.lower()
        if suffix in {".xlsx", ".xls", ".ods", ".srt", ".xml"} | VIDEOS | ARRAYS:
            raise InputError(
                f"{out}: events are not written as {suffix}. "
                "End the name in .csv, .tsv, .eaf, .txt, .json or .vtt."
            )
        fitting = (form.name for form in FORMATS.values() if form.suffix == suffix)
        name = "e2e-spot" if out.name.lower().endswith(".e2e.json") else next(fitting, None)
    form = format_named(name or "csv")
    if form.write is None:
        raise InputError(f"{form.title} is only read. Choose another format.")
    return form
