"""A label table that grows by a recording at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import check_output, create, encoded, locked, write
from torchspot.io.labels.export import LABEL_COLUMNS, record
from torchspot.io.tables.cells import csv_text, records_text
from torchspot.io.tables.table import open_table

SPARE_BYTES = 1 << 14
"""Room for more rows, and for the folder in which a new copy of the table is made."""


class LabelLog:
    """Adds rows in the table's own columns, so that what its owner typed stays as it is.

    Several processes may add to one table, each for a recording of its own.
    """

    def __init__(self, path: Path, subject: str | None = None) -> None:
        check_output(path)
        self.path, self.subject = path, subject
        self._rows = b""
        self._layout()  # Refuses an unfit table before anything is recorded.

    def new_file(self, pattern: str) -> Path:
        """Make an empty file beside the table, with the first number that neither has yet."""
        text = self._text()
        paths = (self.path.with_name(pattern.format(number)) for number in count(1))
        return next(path for path in paths if path.name.encode() not in text and create(path))

    @contextmanager
    def room_held(self) -> Iterator[None]:
        """Hold disk space, so that after the block the table can be written on a full disk too."""
        with TemporaryFile(buffering=0, dir=self.path.parent) as spare:
            with suppress(OSError):
                spare.write(os.urandom(len(self._text()) + SPARE_BYTES))
            yield

    def put(self, recording: Path, events: Sequence[Event]) -> None:
        """Append the events of a recording beside the table, in place of those put before."""
        with locked(self.path):
            (keys, delimiter), earlier = self._layout(), self._text().replace(self._rows, b"", 1)
            if not earlier:
                earlier = encoded(csv_text([keys], delimiter))
            elif not earlier.endswith(b"\n"):
                earlier += b"\n"
            records = (record(recording.name, event, self.subject) for event in events or (None,))
            rows = encoded(records_text(records, keys, delimiter))
            write(self.path, earlier + rows)
            self._rows = rows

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
