"""What one column's name and values show."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from torchspot.io.tables import names
from torchspot.io.tables.cells import column_key
from torchspot.io.tables.clock import JITTER_STEPS, WILD_STEPS, evident_unit, strays
from torchspot.io.tables.flaws import QUANTITY
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.table import Table
from torchspot.lazy import pd

COUNTS, WRAPS, RISES = "a counter", "counts round and round", "only rises"
SPLIT = "counts frames or the samples in each"

LEAST_RISING, LEAST_RISING_EVENLY = 100, 30
"""Over fewer rows, a movement may well rise with every one, or do so in even steps."""

MOST_LABELS, LABEL_RUN = 100, 5
"""A label column holds at most so many values, in runs of at least so many rows on average."""


@dataclass(eq=False)
class Column:
    """The column at the position `at`. The tests take its `values` in the order of some `rows`."""

    table: Table
    readings: Readings
    at: int

    def __post_init__(self) -> None:
        self.key = self.table.keys[self.at] if self.table.keys else None
        if self.key == "type" and names.is_of_three_axes(self.table.keys):
            self.key = "sensor_type"  # As Android calls it, and loggers shorten it.
        self.title, self.values = self.table.title(self.at), self.readings.numbers[self.at]
        self.is_stamp = self.at in self.readings.clocks
        words = [flaw for flaw in self.readings.flaws if flaw.column == self.at]
        quantity = QUANTITY.fullmatch(words[0].cell) if words else None
        # Below a header, `ID: 1` is text. With none, `Acc: 1` begins a row of values.
        self.is_text = bool(words) and (not quantity or bool(quantity["name"] and self.key))
        if self.is_text:  # Unless the words only stand in for some of its numbers.
            numbers = np.count_nonzero(~np.isnan(self.values))
            self.is_text = 10 * int(numbers) < sum(len(flaw.rows) for flaw in words)
        unit = "".join(self.table.head.units[self.at : self.at + 1])
        self.stated_unit = 1.0 if self.is_stamp else names.time_unit(f"{self.title} ({unit})")
        self.is_timelike = bool(self.stated_unit) or self.named(names.TIME)

    def named(self, *patterns: re.Pattern[str]) -> bool:
        """Return whether any of these patterns matches the name."""
        return self.key is not None and any(pattern.fullmatch(self.key) for pattern in patterns)

    @cached_property
    def codes(self) -> np.ndarray:
        """A number from 0 for each distinct value, row by row."""
        return grouped(self.readings.texts.get(self.at, self.values))

    @property
    def count(self) -> int:
        """The number of distinct values."""
        return int(self.codes.max(initial=-1)) + 1

    @property
    def counts_rows(self) -> bool:
        """Whether the values mostly go up by one."""
        return bool(2 * np.count_nonzero(np.diff(self.values) == 1) >= len(self.values))

    @cached_property
    def cycle(self) -> int:
        """The number of values, if the column counts through them round and round, or else 0."""
        if not self.is_whole:
            return 0
        known = self.values[~np.isnan(self.values)]
        count = len(np.unique(known))
        return count if count > 1 and np.mean(np.diff(known) % count == 1) > 0.9 else 0

    @property
    def wraps(self) -> bool:
        """Whether the values count round and round, though some are skipped or repeated."""
        steps = np.diff(self.values[~np.isnan(self.values)])
        falls, reach = steps[steps < 0], np.fmax.reduce(self.values, initial=0)
        at_once = len(falls) > 1 and np.median(falls) < -reach / 2  # A finger takes its time.
        return bool(self.cycle or (at_once and np.mean(steps[steps != 0] == 1) > 0.6))

    @cached_property
    def lists_sensors(self) -> bool:
        """Whether the values name the sensors of one wearer, as a phone's log does."""
        if self.named(names.TRACK) or self.count > MOST_LABELS:
            return False
        words = map(column_key, set(self.readings.names(self.at)))
        return self.named(names.SENSORS) or any(map(names.INERTIAL.search, words))

    @property
    def restarts(self) -> bool:
        """Whether the values count the rows, but start again."""
        steps = np.diff(self.values[~strays(self.values, JITTER_STEPS, WILD_STEPS)])
        return self.counts_rows and bool((steps < -JITTER_STEPS).any())

    @property
    def is_unsorted(self) -> bool:
        """Whether these seem to be a clock's values, with the rows reversed or shuffled."""
        falls = len(self.values) > 2 and rises(-self.values, often=True)
        return falls or (not rises(self.values) and _is_even(np.diff(np.sort(self.values))))

    @property
    def is_whole(self) -> bool:
        """Whether the values are counts, but for a few that may be damaged."""
        counts = np.count_nonzero((self.values % 1 == 0) & (self.values >= 0))
        return bool(counts >= 0.9 * len(self.values) - 1 and (counts or not len(self.values)))

    def is_clock(self, rows: np.ndarray | slice) -> bool:
        """Return whether the column is a time by its name or as a date, and rises like one."""
        stamps = self.values[rows]
        if self.is_timelike:
            return rises(stamps)
        if not rises(stamps, often=True):
            return False
        if self.title == "T":  # A temperature may creep up too.
            return bool(np.all(np.diff(stamps) != 0))
        return self.named(names.BRIEF_TIME) or bool(evident_unit(stamps, epoch_only=True))

    def reason_to_leave(self, rows: np.ndarray | slice) -> str | None:
        """Say why a column is no channel, if it is none."""
        values = self.values[rows]
        if self.is_text or self.is_stamp:
            return "a date" if self.is_stamp else "text"
        if self.named(names.COUNTER, names.FRAME) and rises(values, often=True):
            return COUNTS
        if self.named(names.SUBFRAME, names.COUNTER) and self.wraps:
            return WRAPS
        if self.named(names.TIME_STEP) and (values > 0).any() and not (values < 0).any():
            return "the time between rows"
        if self.named(names.LABEL, names.FRAME, names.TIME, names.CALENDAR):
            changes = np.count_nonzero(np.diff(self.codes[rows]))
            if self.count <= MOST_LABELS and changes <= max(2, len(values) / LABEL_RUN):
                reason = "no plain numbers" if np.isnan(values).all() else "hardly changes"
                return "a label" if self.named(names.LABEL) else reason
        return RISES if _only_rises(values) else None


