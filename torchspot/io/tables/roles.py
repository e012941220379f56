"""The one place that gives each column of a recording its role.

A name alone drops nothing. A clock, a frame number or a counter must also rise like one, and a
label must also hold a few values in long runs. A column that rises with every row is no channel,
whatever its name. Where rows share a frame, what tells them apart is their actor or their point.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, permutations, product

import numpy as np

from torchspot.errors import InputError
from torchspot.io.options import TIME_UNITS, ReadOptions
from torchspot.io.tables.clock import evident_unit
from torchspot.io.tables.evidence import (
    COUNTS,
    RISES,
    SPLIT,
    Column,
    rises,
)
from torchspot.io.tables.head import GLANCE
from torchspot.io.tables.keys import find_keys
from torchspot.io.tables.names import (
    ACTOR,
    FRAME,
    POINT,
    SUBFRAME,
    point_and_axis,
    skeleton,
)
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.table import Table
from torchspot.recording import positions_of

EVERY_ROW = slice(None)

PACE_MARGIN = 1.035
"""Rounding cannot make one clock's steps so much longer than another's in all of the first rows."""


@dataclass
class Layout:
    """Which columns say when a row is and whose, and which hold its values.

    `unit` is the seconds in one of the `clock`, or of the `counter`. `columns` has an entry for
    each of a row's `points` and `channels`, where None stands for a confidence that is not given.
    If the `frame` column `is_in_order`, a number that is out of line is damaged.
    """

    table: Table
    fps: float | None
    clock: int | None = None
    counter: int | None = None
    unit: float = 1.0
    is_unit_stated: bool = True
    frame: int | None = None
    actor: int | None = None
    point: int | None = None
    columns: Sequence[int | None] = ()
    channels: tuple[str, ...] | None = None
    points: tuple[str, ...] | None = None
    is_pose: bool = False
    is_in_order: bool = False
    left_out: dict[int, str] = field(default_factory=dict)

    @property
    def placing(self) -> list[int]:
        """The columns that say when a row is, and whose."""
        roles = self.clock, self.counter, self.frame, self.actor, self.point
        return [column for column in roles if column is not None]

    @property
    def has_sensors(self) -> bool:
        """Whether each row is of one of a wearer's sensors."""
        return self.point is not None and not self.is_pose

    def lacks(self, wanted: Sequence[str]) -> bool:
        """Return whether a model's `value_names` ask for columns that are no channels."""
        has_points = self.points is not None or self.point is not None
        if self.channels is None or (has_points and all(":" in name for name in wanted)):
            return False
        return not set(wanted) <= set(self.channels)


def find_layout(
    table: Table, readings: Readings, options: ReadOptions, wanted: Sequence[str] = ()
) -> Layout:
    """Give each column its role. Those `wanted` by a model or in `options` are the channels."""
    columns = [Column(table, readings, at) for at in range(table.width)]
    chosen = [columns[at] for name in options.column_names for at in _listed(table, name)]
    if wanted:
        offered = chosen or columns
        titles = [_titles(table)[column.at] for column in offered]
        chosen = [offered[at] for at in positions_of(wanted, titles, table.name)]
    named = options.time_column
    clocks = [columns[table.position(named, "--time-column")]] if named else []
    free = [column for column in columns if column not in chosen + clocks]

    split = _split_frames(free)
    free = [column for column in free if column not in split]
    frame = _frame_column(table, free)
    # Rows with frame numbers may come in any order.
    moments = np.unique(frame.values, return_index=True)[1] if frame else EVERY_ROW
    clocks = clocks or [one for one in free if one is not frame and one.is_clock(moments)]
    free = [column for column in free if column is not frame and column not in clocks]
    actor, point = find_keys(table, free, frame, next(iter(clocks), None))
    free = [column for column in free if column not in (actor, point)]

    layout = Layout(table, options.fps, left_out={column.at: SPLIT for column in split})
    layout.frame, layout.actor, layout.point = (c.at if c else None for c in (frame, actor, point))
    _choose_clock(layout, clocks, moments, options)
    keys = [key.codes for key in (actor, point) if key]
    orders: list[np.ndarray | slice] = [EVERY_ROW, np.lexsort(keys)] if keys else [EVERY_ROW]
    for column in free:
        if not layout.placing and column.is_timelike and column.is_unsorted:
            raise InputError(
                f"{table.name}: column '{column.title}' falls. Sort the rows by time. If it is no "
                "clock, name it in --columns."
            )
        reasons = filter(None, map(column.reason_to_leave, orders))
        if reason := next(reasons, "not chosen" if chosen else None):
            layout.left_out[column.at] = reason
    if wanted:
        layout.columns, layout.channels = [column.at for column in chosen], tuple(wanted)
    else:
        _choose_channels(layout, chosen or free, point, exactly=bool(chosen))
    layout.is_in_order = bool(frame and frame.counts_rows and not keys)
    if frame and frame.restarts and not (keys or layout.is_pose or _is_track(table)):
        layout.frame, layout.left_out[frame.at] = None, COUNTS
    if options.fps and not layout.placing:
        counters = (one for one in columns if layout.left_out.get(one.at) in (COUNTS, RISES))
        layout.counter = next((column.at for column in counters if column.counts_rows), None)
        layout.unit = 1 / options.fps
    return layout


