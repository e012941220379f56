"""The events of the recordings that are finished, kept on disk while others are not."""

import csv
import hashlib
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import append, create, encoded, locked, write
from torchspot.io.labels.export import EVENT_COLUMNS, OPTIONAL_COLUMNS, Export, records, relative
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions
from torchspot.io.paths import entries, exists, open_binary
from torchspot.io.tables.cells import csv_text, records_text, unescaped

COLUMNS = (*EVENT_COLUMNS, *OPTIONAL_COLUMNS, "finished")
"""A recording's last row has `finished`: a digest of the job, and one of the files it read."""

DIGITS = 16


class _Entry(NamedTuple):
    rows: list[dict[str, str]]
    job: str
    version: str


class PartialTable:
    """An event table beside `out`, to which processes add a recording at a time.

    `job` is all that decides the events besides the recordings, such as a model and its options.
    """

    def __init__(self, out: Path, job: object) -> None:
        out = out.resolve() if out.name in ("", "..") else out
        name = out.name if out.is_dir() else out.stem
        self.path, self._job = out.with_name(f"{name}.partial.csv"), _digest(job)
        self._entries: dict[str, _Entry] = {}
        self._folder, self._tidy = self.path.parent.resolve(), False

    def load(self) -> tuple[int, int]:
        """Read what earlier runs left. Return how many recordings this job finished, and others."""
        found = list(self._read())
        self._entries = {entry.rows[0]["file"]: entry for entry in found if entry.job == self._job}
        return len(self._entries), sum(entry.job != self._job for entry in found)

    def events(self, file: LabelledFile) -> list[Event] | None:
        """Return a recording's events if it was finished, unless it has changed since."""
        entry = self._entries.get(relative(file.path, self._folder))
        if entry is None or (exists(file.path) and entry.version != version_of(file)):
            return None
        try:
            return [_event(row) for row in entry.rows if row["label"]]
        except ValueError as error:
            raise InputError(f"{self.path} was edited, and {error}. Delete it.") from error

    def add(self, file: LabelledFile, version: str | None) -> None:
        """Keep events. With the `version_of` the files that they come from, they are all."""
        rows: list[dict[str, Any]] = records([Export(file, self._folder, ReadOptions())])
        earlier = self._entries.get(rows[0]["file"])
        if earlier and earlier.version == version:
            return
        if version:
            rows[-1]["finished"] = f"{self._job}-{version}"
        create(self.path)
        with locked(self.path):
            # Every process tidies by the same rule, so none removes what another has added.
            if earlier or not self._tidy:
                self._keep_only_others(rows[0]["file"])
            append(self.path, encoded(records_text(rows, COLUMNS)))

    def remove(self) -> None:
        """Delete the table, once all its events are elsewhere."""
        self.path.unlink(missing_ok=True)

    def _keep_only_others(self, name: str) -> None:
        """Drop this recording's earlier rows, those of other jobs, and any that were cut off."""
        kept = (e for e in self._read() if e.job == self._job and e.rows[0]["file"] != name)
        rows = (row for entry in kept for row in entry.rows)
        write(self.path, csv_text([COLUMNS]) + records_text(rows, COLUMNS))
        self._tidy = True

    def _read(self) -> Iterator[_Entry]:
        if not exists(self.path):
            return
        text = io.TextIOWrapper(open_binary(self.path), "utf-8-sig", "replace", newline="")
        with text, suppress(csv.Error):  # A power cut can leave anything at the end.
            table, rows = csv.DictReader(text, restval=""), list[dict[str, str]]()
            if table.fieldnames and "finished" not in table.fieldnames:
                raise InputError(f"{self.path} is in the way. Move it, or choose another --out.")
            for cells in table:
                row = {key: unescaped(cells.get(key, "")) for key in COLUMNS}
                if rows and rows[0]["file"] != row["file"]:
                    rows = []
                rows.append(row)
                job, _, version = row["finished"].partition("-")
                if len(job) == len(version) == DIGITS:
                    yield _Entry(rows, job, version)
                    rows = []


def version_of(file: LabelledFile) -> str:
    """Return a digest that changes when a recording or its tracks are written to."""
    facts = []
    for path in filter(None, (file.path, file.tracks)):
        with suppress(OSError, InputError):  # Reading the file will name the cause.
            for part in entries(path) if path.is_dir() else [path]:
                status = part.stat()
                facts.append((part.name, status.st_size, status.st_mtime_ns))
    return _digest(facts)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:DIGITS]


def _event(row: dict[str, str]) -> Event:
    fields: dict[str, Any] = {}
    for key in Event.__dataclass_fields__:
        if cell := row.get(key):
            is_number = key.endswith("_s") or key == "confidence"
            read = int if key.endswith("_frame") else float if is_number else str
            fields[key] = read(cell)
    return Event(**fields)
