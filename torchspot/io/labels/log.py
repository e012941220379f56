"""A label table that grows by a recording at a time."""

import csv
import io
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import atomic_path, check_output
from torchspot.io.tables.cells import escaped
from torchspot.io.labels.export import LABEL_COLUMNS, record
from torchspot.io.tables.table import open_table


class LabelLog:
    """Adds rows in the table's own columns, so that what its owner typed stays as it is."""

    def __init__(self, path: Path, subject: str | None = None) -> None:
        check_output(path)
        self.path, self.subject = path, subject
        self._layout()  # Refuses an unfit table before anything is recorded.

    def unused_name(self, pattern: str) -> Path:
        """Number `pattern` so that it names no file beside the table, and none in it."""
        text = self._text()
        paths = (self.path.with_name(pattern.format(number)) for number in count(1))
        return next(path for path in paths if not path.exists() and path.name.encode() not in text)

    def add(self, recording: Path, events: Sequence[Event]) -> None:
        """Append the events of a recording that lies beside the table."""
        (keys, delimiter), earlier, text = self._layout(), self._text(), io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
        if not earlier:
            writer.writerow(keys)
        elif not earlier.endswith(b"\n"):
            text.write("\n")
        for row in (record(recording.name, event, self.subject) for event in events or (None,)):
            writer.writerow(escaped(str(row.get(key, ""))) for key in keys)
        with atomic_path(self.path) as temporary:
            temporary.write_bytes(earlier + text.getvalue().encode())

    def _text(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _layout(self) -> tuple[list[str], str]:
        if not (self.path.exists() and self.path.stat().st_size):
            return [*LABEL_COLUMNS, "subject"], ","
        needed = [*LABEL_COLUMNS, *["subject"] * bool(self.subject)]
        with open_table(self.path, lambda keys: "label" in keys) as table:
            if missing := [key for key in needed if key not in table.keys]:
                raise InputError(
                    f"{self.path} lacks the columns {','.join(missing)}. "
                    "Add them, or record into another folder."
                )
            return table.keys, table.delimiter
