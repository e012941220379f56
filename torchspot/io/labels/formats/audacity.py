"""Audacity's labels: a line of start, stop and text for each, with no header and no quoting."""

import re
from collections.abc import Sequence

from torchspot.errors import InputError
from torchspot.io.labels.export import Export
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Label, Labels, stacked

NUMBER = r" *(-?\d+(?:[.,]\d*)?(?:[eE][-+]?\d\d?)?) *"
LINE = re.compile(rf"{NUMBER}\t{NUMBER}(?:\t([^\t\0]*))?")


def read(source: LabelSource) -> Labels:
    """Read the labels of the recording with this file's stem."""
    file, source.clock = source.recording(), "player"
    labels = [Label(1, file)]
    for row, line in enumerate(source.lines(), 1):
        if not line.strip() or line.startswith("\\"):  # A backslash leads a range of frequencies.
            continue
        if not (match := LINE.fullmatch(line.rstrip())):
            raise source.error(
                row,
                "is no Audacity label. Give start, end and text, parted by tabs, with no quotes.",
            )
        start, stop = (float(number.replace(",", ".")) for number in match.group(1, 2))
        labels.append(Label(row, file, (match[3] or "").strip(), start_s=start, stop_s=stop))
    return stacked(labels)


def write(exports: Sequence[Export]) -> str:
    """Return a region for each event, or a point for an instant."""
    lines = []
    for event, start, stop in exports[0].spans():
        if re.search(r"[\t\r\n]", event.label):
            raise InputError(
                f"Audacity cannot hold the tab or line break in {event.label!r}. Rename the label."
            )
        lines.append(f"{start:.6f}\t{stop if event.length > 1 else start:.6f}\t{event.label}\n")
    return "".join(lines)
