"""Label and event tables, as CSV or TSV."""

import csv
import io
from collections.abc import Callable, Sequence

import numpy as np

from torchspot.errors import InputError
from torchspot.io.labels.export import (
    EVENT_COLUMNS,
    LABEL_COLUMNS,
    OPTIONAL_COLUMNS,
    Export,
    records,
)
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Labels
from torchspot.io.paths import exists
from torchspot.io.tables.cells import escaped
from torchspot.io.tables.columns import Columns
from torchspot.lazy import pd

TEXTS = ("file", "label", "actor", "layer", "subject", "tracks")
PLACES = ({"start_frame", "end_frame"}, {"start_s", "end_s"}, {"frame"}, {"time_s"})
KEYS = {"file", "label"}.union(*PLACES)


def is_header(keys: list[str]) -> bool:
    """Return whether a line with these keys heads a label table."""
    return len(KEYS & set(keys)) > 1


def read(source: LabelSource) -> Labels:
    """Read a table. One with no `file` column is about a single recording."""
    table = source.table(is_header)
    keys = set(table.keys)
    if not ("label" in keys and any(place <= keys for place in PLACES)):
        found = f"the columns {','.join(table.header)}" if keys else "no header of a label table"
        raise InputError(
            f"{table.name} has {found}. It needs file,label and start_frame,end_frame or "
            "start_s,end_s (for instants, frame or time_s)."
        )
    columns = Columns(table, [at for at, key in enumerate(table.keys) if key in TEXTS])

    def get(key: str, convert: Callable[[int], np.ndarray]) -> np.ndarray:
        if (column := table.column(key)) is not None:
            return convert(column)
        return np.full(len(columns), "", object) if key in TEXTS else np.full(len(columns), np.nan)

    labels = {key: get(key, columns.text) for key in TEXTS}
    frame, time = get("frame", columns.frames), get("time_s", columns.seconds)
    for side in ("start", "end"):
        frames, seconds = get(f"{side}_frame", columns.frames), get(f"{side}_s", columns.seconds)
        instant = np.isnan(frames) & np.isnan(seconds)
        labels[f"{side}_frame"] = np.where(instant, frame, frames)
        labels[f"{side}_s"] = np.where(instant, time, seconds)
    return labels | {
        "file": _recordings(source, labels["file"], columns),
        "place": columns.row_numbers,
        "stop_s": np.full(len(columns), np.nan),
        "confidence": get("confidence", columns.numbers),
        "emitted_frame": get("emitted_frame", columns.frames),
        "emitted_s": get("emitted_s", columns.seconds),
    }


def write(exports: Sequence[Export], delimiter: str = ",") -> str:
    """Return an event table, or a label table if no event has seconds or a confidence."""
    rows = records(exports)
    used = {column for row in rows for column in row}
    plain = "label" in used and used.isdisjoint(("start_s", "end_s", "confidence"))
    columns = [*(LABEL_COLUMNS if plain else EVENT_COLUMNS)]
    columns += [column for column in OPTIONAL_COLUMNS if column in used]
    text = io.StringIO()
    # csv quotes only the line breaks that it writes itself.
    returns = any("\r" in str(row.get(key)) for row in rows for key in TEXTS)
    writer = csv.DictWriter(
        text, columns, delimiter=delimiter, lineterminator="\r\n" if returns else "\n"
    )
    writer.writeheader()
    for row in rows:
        writer.writerow({key: escaped(x) if isinstance(x, str) else x for key, x in row.items()})
    return text.getvalue()


def _recordings(source: LabelSource, names: np.ndarray, columns: Columns) -> np.ndarray:
    listed = "file" in columns.table.keys
    columns.refuse(listed & (names == ""), "names no file. Fill it in on every row.")
    codes, distinct = pd.factorize(names)
    paths = np.array([source.recording(name, search=not listed) for name in distinct], object)
    if not listed and len(paths) and not (source.options.recording or exists(paths[0])):
        raise InputError(
            f"{source.path} has no column 'file', and no recording beside it has its stem. "
            "Add the column, or give --recording."
        )
    return paths[codes]
