"""What the user can say about files that do not say it themselves."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from torchspot.errors import InputError

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
CLOCKS = ("start", "file")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read recordings and labels. What is None is taken from the files.

    `fps` times recordings that carry no time. `columns` are a table's channels, as names or
    positions from 1, in a tuple or joined by commas. `time_column` and `time_unit` give its clock.
    `label_fps` is the frame rate of a Label Studio project. `recording` is what a label file is
    about, or a folder in which to find the recordings that it names. `tiers` are those of an ELAN
    file to read. `clock` says whether labels in seconds count from a recording's first frame
    (`"start"`) or on its own clock (`"file"`).

    >>> ReadOptions(columns="ax, ay").column_names
    ('ax', 'ay')
    """

    fps: float | None = None
    columns: tuple[str, ...] | str | None = None
    time_column: str | None = None
    time_unit: str | None = None
    label_fps: float | None = None
    recording: Path | None = None
    tiers: tuple[str, ...] | str | None = None
    clock: str | None = None

    def __post_init__(self) -> None:
        check_fps(self.fps)
        check_fps(self.label_fps, "--label-fps")
        if self.clock not in (None, *CLOCKS):
            raise InputError(f"--clock is '{self.clock}'. Give start or file.")
        if self.time_unit not in (None, *TIME_UNITS):
            raise InputError(f"--time-unit is '{self.time_unit}'. Give s, ms, us or ns.")

    @property
    def column_names(self) -> tuple[str, ...]:
        """The chosen columns one by one."""
        return _names(self.columns)

    @property
    def tier_names(self) -> tuple[str, ...]:
        """The chosen tiers one by one."""
        return _names(self.tiers)


def with_fps(options: ReadOptions | None, fps: float | None) -> ReadOptions:
    """Return the options, with `fps` in place of theirs if it is given."""
    options = options or ReadOptions()
    return options if fps is None else replace(options, fps=fps)


def check_fps(fps: float | None, option: str = "--fps") -> None:
    """Refuse a frame rate that is no positive number."""
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"A frame rate of {fps:g} is impossible. Give a positive {option}.")


def _names(given: tuple[str, ...] | str | None) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip()))
