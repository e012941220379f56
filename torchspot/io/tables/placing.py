"""From rows, by the roles of their columns, to frames and their times."""

import math

import numpy as np

from torchspot.errors import InputError, warn
from torchspot.io.paths import natural_key
from torchspot.io.tables.cells import composed
from torchspot.io.tables.clock import JITTER_STEPS, WILD_STEPS, Timing, strays, timing
from torchspot.io.tables.flaws import likewise, name_flaws
from torchspot.io.tables.readings import AMBIGUOUS, Readings
from torchspot.io.tables.roles import Layout
from torchspot.io.tables.table import Flaw, Table
from torchspot.lazy import pd
from torchspot.recording import Recording

MAX_TRACK_VALUES = 1 << 30

MOST_EMPTY = 10_000
"""Empty frames before the first row are not held if they outnumber both this and the rows."""


def usable_rows(layout: Layout, readings: Readings, *, strict: bool) -> Readings:
    """Return the rows that have a place, and name the damage. If `strict`, refuse too much of it.

    Where only their order places rows, a blank or damaged one keeps its frame.
    """
    flaws, kept = list(readings.flaws), np.ones(len(readings), bool)
    for column in layout.placing:
        if column in (layout.actor, layout.point):
            lacking = readings.names(column) == ""
        else:
            lacking = np.isnan(values := readings.numbers[column])
            if column == layout.frame:
                lacking |= (values < 0) | (values % 1 != 0)
                if layout.is_in_order:
                    lacking |= strays(values, JITTER_STEPS, WILD_STEPS)
        if (wrong := lacking & kept & readings.filled).any():
            what = "fitting frame number" if column == layout.frame else "value"
            first = readings.rows[wrong.argmax()]
            cells = (one.cell for one in flaws if one.column == column and one.rows[0] == first)
            instead = next((f", but {cell!r}" for cell in cells), "")
            problem = f"has no {what} in column {layout.table.title(column)}{instead}."
            flaws.append(Flaw(readings.rows[wrong], problem))
        kept &= ~lacking
    ambiguous = {flaw.column for flaw in flaws if flaw.problem == AMBIGUOUS}
    used = {*layout.columns, *ambiguous.intersection(layout.placing)}
    name_flaws(layout.table, flaws, used, int(readings.filled.sum()) if strict else None)
    return readings if kept.all() else readings[kept]


def row_values(layout: Layout, readings: Readings) -> np.ndarray:
    """Return `(rows, [points,] channels)`."""
    values = np.empty((len(layout.columns), len(readings)), np.float32)
    for index, column in enumerate(layout.columns):
        values[index] = 1 if column is None else readings.numbers[column]
    points = (len(layout.points),) if layout.points else ()
    return values.T.reshape(len(readings), *points, len(layout.channels or layout.columns))


def row_times(layout: Layout, readings: Readings, *, live: bool = False) -> Timing | None:
    """Return the rows' times by the clock, or else by a counter, if there is either."""
    if (column := layout.counter if layout.clock is None else layout.clock) is None:
        return None
    stamps = readings.numbers[column].astype(float)
    first = float(stamps[:1].sum())
    found = timing((stamps - first) * layout.unit, first * layout.unit, live=live)
    return found if layout.clock is not None else found._replace(origin_s=0.0)


def name_wrong_times(layout: Layout, rows: np.ndarray) -> None:
    """Warn of the rows at which the clock, or a frame number that places nothing, went wrong."""
    if len(rows) and layout.clock is not None:
        warn(
            f"{layout.table.name}, row {rows[0]}: column {layout.table.title(layout.clock)} goes "
            f"back or jumps. The row is timed by those around it{likewise(rows)}."
        )


def declare(recording: Recording, layout: Layout, flaws: list[Flaw]) -> None:
    """Tell a recording what times it, and what it leaves out."""
    title = layout.table.title
    recording.timed_by = "--fps" if layout.clock is None else f"the column {title(layout.clock)}"
    for column, role in ((layout.frame, "frames"), (layout.counter, "gaps")):
        if column is not None:
            recording.timed_by += f", with {role} by the column {title(column)}"
    unused = sorted(layout.left_out.keys() - {*layout.columns, *layout.placing})
    recording.left_out = tuple(f"column {title(at)} ({layout.left_out[at]})" for at in unused)
    if rows := sorted(row for flaw in flaws if flaw.column is None for row in flaw.rows):
        recording.left_out += (f"row {rows[0]} (damaged{likewise(rows)})",)


def placed(
    table: Table,
    rows: np.ndarray,
    numbers: np.ndarray,
    keys: list[np.ndarray],
    values: np.ndarray,
    length: int = 0,
    *,
    of_sensors: bool = False,
) -> tuple[np.ndarray, list[list[str]], int]:
    """Return frames with an axis for each of the `keys`, those axes' names, and the first's number.

    The frames reach at least to `length`. What has no row is NaN.
    """
    axes = [_axis(table, key, numbers) for key in keys]
    shape = *(len(names) for _, names in axes), *values.shape[1:]
    length = max(length, int(numbers.max(initial=-1)) + 1)
    start = int(numbers.min(initial=length))
    start *= start > max(MOST_EMPTY, len(rows))
    if max(length, (length - start) * math.prod(shape)) > MAX_TRACK_VALUES:
        raise InputError(
            f"{table.name}: {length} frames of {math.prod(shape)} values are too many to hold. "
            "Count frames from 0, or split the table."
        )
    frames = np.full((length - start, *shape), np.nan, np.float32)
    places = (numbers - start, *(positions for positions, _ in axes))
    slots = np.ravel_multi_index(places, frames.shape[: len(places)]) if len(rows) else numbers
    if (repeated := pd.Index(slots).duplicated()).any():
        first = rows[slots == slots[repeated.argmax()]][0]
        problem = f"has the frame and actor of row {first}. Keep one of them."
        if of_sensors:
            problem = (
                f"has the time and sensor of row {first}. If a sensor's rows share their stamps, "
                "save each sensor as a table of its own."
            )
        if not keys:
            problem = f"repeats the frame of row {first}. Say who is who in a column named 'actor'."
        name_flaws(table, [Flaw(rows[repeated], problem)], (), len(rows))
        slots, values = slots[~repeated], values[~repeated]
    frames.reshape(math.prod(frames.shape[: len(places)]), *values.shape[1:])[slots] = values
    return frames, [names for _, names in axes], start


def _axis(table: Table, key: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's position among the distinct names, and those in their natural order."""
    codes, spellings = pd.factorize(key)
    names, firsts = [composed(name) for name in spellings], dict[str, int]()
    for code, name in enumerate(names):
        # Ann and ANN are one person, unless they are seen together.
        if (first := firsts.setdefault(name.casefold(), code)) != code:
            if np.isin(numbers[codes == code], numbers[codes == first]).any():
                warn(f"{table.name}: '{names[first]}' and '{name}' share frames, so they are two.")
            else:
                names[code] = names[first]
    ordered = sorted(dict.fromkeys(names), key=natural_key)
    return pd.Index(ordered).get_indexer(pd.Index(names))[codes], ordered
