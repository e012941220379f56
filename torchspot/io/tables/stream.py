"""A table's rows as they arrive."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from itertools import chain

import numpy as np

from torchspot.errors import InputError
from torchspot.io.background import in_background
from torchspot.io.frames import Frame, gather
from torchspot.io.options import ReadOptions
from torchspot.io.tables import placing
from torchspot.io.tables.clock import JITTER_STEPS
from torchspot.io.tables.deeplabcut import is_coords, is_deeplabcut
from torchspot.io.tables.flaws import name_flaws
from torchspot.io.tables.head import GLANCE, holds_values
from torchspot.io.tables.keys import in_time_order
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.roles import Layout, find_layout
from torchspot.io.tables.table import Flaw, Table
from torchspot.recording import ArrayRecording, Chunk, Recording, Times

BACKLOG = 4096
"""The most lines that wait for a slow reader. The sender then has to wait too."""

QUIET_S = 0.5
"""After so long a pause, the rows that have come must be enough to show the layout."""

MEMORY = 256
"""The rows already given out that show the clock's usual step."""


class RowRecording(Recording):
    """A signal or a pose from a text stream, read as a file is. Its first rows show the layout.

    >>> chunks = RowRecording(["time_ms,x", "500,1", "520,2"]).chunks()
    >>> [time for chunk in chunks for time in chunk.times.tolist()]
    [0.0, 0.02]
    """

    name = "standard input"

    def __init__(self, text_stream: Iterable[str], *, options: ReadOptions | None = None) -> None:
        lines = (line for line in text_stream)
        self._arrivals = in_background(lines, BACKLOG, join=False, idle_s=QUIET_S)
        self._options, opening = options or ReadOptions(), self._opening()
        layout = self._read_opening(opening)
        if len(self._first) < 2 and not layout.is_unit_stated:  # Only a step shows the unit.
            layout = self._read_opening(opening + self._opening())
        if (key := layout.point if layout.actor is None else layout.actor) is not None:
            raise InputError(
                f"{self.name} takes a row a frame, but has one for each value of column "
                f"{layout.table.title(key)}. Give the table as a file."
            )
        self._declare(layout)

    def with_channels(self, names: Sequence[str]) -> Recording:
        if not self._layout.lacks(names):
            return super().with_channels(names)
        other = copy(self)
        other._declare(find_layout(self._layout.table, self._first, self._options, names))
        return other

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        layout, count = self._layout, 0
        for rows, seconds in self._timed():
            numbers = np.arange(count, count + len(rows))
            count += len(rows)
            if layout.frame is not None:
                numbers = rows.numbers[layout.frame].astype(int)
            if seconds is None and layout.fps:
                seconds = numbers / layout.fps
            times = [None] * len(rows) if seconds is None else seconds
            yield from gather(map(Frame, numbers.tolist(), times, placing.row_values(layout, rows)))

    def _opening(self) -> list[str]:
        """Wait for a row, and take the lines that follow until there are enough or they pause."""
        lines, rows = [], 0
        for batch in self._arrivals:
            lines += batch
            rows += sum(map(holds_values, batch[: 2 * GLANCE]))
            if rows >= GLANCE or (rows and not batch):
                break
        return lines

    def _read_opening(self, lines: list[str]) -> Layout:
        table = Table(lines, self.name, is_coords, numeric=True)
        if is_deeplabcut(table):
            raise InputError(f"{self.name} takes one header row. Give DeepLabCut's as a file.")
        self._first = Readings.of(table, list(table.lines))
        self._first.flaws += table.strays
        return find_layout(table, in_time_order(table, self._first, self._options), self._options)

    def _declare(self, layout: Layout) -> None:
        self._layout, self.channels, self.points = layout, layout.channels, layout.points
        glance = ArrayRecording(placing.row_values(layout, self._first), channels=layout.channels)
        self.kind = "pose" if layout.is_pose else glance.kind
        self.fps = layout.fps if layout.clock is None else None
        self.timed = layout.clock is not None or self.fps is not None
        placing.declare(self, layout, [])

    def _batches(self) -> Generator[Readings, None, None]:
        """Yield the usable rows among the lines that have arrived since the last time."""
        layout = self._layout
        with closing(self._arrivals) as arrivals:
            later = (Readings.of(layout.table, lines) for lines in arrivals if lines)
            batches = (
                placing.usable_rows(layout, batch, strict=number == 0)
                for number, batch in enumerate(_without_totals(self._first, later))
            )
            yield from batches if layout.frame is None else _onward(batches, layout, layout.frame)

    def _timed(self) -> Iterator[tuple[Readings, Times | None]]:
        """Yield rows with their times, as soon as later stamps can no longer move them."""
        layout, window, given, latest_s = self._layout, self._first[:0], 0, 0.0
        with closing(self._batches()) as batches:
            for batch in chain(batches, [None]):
                window = window if batch is None else Readings.joined([window, batch])
                window.flaws = []
                if (timing := placing.row_times(layout, window, live=True)) is None:
                    yield window, None
                    window = window[:0]
                    continue
                stop = len(window) if batch is None else timing.settled + 1
                if stop > given:
                    new, start_s = slice(given, stop), timing.seconds[max(given - 1, 0)]
                    placing.name_wrong_times(layout, window.rows[new][timing.wrong[new]])
                    seconds = latest_s + timing.seconds[new] - start_s
                    yield window[new], seconds
                    window, given = window[max(0, stop - MEMORY) :], min(stop, MEMORY)
                    latest_s = seconds[-1]


def _without_totals(first: Readings, later: Iterable[Readings]) -> Iterator[Readings]:
    """Hold back the rows that a file would lose at its end, until others follow."""
    held, given, before = first[:0], 0, np.zeros((2, len(first.numbers)))
    for batch in chain([first], later):
        held.flaws = []
        rows = Readings.joined([held, batch])
        end = max(given, rows.end(before))
        yield rows[given:end]
        given = min(end, 2)  # These stay, to be compared with the next.
        gone, held = np.array(rows[: end - given].numbers), rows[end - given :]
        before[0] += np.nansum(gone, 1)
        before[1] = np.fmax(before[1], np.fmax.reduce(abs(gone), 1, initial=0))
    held.flaws = held[given:].as_totals()
    yield held[:0]


def _onward(batches: Iterable[Readings], layout: Layout, column: int) -> Iterator[Readings]:
    """Keep a stream's frame numbers rising. Two late rows in order mean a new start."""
    latest, offset, late = -1.0, 0.0, np.inf
    for rows in batches:
        numbers = rows.numbers[column] = rows.numbers[column].copy()
        kept = np.ones(len(rows), bool)
        for index, number in enumerate(numbers.tolist()):
            if late < number < latest - offset - JITTER_STEPS:
                offset = latest + 1 - late
            if number + offset <= latest:
                kept[index], late = False, number
            else:
                numbers[index] = latest = number + offset
                late = np.inf
        if not kept.all():
            flaw = Flaw(rows.rows[~kept], "has no later frame than the rows before.")
            name_flaws(layout.table, [flaw], (), None)
        yield rows[kept]