def _only_rises(values: np.ndarray) -> bool:
    # A counter may wrap around, and samples may share a stamp.
    if 100 * np.count_nonzero(values[1:] < values[:-1]) > len(values):
        return False
    steps = np.diff(values[~np.isnan(values)])
    ups = steps[steps > 0]
    if 10 * len(ups) < len(steps) or len(ups) < 100 * np.count_nonzero(steps < 0):
        return False
    may_creep = len(ups) < 0.99 * len(steps) and (ups % 1).any()  # As a temperature does.
    return len(ups) + 1 >= LEAST_RISING or (_is_even(ups) and not may_creep)


def _is_even(steps: np.ndarray) -> bool:
    if len(steps) + 1 < LEAST_RISING_EVENLY:
        return False
    least, most = np.quantile(steps, [0.25, 0.75])
    return bool(most < 1.2 * least)


def rises(values: np.ndarray, *, often: bool = False) -> bool:
    """Return whether values rise but for a few falls, and if `often`, in one row of ten or more."""
    if len(values) < 2:
        return not np.isnan(values).any()
    steps = np.diff(values[~np.isnan(values)])
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    least = max(downs + 1, min(3, len(values) // 2), len(values) / 10 if often else 0)
    return bool(ups >= least and downs <= max(1, ups / 10))


def grouped(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of these columns' values from 0, row by row."""
    first = columns[0]
    if len(first) and first.dtype != object and (first[1:] >= first[:-1]).all():
        groups = np.append(0, np.cumsum(first[1:] > first[:-1]))  # Far quicker than hashing.
    else:
        groups = pd.factorize(first, use_na_sentinel=False)[0]
    for column in columns[1:]:
        codes = grouped(column)
        groups = grouped(groups * (codes.max(initial=0) + 1) + codes)
    return groups
