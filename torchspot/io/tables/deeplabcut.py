"""DeepLabCut's CSV of poses, for one animal or several."""

from collections.abc import Sequence

import numpy as np

from torchspot.errors import InputError
from torchspot.io.options import ReadOptions
from torchspot.io.tables.cells import split
from torchspot.io.tables.placing import placed, usable_rows
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.roles import Layout
from torchspot.io.tables.table import Table
from torchspot.lazy import pd
from torchspot.recording import ArrayRecording, Recording

LEAST_LIKELIHOOD = 0.6
"""DeepLabCut's own default for showing a point."""

LANDMARKS = "single"
"""The individual under which DeepLabCut lists what belongs to no animal, such as an arena."""

COORDS = ("x", "y", "z", "likelihood")


class _Poses(ArrayRecording):
    """Models of checkpoint format 1 read all individuals' points flat, as `nose_x, nose_y, ...`."""

    flat: Recording

    def with_channels(self, names: Sequence[str]) -> Recording:
        if all(":" in name or name in (self.channels or ()) for name in names):
            return super().with_channels(names)
        return self.flat.with_channels(names)


def is_coords(keys: list[str]) -> bool:
    """Return whether a line is the header's last, with its column of frames anywhere or nowhere."""
    is_bare = keys.count("likelihood") > 1 and set(keys) <= {*COORDS, ""}
    return "x" in keys and ("coords" in keys or is_bare)


def is_deeplabcut(table: Table) -> bool:
    """Return whether a table has DeepLabCut's rows of names, or at least the first of them."""
    has_levels = is_coords(table.keys) and len(table.head.above) > 1
    return has_levels or ("scorer" in table.keys[:2] and table.width > 2)


def read_poses(table: Table, options: ReadOptions) -> tuple[Recording, int]:
    """Return the points, with NaN for those missing or unlikely, and the first frame's number."""
    columns = _columns(table)
    actors, parts, coords = (list(dict.fromkeys(level)) for level in zip(*columns, strict=True))
    if missing := [part for part in options.column_names if part not in parts]:
        raise InputError(
            f"{table.name} has no body part '{missing[0]}'. Choose from {', '.join(parts)}."
        )
    parts, axes = [*options.column_names] or parts, [axis for axis in "xyz" if axis in coords]
    readings = Readings.read(table)
    if any(flaw.cell.startswith("labeled-data") for flaw in readings.flaws):
        problem = "is a labelled image, not a frame. Give the CSV of an analysed video."
        raise table.error(readings.rows[0], problem)
    frame = next((table.keys.index(key) for key in ("coords", "") if key in table.keys), None)
    layout = Layout(table, None, frame=frame, columns=[*columns.values()])
    readings = usable_rows(layout, readings, strict=True)
    cells = pd.DataFrame({name: readings.numbers[at] for name, at in columns.items()})
    every = pd.MultiIndex.from_product([actors, parts, [*axes, "likelihood"]])
    values = cells.reindex(columns=every).to_numpy(np.float32).reshape(-1, *every.levshape)
    values = np.where(values[..., -1:] < LEAST_LIKELIHOOD, np.nan, values[..., :-1])
    numbers = np.arange(len(readings)) if frame is None else readings.numbers[frame].astype(int)
    frames, _, first = placed(table, readings.rows, numbers, [], values)

    # The landmarks are left out, unless they are all there is or are asked for.
    owned = np.array([[(actor, part, "x") in columns for part in parts] for actor in actors])
    animals = (np.array(actors) != LANDMARKS) | (len(actors) == 1)
    animals |= owned.any(1) & bool(options.columns)
    used, several = owned[animals].any(0), actors != [""]
    kept = frames if animals.all() and used.all() else frames[:, animals][:, :, used]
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
    poses.left_out = (f"the individual {LANDMARKS} (no animal)",) * (not animals.all())
    poses.flat = ArrayRecording(
        frames.reshape(*frames.shape[: 1 + several], len(parts) * len(axes)),
        fps=options.fps,
        name=table.name,
        channels=[f"{part}_{axis}" for part in parts for axis in axes],
        actors=actors if several else None,
        kind="pose",
    )
    return poses, first


def _columns(table: Table) -> dict[tuple[str, str, str], int]:
    """Return the column of each individual, body part and coordinate, and title the columns so."""
    places = [at for at, key in enumerate(table.keys) if key in COORDS]
    lines = [cells for line in table.head.above if (cells := split(line, table.delimiter))]
    levels = [x for x in lines[-3:-1] if places and len(x) > places[-1] and "scorer" not in x]
    if not levels:
        raise InputError(
            f"{table.name} lacks DeepLabCut's rows 'bodyparts' and 'coords', with a cell for each "
            "column. Export it again."
        )
    # With no column to name the rows, only repeated body parts tell individuals from a scorer.
    repeats = len({(levels[-1][at], table.keys[at]) for at in places}) < len(places)
    has_actors = len(levels) > 1 and ("individuals" in levels[0] or repeats)
    names = [(levels[0][at] * has_actors, levels[-1][at], table.keys[at]) for at in places]
    if len(set(names)) < len(names):
        raise InputError(f"{table.name} has a body part twice. Keep one scorer's columns.")
    titles = {at: " ".join(name).strip() for at, name in zip(places, names, strict=True)}
    table.header = [titles.get(at, "frame") for at in range(table.width)]
    return dict(zip(names, places, strict=True))
