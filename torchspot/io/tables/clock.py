"""From a logger's stamps to seconds that rise with every row."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from torchspot.io.options import TIME_UNITS
from torchspot.lazy import pd

CLOCK_TEXT = re.compile(
    r"^\s*(?P<date>[\w ,]*\d[-/. ]\w+[-/., ]+\d+[T ,]+|\d+ days )?"
    r"(?P<first>\d+):(?P<second>[0-5]?\d)(?::(?P<third>[0-5]?\d))?"
    r"(?:(?P<mark>[.,:])(?P<fraction>\d+))?(?: ?(?P<half>[AP])M)?(?![\d:])"
)
ISO_DATE = re.compile(r"\s*\d{4}[-/]\d\d[-/]")

DAY_S = 86_400

PLAIN_STEPS = {"s": (5e-5, 0.5), "us": (2e3, 5e4), "ns": (2e6, 5e7)}
"""Steps that give a sensor's rate in one unit alone. Those between may be any chip's ticks."""

EPOCH_S = (1e9, 4e9)
"""The years 2001 to 2096, as seconds since 1970."""

SLOWEST_S = 1.5
"""A longer step is a pause, and says nothing about the rate."""

BURST_SHARE, BURST_S = 0.2, 0.005
"""Rows came at once if their step is below both this share of the mean step and these seconds."""

SPREAD_S = 0.25
"""Bursts come unevenly, so a file's are spread together over this time. A stream cannot wait."""

JITTER_STEPS, PAUSE_STEPS, WILD_STEPS = 8, 4, 1000
"""In usual steps: a fall that is no restart, a gap to keep, and a wrong first or last row."""


class Timing(NamedTuple):
    """Seconds from the first row, which rows had a `wrong` stamp, and the last that is `settled`.

    Later stamps will not move a settled row.
    """

    seconds: np.ndarray
    origin_s: float
    wrong: np.ndarray
    settled: int


def clock_text_seconds(cells: pd.Series) -> np.ndarray:
    """Return dates or times of day as seconds, with NaN for other text.

    Of a date such as 01/02/2024, whose day and month are anyone's guess, only the time counts.
    """
    if any(map(ISO_DATE.match, cells[:3])):
        dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        if 2 * dates.count() >= len(dates):
            return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
    found = cells.str.extract(CLOCK_TEXT)
    first, second, third = (found[part].astype(float) for part in ("first", "second", "third"))
    first = first.where(found["half"].isna(), first % 12 + 12 * (found["half"] == "P"))
    has_hours = found[["date", "third", "half"]].notna().any(axis=1)
    whole = (60 * first + second) * np.where(has_hours, 60, 1) + third.fillna(0)
    digits, counted = found["fraction"].fillna("0").astype(str), found["mark"] == ":"
    places = digits.str.len()
    # After a colon, two digits count frames at an unknown rate. More count parts of a second, which
    # some loggers write with no zeros in front.
    if counted.any() and (places[counted] == 2).all():
        return whole.to_numpy(float)
    places = places.mask(counted, max(3, places.max()))
    return (whole + digits.astype(float) / 10.0**places).to_numpy(float)


