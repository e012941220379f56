"""A recording's cells as numbers. What cannot be read costs only its own row or cell."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from torchspot.errors import InputError, warn
from torchspot.io.tables.cells import MISSING, composed, unescaped
from torchspot.io.tables.clock import CLOCK_TEXT, clock_text_seconds
from torchspot.io.tables.columns import Columns
from torchspot.io.tables.head import NUMERIC
from torchspot.io.tables.names import ACTOR, POINT
from torchspot.io.tables.table import AMBIGUOUS, Flaw, Row, Table
from torchspot.lazy import pd

QUANTITY = re.compile(r"\W?\d[\d.,' \u00a0\u202f]*[^\d.,]{0,6}[2)]?")
"""A number with a unit or thousands marks. As text or as a gap, it would be lost."""

NO_NUMBER = "is no number. Write it like -1234.5, with no unit or thousands mark, or clear it"

PART_VALUES, PART_ROWS = 500_000, 2000
"""A table is parsed in parts of about so many cells, since text takes ten times their room."""

FEW_ROWS, FEW_OF_THEM = 2, 0.1
"""More damaged rows than both this number and this share mean that a table is misunderstood."""


@dataclass
class Readings:
    """Rows by their numbers in the file, and each column as numbers, with NaN for all else.

    `texts` are the columns of names. Those in `clocks` were dates or times of day, and are seconds.
    """

    rows: np.ndarray
    filled: np.ndarray
    numbers: list[np.ndarray] = field(default_factory=list)
    texts: dict[int, np.ndarray] = field(default_factory=dict)
    clocks: set[int] = field(default_factory=set)
    flaws: list[Flaw] = field(default_factory=list)

    @classmethod
    def read(cls, table: Table) -> Readings:
        """Read all of a table, up to its last row that is neither blank nor damaged."""
        size = max(PART_ROWS, PART_VALUES // table.width)
        whole = cls.joined([cls.of(table, lines) for lines in table.parts(size)])
        return whole[: np.flatnonzero(whole.filled).max(initial=-1) + 1]

    @classmethod
    def of(cls, table: Table, lines: list[str]) -> Readings:
        """Read the table's next lines."""
        if plain := table.plain_records(lines):
            rows, cells = plain
            return cls(rows, np.ones(len(rows), bool), [*map(_compact, cells.T)])
        records = table.records(lines)
        named = [
            at for at, key in enumerate(table.keys) if ACTOR.fullmatch(key) or POINT.fullmatch(key)
        ]
        columns = Columns(table, named, records)
        self = cls(records.numbers, records.filled, flaws=records.flaws)
        for column in range(table.width):
            values = columns.plain(column)
            values = self._from_text(columns, column, column in named) if values is None else values
            for mark in ".,":
                if (doubtful := columns.thousands(column, mark)).any():
                    cell = columns.raw(column)[doubtful.argmax()]
                    self.flaws.append(Flaw(self.rows[doubtful], AMBIGUOUS, column, cell))
            self.numbers.append(_compact(values))
        return self

    @classmethod
    def joined(cls, parts: Sequence[Readings]) -> Readings:
        """Return successive parts as one."""
        named = {column for part in parts for column in part.texts}
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.filled for part in parts]),
            [np.concatenate(column) for column in zip(*(p.numbers for p in parts), strict=True)],
            {column: np.concatenate([part.names(column) for part in parts]) for column in named},
            {column for part in parts for column in part.clocks},
            [flaw for part in parts for flaw in part.flaws],
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> Readings:
        numbers = [values[chosen] for values in self.numbers]
        texts = {column: names[chosen] for column, names in self.texts.items()}
        return Readings(
            self.rows[chosen], self.filled[chosen], numbers, texts, self.clocks, self.flaws
        )

    def names(self, column: int) -> np.ndarray:
        """Return a column of few values as strings."""
        if column in self.texts:
            return self.texts[column]
        codes, values = pd.factorize(self.numbers[column])
        return np.array([*(f"{value:.15g}" for value in values), ""], object)[codes]

    def is_text(self, column: int) -> bool:
        """Return whether a column has next to no numbers, and words in their place."""
        flaws = [flaw for flaw in self.flaws if flaw.column == column]
        if not flaws or QUANTITY.fullmatch(flaws[0].cell):
            return False
        words = sum(len(flaw.rows) for flaw in flaws)
        return bool(10 * np.count_nonzero(~np.isnan(self.numbers[column])) < words)

    def _from_text(self, columns: Columns, column: int, named: bool) -> np.ndarray:
        table, (codes, distinct) = columns.table, pd.factorize(columns.raw(column))
        some = list(map(str.strip, distinct[:50]))
        if 2 * sum(bool(CLOCK_TEXT.search(cell)) for cell in some) > len(some) - ("" in some):
            self.clocks.add(column)
            values = clock_text_seconds(pd.Series(distinct, dtype=object))
        elif not named and len(distinct) > len(some) and np.isnan(_numbers(some, table)).all():
            values = np.full(len(distinct), np.nan)  # Free text is slow to try cell by cell.
        else:
            values = _numbers(distinct, table)
        wrong = np.isnan(values)
        wrong[wrong] = [cell.strip().casefold() not in MISSING for cell in distinct[wrong]]
        if wrong.any():
            problem = (
                "is no time. Write it like the other rows" if column in self.clocks else NO_NUMBER
            )
            cell = distinct[wrong.argmax()].strip()
            self.flaws.append(Flaw(self.rows[wrong[codes]], problem, column, cell))
        if named or (2 * wrong.sum() >= len(wrong) and 2 * len(wrong) <= len(codes) + 100):
            names = [composed(unescaped(cell.strip())) for cell in distinct]
            self.texts[column] = np.array(names, object)[codes]
        return values[codes]


