"""A table's rows all at once, at the speed of a C parser."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np

from torchspot.io.tables.cells import MISSING, unescaped
from torchspot.io.tables.table import Row, Table
from torchspot.lazy import pd

BLANKS = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]
THOUSAND = re.compile(rb"[1-9]\d{0,2}\.\d{3}")


class Columns:
    """The rows that `table.rows` would give, column by column. `texts` hold no numbers.

    pandas converts the plain columns. Any other goes through the table's own rules, once for each
    distinct cell, so values and messages are the same as row by row.

    >>> table = Table(["a;b", "0,5;x", ";", "1:02;y"], "a.csv", lambda keys: "a" in keys)
    >>> columns = Columns(table)
    >>> columns.seconds(0).tolist(), columns.row_numbers.tolist()
    ([0.5, 62.0], [2, 4])
    """

    def __init__(
        self, table: Table, texts: Collection[int] = (), *, keep_blank: bool = False
    ) -> None:
        self.table = table
        self.row_numbers, lines = table.filled_lines(keep_blank=keep_blank)
        # A first row of full width makes pandas refuse longer rows, and not take an index.
        self._text = "\n".join([table.delimiter.join("0" * table.width), *lines, ""]).encode()
        try:
            # At a zero byte, pandas would drop the rest of the cell in silence.
            self._cells = pd.DataFrame() if b"\0" in self._text else self._parse(texts)
        except ValueError:
            self._cells = pd.DataFrame()
        if self._cells.shape != (len(lines), table.width):  # A mistake, or line breaks in cells.
            rows = table.look_ahead(keep_blank=keep_blank)
            self.row_numbers = np.array([row.number for row in rows], int)
            cells = [row.cells for row in rows]
            self._cells = pd.DataFrame(cells, columns=range(table.width), dtype=object)
            texts = range(table.width)
        self._texts = {column: self._cells[column] for column in texts}

    def __len__(self) -> int:
        return len(self.row_numbers)

    def row(self, index: int, column: int = 0) -> Row:
        """Return a row as far as is needed to quote its cell in this column."""
        return _row(self.row_numbers[index], column, self._raw(column).iloc[index])

    def refuse(self, wrong: np.ndarray, problem: str, column: int | None = None) -> None:
        """Raise an error for the first row that is `wrong`, and quote its cell in `column`."""
        if wrong.any():
            row = self.row(int(wrong.argmax()), column or 0)
            if column is None:
                raise self.table.error(row, problem)
            raise self.table.bad_cell(row, column, problem)

    def text(self, column: int) -> np.ndarray:
        """Return a column as strings."""
        return self._by_rule(column, lambda row, column: unescaped(row.cells[column]), object)

    def numbers(self, column: int) -> np.ndarray:
        """Return a column as numbers, with NaN for missing ones."""
        return self._converted(column, self.table.number)

    def seconds(self, column: int) -> np.ndarray:
        """Return a column of times as seconds, with NaN for missing ones."""
        return self._converted(column, self.table.seconds)

    def frames(self, column: int) -> np.ndarray:
        """Return a column of frame numbers as floats, with NaN for missing ones."""
        return self._converted(column, self.table.frame, kinds="iu", least=0)

    def _converted(
        self,
        column: int,
        rule: Callable[[Row, int], float],
        kinds: str = "iuf",
        least: float = -1e308,
    ) -> np.ndarray:
        if self._points_may_mark_thousands:
            self._refuse_thousands(column)
        if self._cells[column].dtype.kind in kinds:
            values = self._cells[column].to_numpy(float, na_value=np.nan)
            if not ((values < least) | np.isinf(values)).any():
                return values
        return self._by_rule(
            column,
            lambda row, at: np.nan if row.cells[at].casefold() in MISSING else rule(row, at),
            float,
        )

    @cached_property
    def _decimal_commas(self) -> bool:
        return self.table.delimiter != "," and bool(re.search(rb",\d", self._text))

    @cached_property
    def _points_may_mark_thousands(self) -> bool:
        """Whether a table with semicolons has points in numbers, and only as in 1.200."""
        if self.table.delimiter != ";" or not re.search(rb"\.\d", self._text):
            return False
        return all(THOUSAND.fullmatch(found[0]) for found in re.finditer(rb"\d*\.\d+", self._text))

    def _refuse_thousands(self, column: int) -> None:
        """Refuse 1.200 beside 900 or 0,5. What writes three decimals writes them everywhere."""
        cells = self._raw(column)
        pointed = cells.str.contains(r"\d\.\d").to_numpy(bool)
        if self._decimal_commas or cells[~pointed].str.contains(r"[1-9]").any():
            problem = "may mean thousands or decimals. Write it like 1200 or 1,2"
            self.refuse(pointed, problem, column)

    def _by_rule(self, column: int, rule: Callable[[Row, int], object], dtype: type) -> np.ndarray:
        codes, cells = pd.factorize(self._raw(column).to_numpy(object))
        numbers = self.row_numbers[np.unique(codes, return_index=True)[1]].tolist()
        rows = (_row(number, column, cell) for number, cell in zip(numbers, cells, strict=True))
        return np.array([rule(row, column) for row in rows], dtype)[codes]

    def _raw(self, column: int) -> pd.Series:
        if column not in self._texts:
            self._texts[column] = self._parse([column], only=[column])[column]
        return self._texts[column]

    def _parse(self, texts: Collection[int], only: list[int] | None = None) -> pd.DataFrame:
        delimiter = self.table.delimiter
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(  # type: ignore[call-overload]
                io.BytesIO(self._text),
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal="," if self._decimal_commas else ".",
                header=None,
                usecols=only,
                dtype=dict.fromkeys(texts, object),
                dtype_backend="numpy_nullable",
                na_values={at: BLANKS for at in range(self.table.width) if at not in texts},
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )[1:]


def _row(number: int, column: int, cell: str) -> Row:
    return Row(number, [""] * column + [cell.strip()])
