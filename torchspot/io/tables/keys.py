"""Telling apart the rows of one frame, by their actor or their point."""

import numpy as np

from torchspot.io.tables.evidence import MOST_LABELS, Column, grouped
from torchspot.io.tables.names import ACTOR, POINT
from torchspot.io.tables.table import Table

LEAST_JOINTS = {False: 12, True: 5}
"""Without and with depth: so many unnamed things that are in every frame are one body's points."""


def is_track_table(table: Table) -> bool:
    """Return whether a table is this library's own kind, which needs no further sign."""
    return {"frame", "actor"} <= set(table.keys)


def find_keys(
    columns: list[Column], frame: Column | None, clock: Column | None
) -> tuple[Column | None, Column | None]:
    """Return the columns of actors and of points, where there are any."""
    if not columns:
        return None, None
    table, place = columns[0].table, frame or clock
    places = place.codes if place else np.arange(len(columns[0].values))
    keys = [one for one in columns if frame and is_track_table(table) and one.key == "actor"][:1]
    ranked = sorted(columns, key=lambda one: (not one.named(POINT), not one.named(ACTOR)))
    while len(keys) < 2:
        groups = grouped(places, *(key.codes for key in keys)) if keys else places
        sizes, rest = np.bincount(groups), [one for one in ranked if one not in keys]
        found = (one for one in rest if _tells_apart(one, groups, sizes, numbered=bool(frame)))
        turns = (one for one in rest if not frame and _takes_turns(one))
        if (key := next(found, None) or next(turns, None)) is None:
            break
        keys.append(key)
    if len(keys) == 2:
        keys.sort(key=lambda key: (key.key != "actor", _is_point(key, places), key.count))
        return keys[0], keys[1]
    if keys and _is_point(keys[0], places):
        return None, keys[0]
    return next(iter(keys), None), None


def _tells_apart(column: Column, groups: np.ndarray, sizes: np.ndarray, numbered: bool) -> bool:
    # Samples that came at once share a stamp too, so a clock needs more proof than frame numbers.
    rows, repeats = len(groups), len(groups) - len(sizes)
    if repeats < (1 if numbered else max(1, rows / 4)):
        return False
    is_named = column.named(ACTOR, POINT)
    if not (column.is_text or ((is_named or numbered) and column.is_whole)):
        return False
    if column.count > max(2 * sizes.max(), rows / 2 if is_named and numbered else 0):
        return False
    parted = grouped(groups, column.codes).max() + 1 - len(sizes)
    if column.named(POINT) and parted >= len(sizes):  # The rest of the repeats are actors.
        return True
    return bool(parted >= (0.5 if numbered else 0.9) * repeats)


def _takes_turns(column: Column) -> bool:
    """Find a key in rows that each have a time of their own, or none."""
    rows = len(column.values)
    if not column.named(ACTOR, POINT) or column.count > min(MOST_LABELS, rows / 4):
        return False
    turns = np.count_nonzero(np.diff(column.codes)) / max(1, rows - 1)
    return bool(turns > 0.5 if column.is_text else turns > 0.99 and column.is_whole)


def _is_point(key: Column, places: np.ndarray) -> bool:
    if key.named(ACTOR, POINT) and key.key != "id":
        return key.named(POINT)
    others = set(key.table.keys)
    in_every_frame = key.count * (places.max(initial=0) + 1) <= 1.01 * len(places)
    least = LEAST_JOINTS[not others.isdisjoint(("z", "visibility"))]
    return bool(in_every_frame and key.count >= least and "width" not in others)
