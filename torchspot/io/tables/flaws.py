"""Naming a recording's damaged rows and cells, and refusing a table that is misunderstood."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from torchspot.errors import InputError, listed, warn
from torchspot.io.tables.readings import AMBIGUOUS
from torchspot.io.tables.table import Flaw, Table

QUANTITY = re.compile(
    r"(?P<name>[^\W\d]+ ?[:=] ?)?\W?\d+([.,' \u00a0\u202f]\d{3})*([.,]\d*)? ?[^\d.,]{0,6}[2)]?"
)
"""A number with a name, a unit or thousands marks. As text or as a gap, it would be lost."""

FEW_ROWS, FEW_OF_THEM = 2, 0.1
"""More damaged rows than both this number and this share mean that a table is misunderstood."""


def name_flaws(
    table: Table, flaws: Sequence[Flaw], used: Collection[int | None], total: int | None
) -> None:
    """Warn of damaged rows, and of damaged cells in the `used` columns.

    Given the `total` of rows, refuse damage that is too common to be an accident.
    """
    _check_one_table(table, flaws)
    by_column: dict[int | None, list[Flaw]] = {}
    for flaw in sorted(flaws, key=lambda flaw: (flaw.problem != AMBIGUOUS, flaw.rows[0])):
        if flaw.column is None or flaw.column in used:
            by_column.setdefault(flaw.column, []).append(flaw)
    for column, found in by_column.items():
        rows, message = np.unique(np.concatenate([f.rows for f in found])), table.message(found[0])
        if total is not None and _is_no_accident(found, len(rows), total):
            raise InputError(message)
        outcome = "The row is left out" if column is None else "It counts as missing"
        warn(f"{message} {outcome}{likewise(rows)}.")


def likewise(rows: np.ndarray | list[int]) -> str:
    """Return a clause that names the rows after the first, if there are any."""
    return f", likewise row{'s' * (len(rows) > 2)} {listed(rows[1:], 5)}" * (len(rows) > 1)


def _check_one_table(table: Table, flaws: Sequence[Flaw]) -> None:
    """Refuse a second header with other columns, since its rows would pass for the first's."""
    named = Counter(flaw.rows[0] for flaw in flaws if flaw.cell and flaw.cell in table.header)
    for flaw in flaws:
        is_other = flaw.column is not None and flaw.cell != table.title(flaw.column)
        if is_other and named[flaw.rows[0]] > 1:
            raise table.error(flaw.rows[0], "heads other columns. Give each table its own file.")


def _is_no_accident(flaws: list[Flaw], count: int, total: int) -> bool:
    if (first := flaws[0]).column is None:
        messages = sum(not flaw.is_row for flaw in flaws)
        count -= messages if messages <= max(FEW_ROWS, total) else 0
    elif not QUANTITY.fullmatch(first.cell):
        return False
    is_all = count >= max(1, total)
    return first.problem == AMBIGUOUS or is_all or count > max(FEW_ROWS, FEW_OF_THEM * total)
