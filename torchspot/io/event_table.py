"""Writing events as tables and as JSON lines."""

import csv
import io
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from torchspot.events import Event
from torchspot.io.atomic import atomic_path, is_device
from torchspot.io.labels import LabelledFile
from torchspot.io.paths import canonical
from torchspot.io.table import escaped

LABEL_COLUMNS = ("file", "label", "start_frame", "end_frame")
EVENT_COLUMNS = (*LABEL_COLUMNS, "start_s", "end_s", "confidence")
OPTIONAL_COLUMNS = ("actor", "subject", "emitted_frame", "emitted_s")


def write_events(files: Sequence[LabelledFile], out: Path | None) -> None:
    """Write a table that `read_labels` reads back, to `out` or else to standard output."""
    folder = Path.cwd() if out is None or is_device(out) else out.parent.resolve()
    rows = [
        _record(_relative(file.path, folder), event, file.subject)
        for file in files
        for event in file.events or (None,)
    ]
    used = {column for row in rows for column in row}
    plain = "label" in used and used.isdisjoint(("start_s", "end_s", "confidence"))
    columns = [*(LABEL_COLUMNS if plain else EVENT_COLUMNS)]
    columns += [column for column in OPTIONAL_COLUMNS if column in used]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: escaped(x) if isinstance(x, str) else x for key, x in row.items()})
    if out is None:
        sys.stdout.write(text.getvalue())
    else:
        with atomic_path(out) as temporary:
            temporary.write_text(text.getvalue(), "utf-8", "backslashreplace", newline="")


def event_json(file: str, event: Event) -> str:
    """Return an event as one line of JSON, with an event table's columns that have a value.

    >>> event_json("-", Event("tap", 3, 3, 0.5))
    '{"file": "-", "label": "tap", "start_frame": 3, "end_frame": 3, "confidence": 0.5}'
    """
    return json.dumps(_record(file, event))


def _record(file: str, event: Event | None, subject: str | None = None) -> dict[str, object]:
    fields = {"file": file, "subject": subject, **(asdict(event) if event else {})}
    values = ((key, fields.get(key)) for key in EVENT_COLUMNS + OPTIONAL_COLUMNS)
    return {key: round(x, 6) if isinstance(x, float) else x for key, x in values if x is not None}


def _relative(path: Path, folder: Path) -> str:
    path = canonical(path)
    # No relative path leads to another Windows drive.
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