def name_flaws(
    table: Table, flaws: Sequence[Flaw], used: Collection[int | None], total: int | None
) -> None:
    """Warn of damaged rows, and of damaged cells in the `used` columns.

    Given the `total` of rows, refuse damage that is too common to be an accident.
    """
    by_column: dict[int | None, list[Flaw]] = {}
    for flaw in flaws:
        if flaw.column is None or flaw.column in used:
            by_column.setdefault(flaw.column, []).append(flaw)
    for column, found in by_column.items():
        found.sort(key=lambda flaw: (not flaw.is_ambiguous, flaw.rows[0]))
        first, rows = found[0], np.unique(np.concatenate([flaw.rows for flaw in found]))
        problem = first.problem
        if column is not None:
            problem = f"'{first.cell}' in column {table.title(column)} {problem}."
        message = f"{table.name}, row {first.rows[0]}: {problem}"
        if total is not None and _is_no_accident(found, len(rows), total):
            raise InputError(message)
        outcome = "The row is left out" if column is None else "It counts as missing"
        warn(f"{message} {outcome}{likewise(rows)}.")


def likewise(rows: np.ndarray) -> str:
    """Return a clause that names the rows after the first, if there are any."""
    more = [f"{len(rows) - 6} more"] * (len(rows) > 6)
    others = ", ".join(chain(map(str, rows[1:6]), more))
    return others and f", likewise row{'s' * (len(rows) > 2)} {others}"


def _is_no_accident(flaws: list[Flaw], count: int, total: int) -> bool:
    first = flaws[0]
    if first.column is None:
        messages = sum(not flaw.is_row for flaw in flaws)
        count -= messages if messages <= max(FEW_ROWS, total) else 0
    elif not QUANTITY.fullmatch(first.cell):
        return False
    is_all = count >= max(1, total)
    return first.is_ambiguous or is_all or count > max(FEW_ROWS, FEW_OF_THEM * total)


def _compact(values: np.ndarray) -> np.ndarray:
    """Halve a column's room, unless it may be a clock, which needs all of its digits."""
    first = values[:1000]
    seldom_falls = 4 * np.count_nonzero(first[1:] < first[:-1]) <= len(first) + 4
    return values.astype(np.float64 if seldom_falls or (first > 1 << 16).any() else np.float32)


def _numbers(cells: Sequence[str] | np.ndarray, table: Table) -> np.ndarray:
    values = pd.to_numeric(np.asarray(cells, object), errors="coerce").astype(float)
    values[np.isinf(values)] = np.nan
    for index in np.flatnonzero(np.isnan(values)).tolist():
        if NUMERIC.fullmatch(cell := cells[index].strip()):
            with suppress(InputError):
                values[index] = table.number(Row(0, [cell]), 0)
    return values