def _is_track(table: Table) -> bool:
    return {"x", "y"} <= set(table.keys) and "z" not in table.keys


def _titles(table: Table) -> list[str]:
    return table.keys if table.is_own else table.header


def _listed(table: Table, name: str) -> list[int]:
    """Return the column that `--columns` names, or those of the point of that name."""
    if name not in table.header and not name.isdecimal():
        splits = enumerate(map(point_and_axis, table.header))
        if of_point := [at for at, split in splits if split and split[0] == name]:
            return of_point
    return [table.position(name, "--columns")]


def _split_frames(columns: list[Column]) -> Sequence[Column]:
    """Find a pair such as Vicon's `Frame` and `Sub Frame`, whose rows are successive samples."""
    frames = (column for column in columns if column.named(FRAME))
    for frame, part in product(frames, (column for column in columns if column.named(SUBFRAME))):
        if 0 < part.cycle <= np.bincount(frame.codes).max():
            return frame, part
    return ()


def _frame_column(table: Table, columns: list[Column]) -> Column | None:
    if table.is_own:
        return next((column for column in columns if column.key == "frame"), None)
    has_keys = any(column.named(ACTOR, POINT) for column in columns)
    numbers = (column for column in columns if column.named(FRAME) and column.is_whole)
    return next(
        (one for one in numbers if rises(one.values) or (has_keys and one.codes.any())), None
    )


def _choose_clock(
    layout: Layout, clocks: list[Column], rows: np.ndarray | slice, options: ReadOptions
) -> None:
    """Of the clocks whose unit is known take the finest, and then the one nearest to zero."""
    name, meant, ranked = layout.table.name, clocks, []
    if options.time_unit:
        meant = [column for column in clocks if not column.is_stamp] or clocks
        if len(meant) != 1:
            raise InputError(
                f"{name}: it is unclear which column --time-unit is for. "
                "Name it with --time-column."
            )
    for column in meant:
        if not rises(stamps := column.values[rows]):
            raise InputError(f"{name}: column '{column.title}' does not rise. Sort the rows by it.")
        given = None if column.is_stamp else TIME_UNITS.get(options.time_unit or "")
        stated = given or column.stated_unit
        if unit := stated or evident_unit(stamps) or float(len(stamps) < 2):
            steps, start_s = np.diff(stamps), round(np.nansum(stamps[:1]) * unit)
            # A column of milliseconds beside one of seconds keeps returning to zero.
            wraps = np.count_nonzero(steps < -abs(stamps[1:])) > 2
            shared = round(np.count_nonzero(steps <= 0) / max(1, len(stamps)), 1)
            ranked.append((wraps, shared, not stated, start_s, column.at, unit))
    _check_paces([column for column in meant if not column.is_stamp], rows)
    if ranked:
        *_, guessed, _, layout.clock, layout.unit = min(ranked)
        layout.is_unit_stated = not guessed
    elif clocks and (options.time_column or not options.fps):
        raise InputError(
            f"{name}: the unit of column '{clocks[0].title}' is unclear. Give --time-unit, or name "
            "it time_s, time_ms, time_us or time_ns. If it counts in another unit, give --fps."
        )
    layout.left_out |= {column.at: "a clock" for column in clocks if column.at != layout.clock}


def _check_paces(clocks: list[Column], rows: np.ndarray | slice) -> None:
    """Refuse sensors of different rates side by side, whose rows are not moments."""
    paces = [(column, np.diff(column.values[rows][:GLANCE])) for column in clocks]
    for (quick, short), (slow, long) in permutations(paces, 2):
        is_alike = quick.stated_unit and quick.stated_unit == slow.stated_unit
        if is_alike and len(short) and short.min() > 0 and long.min() > short.max() * PACE_MARGIN:
            raise InputError(
                f"{quick.table.name}: the clocks in columns {quick.at + 1} and {slow.at + 1} run "
                "at different rates. Give one as --time-column, and its channels as --columns."
            )


def _choose_channels(
    layout: Layout, columns: list[Column], point: Column | None, *, exactly: bool
) -> None:
    """Take a body's points, or else the columns that nothing has left out."""
    table, reasons = layout.table, layout.left_out
    # A position may rise throughout, and so may the only values that there are.
    values = [column.at for column in columns if reasons.get(column.at, RISES) == RISES]
    body = skeleton(table.header, values, long=bool(point and not point.lists_sensors))
    if body and not (exactly and set(values) - set(body.columns)):
        reasons |= dict.fromkeys(values, "of no point")
        layout.is_pose, layout.channels = True, body.channels
        layout.points = body.points if layout.point is None else None
        # MediaPipe writes a visibility of 0 where it gives none.
        unset = {column.at for column in columns if not (column.values > 0).any()}
        pairs = zip(body.columns, cycle(body.channels))
        layout.columns = [
            None if at in unset and name == "confidence" else at for at, name in pairs
        ]
        return
    axes = {table.keys.index(axis): axis for axis in "xy" if _is_track(table)}
    kept = [at for at in values if at not in reasons or at in axes] or values
    if not kept:
        raise InputError(
            f"{table.name} has only times, counters, labels or text. Name any values in --columns."
        )
    if table.is_own:
        kept.sort(key=lambda at: {"x": 0, "y": 1}.get(table.keys[at], 2))
    layout.columns = kept
    layout.channels = tuple(_titles(table)[at] for at in kept) if table.header else None
