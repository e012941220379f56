"""BORIS's export of aggregated events."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from torchspot.errors import InputError
from torchspot.io.tables.cells import MISSING
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Label, Labels, stacked
from torchspot.io.tables.table import Row, Table

MEDIA = ("source", "media_file", "media_file_path", "media_file_name")


def read(source: LabelSource) -> Labels:
    """Read each behaviour as a label. Several subjects in one recording are its actors."""
    table = source.table(lambda keys: "behavior" in keys)
    if not {"behavior", "start_s", "stop_s"} <= set(table.keys):
        raise InputError(
            f"{source.path} lacks the columns Behavior, Start (s) and Stop (s). "
            "In BORIS, export the aggregated events, not the tabular ones."
        )
    labels = list(_labels(source, table))
    people: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        people[label.file] |= {label.actor} - {""}
    return stacked(
        label if len(people[label.file]) > 1 else label._replace(actor="", subject=label.actor)
        for label in labels
    )


def _labels(source: LabelSource, table: Table) -> Iterator[Label]:
    recording = cache(source.recording)
    for row in table.rows():
        cells = dict(zip(table.keys, row.cells, strict=True))
        start, stop = (table.seconds(row, table.keys.index(key)) for key in ("start_s", "stop_s"))
        media, origin = _medium(table, row, cells, start)
        # A live observation has no media.
        file = recording(
            media or cells.get("observation_id", ""), "" if media else source.path.stem
        )
        subject = cells.get("subject", "")
        actor = "" if subject.casefold() == "no focal subject" else subject
        start, stop = (round(seconds - origin, 6) for seconds in (start, stop))
        yield Label(row.number, file, cells["behavior"], actor, start_s=start, stop_s=stop)


def _medium(table: Table, row: Row, cells: dict[str, str], start: float) -> tuple[str, float]:
    """Return the first player's file at a time, and when it begins on the observation's clock."""
    origin = 0.0
    if cells.get("time_offset_s", "").casefold() not in MISSING:
        origin = table.number(row, table.keys.index("time_offset_s"))
    listed = next((cells[key] for key in MEDIA if key in cells), "")
    if listed.casefold() in MISSING | {"live", "not found"}:
        return "", origin
    *earlier, last = (
        re.sub(r"(?i)^player\s#\d+:\s*", "", listed.split("|")[0]).rstrip("; ").split(";")
    )
    durations = cells.get("media_duration_s", "").split("|")[0].split(";")
    for index, name in enumerate(earlier):
        if len(durations) <= len(earlier) or not re.fullmatch(r"\d+\.?\d*", durations[index]):
            raise table.error(
                row, "chains videos without their durations. Export it from BORIS 8 or later."
            )
        if start < origin + float(durations[index]):
            return name, origin
        origin += float(durations[index])
    return last, origin
