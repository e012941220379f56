"""A table's rows all at once, at the speed of a C parser."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np

from torchspot.io.tables.cells import MISSING, unescaped
from torchspot.io.tables.table import AMBIGUOUS, Records, Row, Table
from torchspot.lazy import pd

BLANKS = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]


class Columns:
    """`records`, or else all rows of a table, column by column. `texts` hold no numbers.

    pandas converts the plain columns. Any other goes through the table's own rules, once for each
    distinct cell, so values and messages are the same as row by row.

    >>> table = Table(["a;b", "0,5;x", ";", "1:02;y"], "a.csv", lambda keys: "a" in keys)
    >>> columns = Columns(table)
    >>> columns.seconds(0).tolist(), columns.row_numbers.tolist()
    ([0.5, 62.0], [2, 4])
    """

    def __init__(
        self, table: Table, texts: Collection[int] = (), records: Records | None = None
    ) -> None:
        self.table = table
        self.row_numbers, lines, _ = records or table.whole()
        # A first row of full width keeps pandas from taking its width from a shorter one.
        self._text = "\n".join([table.delimiter.join("0" * table.width), *lines, ""]).encode()
        self._cells = self._parse(texts)
        self._texts = {column: self._cells[column].to_numpy(object)[1:] for column in texts}

    def __len__(self) -> int:
        return len(self.row_numbers)

    def refuse(self, wrong: np.ndarray, problem: str, column: int | None = None) -> None:
        """Raise an error for the first row that is `wrong`, and quote its cell in `column`."""
        if wrong.any():
            index = int(wrong.argmax())
            row = _row(self.row_numbers[index], column or 0, self.raw(column or 0)[index])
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

    def plain(self, column: int, kinds: str = "iuf", least: float = -1e308) -> np.ndarray | None:
        """Return a column's numbers, if they need no rule."""
        cells = self._cells[column].array
        if cells.dtype.kind not in kinds:
            return None
        values = cells.to_numpy(float, na_value=np.nan)[1:]
        return None if ((values < least) | np.isinf(values)).any() else values

    def raw(self, column: int) -> np.ndarray:
        """Return a column's cells as they are written."""
        if column not in self._texts:
            # Parsing costs the same for one column as for all that may need it.
            kinds = enumerate(self._cells.dtypes)
            wanted = [at for at, kind in kinds if at == column or kind.kind not in "iuf"]
            cells = self._parse(wanted, only=wanted)
            self._texts |= {at: cells[at].to_numpy(object)[1:] for at in wanted}
        return self._texts[column]

    def thousands(self, column: int, mark: str) -> np.ndarray:
        """Find 1.200 beside 900 or 0,5. What writes three decimals writes them everywhere."""
        if self._marks.get(mark) != "ambiguous":
            return np.zeros(len(self), bool)
        cells = pd.Series(self.raw(column), dtype=str)
        marked = cells.str.fullmatch(rf"\W*\d+[{mark}]\d{{3}}\s*").to_numpy(bool)
        return marked & (len(self._marks) > 1 or cells[~marked].str.contains("[1-9]").any())

    @cached_property
    def _marks(self) -> dict[str, str]:
        """The marks within numbers, and whether each is only ever written as in 1.200."""
        delimiter, marks = re.escape(self.table.delimiter).encode(), {}
        for mark in ".," if self.table.delimiter != "," else "":
            if mark.encode() not in self._text:
                continue
            start, end = rb'(?<![^\n%b])[ "+-]*' % delimiter, rb"(?=[^\d.,:]|$)"
            for number in re.finditer(start + rb"(\d*[%b]\d+)" % mark.encode() + end, self._text):
                marks[mark] = "ambiguous"
                if not re.fullmatch(rb"[1-9]\d{0,2}.\d{3}", number[1]):
                    marks[mark] = "decimal"
                    break
        return marks

    def _converted(
        self,
        column: int,
        rule: Callable[[Row, int], float],
        kinds: str = "iuf",
        least: float = -1e308,
    ) -> np.ndarray:
        if self.table.delimiter == ";":
            self.refuse(self.thousands(column, "."), AMBIGUOUS, column)
        if (values := self.plain(column, kinds, least)) is not None:
            return values
        return self._by_rule(
            column,
            lambda row, at: np.nan if row.cells[at].casefold() in MISSING else rule(row, at),
            float,
        )

    def _by_rule(self, column: int, rule: Callable[[Row, int], object], dtype: type) -> np.ndarray:
        codes, cells = pd.factorize(self.raw(column))
        numbers = self.row_numbers[np.unique(codes, return_index=True)[1]].tolist()
        rows = (_row(number, column, cell) for number, cell in zip(numbers, cells, strict=True))
        return np.array([rule(row, column) for row in rows], dtype)[codes]

    def _parse(self, texts: Collection[int], only: list[int] | None = None) -> pd.DataFrame:
        plain = (at for at in range(self.table.width) if at not in texts)
        return pd.read_csv(  # type: ignore[call-overload]
            io.BytesIO(self._text),
            sep=self.table.delimiter,
            decimal="," if "," in self._marks else ".",
            header=None,
            usecols=only or range(self.table.width),
            dtype=dict.fromkeys(texts, object),
            dtype_backend="numpy_nullable",
            na_values=dict.fromkeys(plain, BLANKS) if texts else BLANKS,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )


def _row(number: int, column: int, cell: str) -> Row:
    return Row(number, [""] * column + [cell.strip()])
