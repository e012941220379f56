"""Label and event tables, as CSV or TSV."""

import re
from collections.abc import Sequence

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
from torchspot.io.tables.cells import csv_text, frame, number, records_text, seconds
from torchspot.io.tables.readings import Readings
from torchspot.lazy import pd

TEXTS = ("file", "label", "actor", "layer", "subject", "tracks")
RULES = {"confidence": number, "frame": frame, "time_s": seconds} | {
    f"{moment}_{unit}": rule
    for moment in ("start", "end", "emitted")
    for unit, rule in (("frame", frame), ("s", seconds))
}
SPANS = ({"start_frame", "end_frame"}, {"start_s", "end_s"})
PLACES = (*SPANS, {"frame"}, {"time_s"})
KEYS = {"file", "label"}.union(*PLACES)

ENDING = re.compile("(end|stop|offset|duration)(_?(s|sec|ms|time|frames?))*")
"""Beside such a column, `frame` or `time_s` is a start and no instant."""

SWALLOWED = re.compile(r"[,;].*\d.*\n")
"""A ditto mark opens a quoted cell, which takes in the rest of its row."""


def is_header(keys: list[str]) -> bool:
    """Return whether a line with these keys heads a label table."""
    return len(KEYS & set(keys)) > 1


def read(source: LabelSource) -> Labels:
    """Read a table. One with no `file` column is about a single recording."""
    table = source.table(is_header)
    keys = set(table.keys)
    places = SPANS if any(map(ENDING.fullmatch, keys)) else PLACES
    if not ("label" in keys and any(place <= keys for place in places)):
        has = f"the columns {','.join(table.header)}" if keys else "no header of a label table"
        raise InputError(
            f"{table.name} has {has}. It needs file,label and start_frame,end_frame or "
            "start_s,end_s (for instants, frame or time_s, and no end or duration)."
        )
    found = {key: at for key in (*TEXTS, *RULES) if (at := table.column(key)) is not None}
    rules = {at: RULES[key] for key, at in found.items() if key in RULES}
    cells = Readings.exact(table, rules, [found[key] for key in TEXTS if key in found])
    count = len(cells)
    labels = {k: cells.texts[found[k]] if k in found else np.full(count, "", object) for k in TEXTS}
    labels |= {k: cells.numbers[found[k]] if k in found else np.full(count, np.nan) for k in RULES}
    instants = {"frame": labels.pop("frame"), "s": labels.pop("time_s")}
    for side in ("start", "end"):
        is_instant = np.isnan(labels[f"{side}_frame"]) & np.isnan(labels[f"{side}_s"])
        for unit, values in instants.items():
            labels[f"{side}_{unit}"] = np.where(is_instant, values, labels[f"{side}_{unit}"])
    if "file" in found and (unnamed := labels["file"] == "").any():
        raise table.error(cells.rows[unnamed.argmax()], "names no file. Fill it in on every row.")
    for key in TEXTS:
        if swallowed := next(filter(SWALLOWED.match, pd.unique(labels[key])), None):
            row = cells.rows[(labels[key] == swallowed).argmax()]
            raise table.error(row, f'has a lone " as its {key}. Write out what it stands for.')
    files = _recordings(source, labels["file"], listed="file" in found)
    return labels | {"file": files, "place": cells.rows, "stop_s": np.full(count, np.nan)}


def write(exports: Sequence[Export], delimiter: str = ",") -> str:
    """Return an event table, or a label table if no event has seconds or a confidence."""
    rows = records(exports)
    used = {column for row in rows for column in row}
    plain = "label" in used and used.isdisjoint(("start_s", "end_s", "confidence"))
    columns = [*(LABEL_COLUMNS if plain else EVENT_COLUMNS)]
    columns += [column for column in OPTIONAL_COLUMNS if column in used]
    return csv_text([columns], delimiter) + records_text(rows, columns, delimiter)


def _recordings(source: LabelSource, names: np.ndarray, *, listed: bool) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    paths = np.array([source.recording(name, search=not listed) for name in distinct], object)
    if not listed and len(paths) and not (source.options.recording or exists(paths[0])):
        raise InputError(
            f"{source.path} has no column 'file', and no recording beside it has its stem. "
            "Add the column, or give --recording."
        )
    return paths[codes]
