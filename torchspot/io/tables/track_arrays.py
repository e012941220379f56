"""From rows of frame, actor and values to an array `(time, actors, channels)`."""

import numpy as np

from torchspot.errors import InputError
from torchspot.io.paths import natural_key
from torchspot.io.tables.cells import composed
from torchspot.io.tables.columns import Columns
from torchspot.io.tables.signals import Signal
from torchspot.io.tables.table import Row, Table
from torchspot.lazy import pd
from torchspot.recording import ArrayRecording

MAX_TRACK_VALUES = 1 << 30


def may_be_lone_track(table: Table) -> bool:
    """Return whether a table has `frame,x,y` and names no actor."""
    return {"frame", "x", "y"} <= set(table.keys) and not {"actor", "z"} & set(table.keys)


def is_lone_track(table: Table, columns: Columns) -> bool:
    """Return whether a table may be one, and its rows are not simply one frame each."""
    if not may_be_lone_track(table):
        return False
    numbers = frame_numbers(columns, table.keys.index("frame"))
    columns.refuse(
        pd.Index(numbers).duplicated(),
        "repeats a frame. For several people, say who is who in a column named 'actor'.",
    )
    return bool((numbers[:1] > 1).any() or (np.diff(numbers) != 1).any())


def read_tracks(signal: Signal, columns: Columns) -> ArrayRecording:
    """Read a table with a row for each frame and actor, or for each frame of a lone one."""
    table = signal.table
    numbers, lone = frame_numbers(columns, table.keys.index("frame")), "actor" not in table.keys
    names = np.full(len(numbers), "1") if lone else columns.text(table.keys.index("actor"))
    columns.refuse(names == "", "names no actor. Fill it in.")
    frames, actors = track_frames(
        table, columns.row_numbers, numbers, names, signal.all_values(columns)
    )
    times = None
    known, rows = np.unique(numbers, return_index=True)
    if len(known) > 1 and (seconds := signal.all_times(columns)) is not None:
        # Frames with no row lie between their neighbours, or at the usual rate before the first.
        step, every = np.median(np.diff(seconds[rows]) / np.diff(known)), np.arange(len(frames))
        times = np.interp(every, known, seconds[rows] - seconds[rows[0]])
        times += step * np.minimum(every, known[0])
    return ArrayRecording(
        frames[:, 0] if lone else frames,
        fps=signal.fps,
        times=times,
        name=table.name,
        channels=signal.channels,
        actors=None if lone else actors,
    )


def track_frames(
    table: Table,
    rows: np.ndarray,
    numbers: np.ndarray,
    names: np.ndarray,
    values: np.ndarray,
    length: int = 0,
) -> tuple[np.ndarray, list[str]]:
    """Return at least `length` frames, NaN where an actor has no row, and the actors in order."""
    codes, spellings = pd.factorize(names)
    distinct = [composed(str(name)) for name in spellings]
    actors = sorted(dict.fromkeys(distinct), key=natural_key)
    frames = empty_frames(table, np.append(numbers, length - 1), len(actors), values.shape[1])
    positions = pd.Index(actors).get_indexer(pd.Index(distinct))[codes]
    slots = numbers * len(actors) + positions
    if (repeated := pd.Index(slots).duplicated()).any():
        first, second = rows[slots == slots[repeated.argmax()]][:2]
        problem = f"has the frame and actor of row {first}. Keep one of them."
        raise table.error(Row(second, []), problem)
    frames[numbers, positions] = values
    return frames, actors


def frame_numbers(columns: Columns, column: int) -> np.ndarray:
    """Return a column that has to give a frame on every row."""
    numbers = columns.frames(column)
    columns.refuse(np.isnan(numbers), "has no frame. Fill it in.")
    return numbers.astype(int)


def empty_frames(table: Table, numbers: np.ndarray, actors: int, channels: int) -> np.ndarray:
    """Return frames of NaN that reach to the highest of these frame numbers."""
    length = int(numbers.max(initial=-1)) + 1
    if length * actors * channels > MAX_TRACK_VALUES:
        raise InputError(
            f"{table.name}: {length} frames of {actors} actors are too many to hold. "
            "Count frames from 0, or split the table."
        )
    return np.full((length, actors, channels), np.nan, np.float32)