def evident_unit(stamps: np.ndarray, *, epoch_only: bool = False) -> float | None:
    """Return the seconds in the unit in which stamps are recent dates, or have a sensor's rate.

    >>> evident_unit(np.array([1.7e12, 1.7e12 + 20])), evident_unit(np.array([0, 20]))
    (0.001, None)
    """
    stamps = stamps[~np.isnan(stamps)]
    if not (rising := (steps := np.diff(stamps))[steps > 0]).size:
        return None
    step, middle = np.quantile(rising, 0.5, method="lower"), stamps[len(stamps) // 2]
    for seconds in TIME_UNITS.values():
        if EPOCH_S[0] < middle * seconds < EPOCH_S[1] and step * seconds < SLOWEST_S:
            return seconds
    plain = (TIME_UNITS[unit] for unit, (low, high) in PLAIN_STEPS.items() if low <= step < high)
    return None if epoch_only else next(plain, None)


def timing(stamps: np.ndarray, zero_s: float = 0.0, *, live: bool = False) -> Timing:
    """Mend stray stamps, go on past midnight and restarts, and spread rows that came at once.

    `stamps` are seconds from `zero_s` on the file's clock.

    >>> timing(np.array([5, 5, 5.5, 5.5, 0, 0])).seconds.tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0, 1.25]
    """
    rows, wrong = np.arange(len(stamps)), np.zeros(len(stamps), bool)
    if not (np.diff(stamps) > 0).any():
        return Timing(np.zeros(len(stamps)), zero_s, wrong, 0 if len(stamps) == 1 else -1)
    stamps, zero_s = _from_digits(stamps, zero_s)
    stamps = _mended(stamps, zero_s, wrong)
    steps = np.diff(stamps)
    short = steps[steps <= max(SLOWEST_S, np.median(steps[steps > 0]))]
    mean = short.mean()
    at_once = steps < min(BURST_SHARE * mean, BURST_S)
    bursty = 4 * at_once.sum() >= len(steps)
    at_once = at_once if bursty else steps == 0
    starts = rows[np.append(True, ~at_once)]
    is_last_usual = not bursty and steps[-1] < 1.5 * mean and not wrong[-1]
    settled = int(starts[(starts < len(steps) + is_last_usual) & ~wrong[starts]].max(initial=-1))
    if at_once.any():
        usual = np.median(steps[~at_once])
        pauses = np.append(0, np.where(steps > PAUSE_STEPS * usual, steps - usual, 0).cumsum())
        steady = stamps - stamps[0] - pauses
        if bursty and len(starts) > 2:
            starts = starts[1:]  # The first burst may be a part of one.
            firsts = np.unique(
                steady[starts] // (BURST_S if live else SPREAD_S), return_index=True
            )[1]
            starts = np.union1d(starts[firsts], starts[-1:])
        step = np.ptp(steady[starts]) / np.ptp(starts)
        spread = continued(rows, starts, steady[starts], step) + pauses
        return Timing(spread - spread[0], zero_s + stamps[0] + spread[0], wrong, settled)
    return Timing(stamps - stamps[0], zero_s + stamps[0], wrong, settled)


def continued(rows: np.ndarray, known: np.ndarray, times: np.ndarray, step: float) -> np.ndarray:
    """Return times between those of the `known` rows, and beyond them by a `step` a row."""
    return np.interp(rows, known, times) + step * (rows - rows.clip(known[0], known[-1]))


def strays(values: np.ndarray, margin: float, leap: float) -> np.ndarray:
    """Find values more than `margin` out of line with two neighbours, or an end beyond a `leap`."""
    found = np.zeros(len(values), bool)
    before, middle, after = values[:-2], values[1:-1], values[2:]
    found[1:-1] = (before <= after) & ((middle < before - margin) | (middle > after + margin))
    if len(values) > 3:
        found[[0, -1]] = (values[[1, -1]] - values[[0, -2]] > leap) & ~found[[1, -2]]
    return found


def _from_digits(stamps: np.ndarray, zero_s: float) -> tuple[np.ndarray, float]:
    """Take a clock that goes from 123559.9 to 123600.0, as a GPS's does, for the time of day."""
    leaps = np.flatnonzero(abs(np.diff(stamps)) > 40)
    if zero_s >= 100 and len(leaps):
        minutes, seconds = np.divmod((stamps + zero_s).round(6), 100)
        if np.mean(seconds >= 60) < 0.01 and (seconds[leaps] - seconds[leaps + 1] > 55).any():
            seconds += 3600 * (minutes // 100) + 60 * (minutes % 100)
            return seconds - seconds[0], seconds[0]
    return stamps, zero_s


def _mended(stamps: np.ndarray, zero_s: float, wrong: np.ndarray) -> np.ndarray:
    """Return stamps that never fall or leap at an end, and mark in `wrong` those that did."""
    steps = np.diff(stamps)
    usual = np.quantile(steps[steps > 0], 0.5, method="lower")
    leap = max(WILD_STEPS * usual, SLOWEST_S)
    if steps.min() >= 0 and max(steps[0], steps[-1]) <= leap:
        return stamps
    wrong |= strays(stamps, 0, leap)
    stamps = continued(np.arange(len(stamps)), np.flatnonzero(~wrong), stamps[~wrong], usual)
    steps = np.diff(stamps)
    midnight = (abs(steps + DAY_S) < DAY_S / 24) & (zero_s < DAY_S) & (steps > -DAY_S)
    restart = (steps < -JITTER_STEPS * usual) | ((steps < 0) & (stamps[1:] <= stamps[0]))
    wrong[1:] |= (steps < 0) & ~midnight
    stamps[1:] += np.where(midnight, DAY_S, np.where(restart, usual - steps, 0)).cumsum()
    return np.maximum.accumulate(stamps)
