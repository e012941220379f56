"""DeepLabCut's CSV of poses, for one animal or several."""

from collections.abc import Sequence

import numpy as np

from torchspot.errors import InputError
from torchspot.io.options import ReadOptions
from torchspot.io.tables.cells import column_key
from torchspot.io.tables.placing import placed, usable_rows
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.roles import Layout
from torchspot.io.tables.table import Row, Table
from torchspot.recording import ArrayRecording, Recording

LEAST_LIKELIHOOD = 0.6
"""DeepLabCut's own default for showing a point."""

LANDMARKS = "single"
"""The individual under which DeepLabCut lists what belongs to no animal, such as an arena."""


class _Poses(ArrayRecording):
    """Models of checkpoint format 1 read all individuals' points flat, as `nose_x, nose_y, ...`."""

    flat: Recording

    def with_channels(self, names: Sequence[str]) -> Recording:
        if all(":" in name or name in (self.channels or ()) for name in names):
            return super().with_channels(names)
        return self.flat.with_channels(names)


def is_deeplabcut(keys: list[str]) -> bool:
    """Return whether a line is the first of the header, perhaps after pandas' index."""
    return "scorer" in keys[:2] and len(keys) > 2


def read_poses(table: Table, options: ReadOptions) -> ArrayRecording:
    """Read the points, with NaN for those that are missing or unlikely."""
    first = table.keys.index("scorer")
    names = _header(table, first)
    actors = list(dict.fromkeys(actor for actor, _, axis in names if axis == "x"))
    parts = list(dict.fromkeys(part for _, part, axis in names if axis == "x"))
    if missing := [part for part in options.column_names if part not in parts]:
        raise InputError(
            f"{table.name} has no body part '{missing[0]}'. Choose from {', '.join(parts)}."
        )
    parts = [*options.column_names] or parts
    axes = [axis for axis in "xyz" if any(axis == name[2] for name in names)]
    readings = Readings.read(table)
    if any(flaw.cell.startswith("labeled-data") for flaw in readings.flaws):
        problem = "is a labelled image, not a frame. Give the CSV of an analysed video."
        raise table.error(Row(readings.rows[0], []), problem)
    layout = Layout(table, None, frame=first, columns=[*names.values()])
    readings = usable_rows(layout, readings, strict=True)
    values = np.full((len(readings), len(actors), len(parts), len(axes)), np.nan, np.float32)
    for (actor, part, axis), column in names.items():
        if part in parts and axis in axes:
            at = names.get((actor, part, "likelihood"))
            likely = at is None or readings.numbers[at].astype(np.float32) >= LEAST_LIKELIHOOD
            place = actors.index(actor), parts.index(part), axes.index(axis)
            values[:, *place] = np.where(likely, readings.numbers[column], np.nan)
    frames, _ = placed(table, readings.rows, readings.numbers[first].astype(int), [], values)

    # The landmarks are left out, unless they are all there is or are asked for.
    owned = [[(actor, part, "x") in names for part in parts] for actor in actors]
    animals = [
        a != LANDMARKS or len(actors) == 1 or bool(options.columns and any(own))
        for a, own in zip(actors, owned, strict=True)
    ]
    used = np.array(owned)[animals].any(0)
    several = actors != [""]
    kept = frames[:, animals][:, :, used] if not all(animals) else frames
    poses = _Poses(
        kept if several else kept[:, 0],
        fps=options.fps,
        name=table.name,
        channels=axes,
        actors=np.array(actors)[animals].tolist() if several else None,
        points=np.array(parts)[used].tolist(),
        kind="pose",
    )
    poses.timed_by = "--fps"
    poses.left_out = (f"the individual {LANDMARKS} (no animal)",) * (not all(animals))
    flat = frames.reshape(*frames.shape[: 1 + several], len(parts) * len(axes))
    channels = [f"{part}_{axis}" for part in parts for axis in axes]
    poses.flat = ArrayRecording(
        flat,
        fps=options.fps,
        name=table.name,
        channels=channels,
        actors=actors if several else None,
        kind="pose",
    )
    return poses


def _header(table: Table, first: int) -> dict[tuple[str, str, str], int]:
    """Return the column of each individual, body part and coordinate."""
    levels = {"individuals": [""] * table.width}
    while "coords" not in levels:
        cells = table.next_header()
        key = column_key(cells[first]) if len(cells) == table.width else ""
        if key not in ("individuals", "bodyparts", "coords"):
            break
        levels[key] = cells
    if len(levels) < 3:
        raise InputError(
            f"{table.name} lacks DeepLabCut's rows 'bodyparts' and 'coords', with a cell for each "
            "column. Export it again."
        )
    coordinates = [cell.lower() for cell in levels["coords"]]
    every = zip(levels["individuals"], levels["bodyparts"], coordinates, strict=True)
    names = list(every)[first + 1 :]
    if len(set(names)) < len(names):
        raise InputError(f"{table.name} has a body part twice. Keep one scorer's columns.")
    table.header = [*["frame"] * (first + 1), *(" ".join(name).strip() for name in names)]
    table.head = table.head._replace(least=first + 2)
    return {name: column for column, name in enumerate(names, first + 1)}
