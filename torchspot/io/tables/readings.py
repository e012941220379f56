"""A table's cells, column by column, at the speed of a C parser."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from torchspot.errors import InputError
from torchspot.io.tables.cells import MISSING, Rule, frame, number, unescaped
from torchspot.io.tables.clock import CLOCK_TEXT, clock_text_seconds
from torchspot.io.tables.head import Dialect
from torchspot.io.tables.names import ACTOR, POINT, TOTALS
from torchspot.io.tables.table import Flaw, Table
from torchspot.lazy import pd

BLANKS = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]
AMBIGUOUS = "may mean thousands or decimals. Write it like 1200 or 1,2"

PART_VALUES, PART_ROWS = 500_000, 2000
"""A table is parsed in parts of about so many cells, since text takes ten times their room."""

SAMPLE = 50
"""So many distinct cells show that a column holds times of day, or free text."""


@dataclass
class Readings:
    """Rows by their numbers in the file, and each column as numbers, with NaN for all else.

    `texts` are the columns of names. Those in `clocks` were dates or times of day, and are seconds.
    A row that is not `filled` is blank or damaged.
    """

    rows: np.ndarray
    filled: np.ndarray
    numbers: list[np.ndarray] = field(default_factory=list)
    texts: dict[int, np.ndarray] = field(default_factory=dict)
    clocks: set[int] = field(default_factory=set)
    flaws: list[Flaw] = field(default_factory=list)

    @classmethod
    def read(cls, table: Table) -> Readings:
        """Read all of a recording, without the blank rows and the totals at its ends."""
        parts = []
        for lines in table.parts(max(PART_ROWS, PART_VALUES // table.width)):
            parts.append(part := cls.of(table, lines))
            part.numbers = [*map(_compact, part.numbers)]
        whole = cls.joined(parts)
        whole.flaws += table.strays
        end = whole.end()
        whole.flaws += whole[end:].as_totals()
        if whole[:end]._begins_with_counts():
            whole.flaws.append(Flaw(whole.rows[:1], "counts the rows below."))
            return whole[1:end]
        return whole[:end]

    @classmethod
    def exact(cls, table: Table, rules: Mapping[int, Rule], texts: Collection[int]) -> Readings:
        """Read the rows that are not blank, and refuse any cell that breaks its column's rule.

        >>> table = Table(["a;b", "0,5;x", ";", "2;y"], "a.csv", lambda keys: "a" in keys)
        >>> readings = Readings.exact(table, {0: number}, [1])
        >>> readings.rows.tolist(), readings.numbers[0].tolist(), readings.texts[1].tolist()
        ([2, 4], [0.5, 2.0], ['x', 'y'])
        """
        self = cls._parsed(table, list(table.lines), rules, texts)
        for flaw in self.flaws:
            # A time is often written to the millisecond, with the decimal mark of its table.
            is_time = flaw.problem == AMBIGUOUS and (table.delimiter != ";" or "," in flaw.cell)
            if flaw.column in (None, *rules) and not is_time:
                raise InputError(table.message(flaw))
        return self[self.filled]

    @classmethod
    def of(cls, table: Table, lines: list[str]) -> Readings:
        """Read a recording's next lines. What cannot be read costs only its own row or cell."""
        # Full rows of plain numbers need no rule. Only commas leave no doubt about 1.200.
        if table.head.dialect == Dialect(",") and "".join(lines[:1]).strip():
            with suppress(ValueError):
                cells = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
                if cells.shape == (len(lines), table.width) and not np.isinf(cells).any():
                    return cls(table.numbered(lines), np.ones(len(lines), bool), [*cells.T])
        keys = enumerate(table.keys)
        named = [at for at, key in keys if ACTOR.fullmatch(key) or POINT.fullmatch(key)]
        return cls._parsed(table, lines, {}, named)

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

    def end(self, before: np.ndarray | None = None) -> int:
        """Return where blank rows and totals begin, if nothing else follows them.

        `before` holds each column's sum and its largest size in any earlier rows.
        """
        sums, peaks = np.zeros((2, len(self.numbers))) if before is None else before
        filled = np.flatnonzero(self.filled)[::-1]
        return next((at + 1 for at in filled if not self[: at + 1]._is_totals(sums, peaks)), 0)

    def as_totals(self) -> list[Flaw]:
        """Name the rows after the `end`."""
        return [Flaw([row], "sums up the rows above.") for row in self.rows[self.filled]]

    def names(self, column: int) -> np.ndarray:
        """Return a column of few values as strings."""
        if column in self.texts:
            return self.texts[column]
        codes, values = pd.factorize(self.numbers[column])
        return np.array([*(f"{value:.15g}" for value in values), ""], object)[codes]

    @classmethod
    def _parsed(
        cls, table: Table, lines: list[str], rules: Mapping[int, Rule], named: Collection[int]
    ) -> Readings:
        """pandas converts the plain columns. The rules read each distinct cell of any other."""
        rows, lines, flaws = table.records(lines)
        filled = np.ones(len(lines), bool) if all(lines) else np.array(lines, object) != ""
        self = cls(rows, filled, flaws=flaws)
        # A first row of full width keeps pandas from taking its width from a shorter one.
        text = "\n".join([table.delimiter.join("0" * table.width), *lines, ""]).encode()
        marks, every = _marks(text, table.delimiter), range(table.width)
        texts = [*named, *(at for at in rules if rules[at] is frame)]
        texts = texts if all(marks.values()) else [*every]
        parsed = pd.read_csv(
            io.BytesIO(text),
            sep=table.delimiter,
            decimal="," if "," in marks else ".",
            header=None,
            usecols=every,
            dtype=dict.fromkeys(texts, object),
            na_values={at: BLANKS for at in every if at not in texts} if texts else BLANKS,  # type: ignore[misc]
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        for column, (_, cells) in enumerate(parsed[1:].items()):
            if cells.dtype.kind in "iuf" and not np.isinf(values := cells.to_numpy(float)).any():
                self.numbers.append(values)
                continue
            codes, found = pd.factorize(np.asarray(cells))  # A missing cell has the code -1.
            distinct = pd.Series([str(cell).strip() for cell in (*found, "")], dtype=object)
            values, problems = self._converted(table, column, distinct, rules.get(column))
            self.numbers.append(values[codes])
            for problem, wrong in [*_thousands(distinct, marks), *problems]:
                flaw = Flaw(rows[wrong[codes]], problem, column, distinct[wrong.argmax()])
                self.flaws.append(flaw)
            has_words = len(problems) > 0 and np.isnan(values).mean() > 0.5
            if column in named or (has_words and len(values) <= len(codes) / 2 + SAMPLE):
                self.texts[column] = distinct.map(unescaped).to_numpy(object)[codes]
        return self

    def _converted(
        self, table: Table, column: int, cells: pd.Series, rule: Rule | None
    ) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
        """Return the values of distinct cells, and if any are wrong, the problem and which."""
        some, problem = [cell for cell in cells[:SAMPLE] if cell], ""
        if not rule and 2 * sum(bool(CLOCK_TEXT.search(cell)) for cell in some) > len(some):
            self.clocks.add(column)
            values, problem = clock_text_seconds(cells), "is no time. Write it like the other rows"
        else:
            plain = cells.where(cells.str.fullmatch(r"\d{1,15}")) if rule is frame else cells
            values = pd.to_numeric(plain.to_numpy(), errors="coerce").astype(float)
            values[np.isinf(values)] = np.nan
        wrong, text = np.isnan(values), cells.to_numpy()
        wrong[wrong] = [cell.casefold() not in MISSING for cell in text[wrong]]
        for at in () if problem else np.flatnonzero(wrong).tolist():
            try:
                values[at], wrong[at] = table.apply(rule or number, text[at]), False
            except ValueError as error:
                problem = problem or str(error)
                if at == SAMPLE and np.isnan(values).all():
                    break  # Free text is slow to try cell by cell.
        return values, [(problem, wrong)] if wrong.any() else []

    def _begins_with_counts(self) -> bool:
        """Return whether the first row gives each channel's number of samples, as Biopac's does."""
        filled = [values for values in self.numbers if len(self) > 9 and not np.isnan(values[0])]
        stands_out = any(x[0] > 3 * abs(x[1:9]).max() for x in filled)
        # A slower channel ends sooner.
        return stands_out and all(x[0] == np.flatnonzero(~np.isnan(x))[-1] for x in filled)

    def _is_totals(self, sums: np.ndarray, peaks: np.ndarray) -> bool:
        """Return whether the last row is named like a spreadsheet's totals, or holds a sum."""
        if len(self) < 3:
            return False
        named = (TOTALS.fullmatch(x[-1]) and x[-1] != x[-2] for x in self.texts.values())
        return any(named) or any(map(_ends_in_sum, self.numbers, sums, peaks))


def _ends_in_sum(values: np.ndarray, earlier: float, peak: float) -> bool:
    # A sum stands out, unlike a trigger's second pulse. The nearest rows are quickest to check.
    last, above = values[-1], values[:-1]
    tops = (np.fmax.reduce(abs(some)) for some in (above[-9:], above))
    stands_out = abs(last) > 3 * peak and all(abs(last) > 3 * top for top in tops)
    return stands_out and bool(np.isclose(last, earlier + np.nansum(above, dtype=float), rtol=1e-3))


def _marks(text: bytes, delimiter: str) -> dict[str, bool]:
    """Return the marks within numbers, and whether each is surely a decimal one, unlike 1.200's."""
    start, marks = rb'(?<![^\n%b])[ "+-]*' % re.escape(delimiter).encode(), {}
    for mark in (mark for mark in ".," if delimiter != "," and mark.encode() in text):
        for found in re.finditer(start + rb"(\d*[%b]\d+)(?=[^\d.,:]|$)" % mark.encode(), text):
            marks[mark] = not re.fullmatch(rb"[1-9]\d{0,2}.\d{3}", found[1])
            if marks[mark]:
                break
    return marks


def _thousands(cells: pd.Series, marks: dict[str, bool]) -> list[tuple[str, np.ndarray]]:
    """Find 1.200 beside 900 or 0,5. What writes three decimals writes them everywhere."""
    if not (doubtful := "".join(mark for mark in marks if not marks[mark])):
        return []
    marked = cells.str.fullmatch(rf"\W*\d+[{doubtful}]\d{{3}}").to_numpy(bool)
    is_mixed = len(marks) > 1 or cells[~marked].str.contains("[1-9]").any()
    return [(AMBIGUOUS, marked)] if marked.any() and is_mixed else []


def _compact(values: np.ndarray) -> np.ndarray:
    """Halve a column's room, unless it may be a clock, which needs all of its digits."""
    first = values[:1000]
    seldom_falls = 4 * np.count_nonzero(first[1:] < first[:-1]) <= len(first) + 4
    return values.astype(np.float64 if seldom_falls or (first > 1 << 16).any() else np.float32)
