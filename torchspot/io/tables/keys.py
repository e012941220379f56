"""Tables with a row for each actor, point or sensor, and the columns that say whose a row is."""

import numpy as np

from torchspot.io.options import ReadOptions
from torchspot.io.tables.clock import strays
from torchspot.io.tables.evidence import LABEL_RUN, MOST_LABELS, Column, grouped
from torchspot.io.tables.names import ACTOR, LABEL, POINT, TRACK
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.table import Table
from torchspot.lazy import pd

LEAST_JOINTS = {False: 12, True: 5}
"""Without and with depth: so many unnamed things that are in every frame are one body's points."""

LEAST_STEPS = 5
"""Fewer steps of a clock show no pace."""


def in_time_order(table: Table, readings: Readings, options: ReadOptions) -> Readings:
    """Sort a log whose sensors write in batches, so that only each one's own stamps rise."""
    columns = [Column(table, readings, at) for at in range(table.width)]
    sensors = [one for one in columns if (one.is_text or one.named(ACTOR)) and one.lists_sensors]
    if not any(1 < one.count <= len(readings) / 4 for one in sensors):
        return readings
    actors = [one for one in columns if one.named(ACTOR) and one.count <= MOST_LABELS]
    streams = grouped(*(one.codes for one in sensors + actors))
    rows, named = np.argsort(streams, kind="stable"), options.time_column
    clocks = (one for one in columns if one.is_clock(rows))
    clock = columns[table.position(named, "--time-column")] if named else next(clocks, None)
    if clock is None:
        return readings
    stamps = pd.Series(clock.values[rows], rows)
    stamps = stamps.mask(strays(clock.values[rows], 0, np.inf)).ffill()
    restarts = (np.diff(stamps) < 0) & (np.diff(streams[rows]) == 0)
    return readings if restarts.any() else readings[np.lexsort([stamps.sort_index()])]


def find_keys(
    table: Table, columns: list[Column], frame: Column | None, clock: Column | None
) -> tuple[Column | None, Column | None]:
    """Return the columns of actors and of points, where there are any."""
    if not columns:
        return None, None
    places = place.codes if (place := frame or clock) else np.arange(len(columns[0].values))
    keys = [one for one in columns if frame and table.is_own and one.key == "actor"][:1]
    rest = sorted(columns, key=lambda one: (not one.named(POINT), not one.named(ACTOR)))
    while len(keys) < 2:
        groups = grouped(places, *(key.codes for key in keys))
        sizes, rest = np.bincount(groups), [one for one in rest if one not in keys]
        found = (one for one in rest if _tells_apart(one, groups, sizes, numbered=bool(frame)))
        turns = (one for one in rest if _takes_turns(one, keys, clock, numbered=bool(frame)))
        if (key := next(found, None) or next(turns, None)) is None:
            break
        keys.append(key)
    keys.sort(key=lambda key: (key.key != "actor", _is_point(key, places), key.count))
    if len(keys) == 1 and _is_point(keys[0], places):
        return None, keys[0]
    actor, point, *_ = *keys, None, None
    return actor, point


def _tells_apart(column: Column, groups: np.ndarray, sizes: np.ndarray, numbered: bool) -> bool:
    # Samples that came at once share a stamp too, so a clock needs more proof than frame numbers.
    rows, repeats = len(groups), len(groups) - len(sizes)
    is_named = column.named(ACTOR, POINT)
    if (
        repeats < (1 if numbered else max(1, rows / 4))
        or not (column.is_text or ((is_named or numbered) and column.is_whole))
        or column.count > max(2 * sizes.max(), rows / 2 if is_named and numbered else 0)
    ):
        return False
    parted = grouped(groups, column.codes).max() + 1 - len(sizes)
    if column.named(POINT) and parted >= len(sizes):  # The rest of the repeats are actors.
        return True
    return bool(parted >= (0.5 if numbered else 0.9) * repeats)


def _takes_turns(column: Column, keys: list[Column], clock: Column | None, numbered: bool) -> bool:
    """Find a key in rows that share no frame: tracks that never meet, or sensors that alternate."""
    rows = len(column.values)
    if not (column.is_text or (column.named(ACTOR, POINT) and column.is_whole)):
        return False
    if numbered:
        is_track = column.named(TRACK) and all(key.named(POINT) for key in keys)
        return is_track and 1 < len({*column.readings.names(column.at)} - {""}) <= rows / 2
    least = 0.5 if column.is_text else 0.99
    if column.lists_sensors and clock and _comes_between(column, clock):
        least = 0
    elif column.lists_sensors and column.is_text:  # Each has a rate of its own.
        least = (clock.count / rows if clock else 1) / LABEL_RUN
    elif not column.named(ACTOR, POINT):  # Other words must change more often than by chance.
        least = 1 if column.named(LABEL) else 1.1 - 1 / max(1, column.count)
    turns = np.count_nonzero(np.diff(column.codes)) / max(1, rows - 1)
    return column.count <= min(MOST_LABELS, rows / 4) and bool(turns > least)


def _comes_between(column: Column, clock: Column) -> bool:
    """Return whether the commonest value keeps its pace across the rows of the others."""
    own = np.flatnonzero(column.codes == np.bincount(column.codes, minlength=1).argmax())
    own = own[~np.isnan(clock.values[own])]
    steps, across = np.diff(clock.values[own]), np.diff(own) > 1
    if min(across.sum(), (~across).sum()) < LEAST_STEPS:
        return False
    steps = steps.clip(0, 3 * np.median(steps))  # A pause says nothing of the pace.
    return bool(steps[across].mean() < 1.5 * steps[~across].mean())


def _is_point(key: Column, places: np.ndarray) -> bool:
    if key.lists_sensors:
        return True
    if key.named(ACTOR, POINT) and key.key != "id":
        return key.named(POINT)
    others = set(key.table.keys)
    in_every_frame = key.count * (places.max(initial=0) + 1) <= 1.01 * len(places)
    least = LEAST_JOINTS[not others.isdisjoint(("z", "visibility"))]
    return bool(in_every_frame and key.count >= least and "width" not in others)
