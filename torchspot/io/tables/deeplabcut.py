"""DeepLabCut's CSV of poses, for one animal or several."""

import numpy as np

from torchspot.errors import InputError
from torchspot.io.options import ReadOptions
from torchspot.io.tables.cells import column_key
from torchspot.io.tables.columns import Columns
from torchspot.io.tables.table import Table
from torchspot.io.tables.track_arrays import empty_frames, frame_numbers
from torchspot.recording import ArrayRecording

LEAST_LIKELIHOOD = 0.6
"""DeepLabCut's own default for showing a point."""


def is_deeplabcut(keys: list[str]) -> bool:
    """Return whether a line is the first of the header."""
    return "scorer" in keys and len(set(keys)) < len(keys)


def read_poses(table: Table, options: ReadOptions) -> ArrayRecording:
    """Read the points, with NaN for those that are missing or unlikely."""
    names = _header(table)
    columns = Columns(table)
    if len(columns) and columns.row(0).cells[0].startswith("labeled-data"):
        raise table.error(
            columns.row(0), "is a labelled image, not a frame. Give the CSV of an analysed video."
        )
    rows = frame_numbers(columns, 0)
    problem = "is no later than the row before. Sort the rows by frame"
    columns.refuse(np.diff(rows, prepend=-1) <= 0, problem, 0)
    actors = list(dict.fromkeys(actor for actor, _, axis in names if axis == "x"))
    parts = list(dict.fromkeys(part for _, part, axis in names if axis == "x"))
    if missing := [part for part in options.column_names if part not in parts]:
        raise InputError(
            f"{table.name} has no body part '{missing[0]}'. Choose from {', '.join(parts)}."
        )
    axes = [axis for axis in "xyz" if any(axis == name[2] for name in names)]
    channels = [(part, axis) for part in options.column_names or parts for axis in axes]
    frames = empty_frames(table, rows, len(actors), len(channels))
    for (actor, part, axis), column in names.items():
        if (part, axis) in channels:
            values = columns.numbers(column)
            if likelihood := names.get((actor, part, "likelihood")):
                values = np.where(columns.numbers(likelihood) >= LEAST_LIKELIHOOD, values, np.nan)
            frames[rows, actors.index(actor), channels.index((part, axis))] = values
    several = actors != [""]
    return ArrayRecording(
        frames if several else frames[:, 0],
        fps=options.fps,
        name=table.name,
        channels=[f"{part}_{axis}" for part, axis in channels],
        actors=actors if several else None,
        kind="pose",
    )


def _header(table: Table) -> dict[tuple[str, str, str], int]:
    """Return the column of each individual, body part and coordinate."""
    levels = {"individuals": [""] * table.width}
    while "coords" not in levels:
        cells = table.next_header()
        key = column_key(cells[0]) if cells else ""
        if key not in ("individuals", "bodyparts", "coords") or len(cells) != table.width:
            break
        levels[key] = cells
    if len(levels) < 3:
        raise InputError(
            f"{table.name} lacks DeepLabCut's rows 'bodyparts' and 'coords', with a cell for each "
            "column. Export it again."
        )
    coordinates = [cell.lower() for cell in levels["coords"]]
    names = list(zip(levels["individuals"], levels["bodyparts"], coordinates, strict=True))[1:]
    if len(set(names)) < len(names):
        raise InputError(f"{table.name} has a body part twice. Keep one scorer's columns.")
    table.header = ["frame", *(" ".join(name).strip() for name in names)]
    return {name: column for column, name in enumerate(names, 1)}
