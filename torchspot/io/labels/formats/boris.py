"""BORIS's export of aggregated events. Its seconds run on through all of a player's videos."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate, pairwise
from math import inf, isnan, nan
from pathlib import Path
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Label, Labels, stacked
from torchspot.io.paths import VIDEOS, entries, exists
from torchspot.io.tables.cells import MISSING, seconds
from torchspot.io.tables.table import Row, Table

MEDIA = ("source", "media_file", "media_file_path", "media_file_name")

SLACK_S = 0.1
"""By so much a video, BORIS and FFmpeg may differ on a duration."""

SLIVER_S = 0.02
"""A behaviour that reaches less far than this into another video does not show in it."""

Chain = list[tuple[str, float]]
"""Recordings in the order of playing, each with the seconds at which it begins."""


class _Coded(NamedTuple):
    """A row, on the clock of its observation. An older export gives its file but not the chain."""

    label: Label
    observation: str
    chain: Chain
    total_s: float


def read(source: LabelSource) -> Labels:
    """Read each behaviour as a label. Several subjects in one recording are its actors."""
    source.clock = "player"
    table = source.table(lambda keys: "behavior" in keys)
    if not {"behavior", "start_s", "stop_s"} <= set(table.keys):
        raise InputError(
            f"{source.path} lacks the columns Behavior, Start (s) and Stop (s). "
            "In BORIS, export the aggregated events, not the tabular ones."
        )
    rows, observations = list(_rows(source, table)), defaultdict[str, list[_Coded]](list)
    for row in rows:
        observations[row.observation] += [] if row.chain else [row]
    chains = {name: _rebuilt_chain(source, own) for name, own in observations.items() if own}
    labels = [
        part
        for row in rows
        for part in _parts(source, row.label, row.chain or chains[row.observation])
    ]
    people: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        people[label.file] |= {label.actor.casefold()} - {""}
    return stacked(
        label if len(people[label.file]) > 1 else label._replace(actor="", subject=label.actor)
        for label in labels
    )


def _rows(source: LabelSource, table: Table) -> Iterator[_Coded]:
    recording = cache(source.recording)
    for row in table.rows():
        cells = dict(zip(table.keys, row.cells, strict=True))
        offset = _number(table, row, "time_offset_s")
        start, stop = (
            table.value(row, table.keys.index(key), seconds) - (0 if isnan(offset) else offset)
            for key in ("start_s", "stop_s")
        )
        observation, subject = cells.get("observation_id", ""), cells.get("subject", "")
        column = next((key for key in MEDIA if key in cells), "")
        if cells.get(column, "").casefold() in MISSING | {"live", "not found"}:
            chain = [(recording(observation, source.path.stem), 0.0)]
        else:
            chain = [(recording(name), at) for name, at in _first_player(table, row, cells, column)]
        actor = "" if subject.casefold() == "no focal subject" else subject
        label = Label(row.number, chain[0][0], cells["behavior"], actor, start_s=start, stop_s=stop)
        whole = column == "source" or len(chain) > 1 or not observation
        yield _Coded(label, observation, chain * whole, _number(table, row, "total_length"))


def _number(table: Table, row: Row, key: str) -> float:
    return table.value(row, table.keys.index(key)) if key in table.keys else nan


def _first_player(table: Table, row: Row, cells: dict[str, str], column: str) -> Chain:
    names = (
        re.sub(r"(?i)^player\s#\d+:\s*", "", cells[column].split("|")[0]).rstrip("; ").split(";")
    )
    durations = cells.get("media_duration_s", "").split("|")[0].split(";")[: len(names) - 1]
    if sum(bool(re.fullmatch(r"\d+\.?\d*", text)) for text in durations) < len(names) - 1:
        raise table.error(
            row.number, "chains videos without their durations. Export it from BORIS 8 or later."
        )
    return list(zip(names, accumulate(map(float, durations), initial=0.0), strict=True))


def _rebuilt_chain(source: LabelSource, rows: Sequence[_Coded]) -> Chain:
    """Chain the files that an older export names row by row, by the recordings' own durations.

    A video in which no behaviour starts has no row, and is looked for beside the others.
    """
    labels = sorted((row.label for row in rows), key=lambda label: label.start_s)
    files, total_s = list(dict.fromkeys(label.file for label in labels)), rows[0].total_s
    if len(files) == 1 and not exists(files[0]):
        return [(files[0], 0.0)]
    duration = cache(partial(_duration, source, labels[0].place))
    runs = [files]
    if total_s - sum(map(duration, files)) > SLACK_S * len(files):
        beside = [
            str(one) for one in entries(Path(files[0]).parent, {Path(files[0]).suffix.lower()})
        ]
        runs[:0] = _runs_lasting(total_s, files, beside, duration)
    for run in runs:
        starts = list(accumulate(map(duration, run), initial=0.0))
        spans = dict(zip(run, pairwise(starts), strict=True))
        slack = SLACK_S * len(run)
        if all(spans[x.file][0] - slack <= x.start_s <= spans[x.file][1] + slack for x in labels):
            return list(zip(run, starts, strict=False))
    raise source.error(
        labels[-1].place,
        "counts its seconds through videos that are not all at hand. Put every video of the "
        "observation in one folder, or export it from BORIS 8 or later.",
    )


def _runs_lasting(
    total_s: float, files: list[str], beside: list[str], duration: Callable[[str], float]
) -> Iterator[list[str]]:
    """Yield the runs of neighbouring recordings that include `files` and last `total_s`."""
    if not set(files) <= set(beside):
        return
    first, last = beside.index(files[0]), beside.index(files[-1])
    with suppress(InputError):  # A neighbour that cannot be read is no part of the chain.
        for begin in range(first, -1, -1):
            run = beside[begin : last + 1]
            if sum(map(duration, run)) > total_s + SLACK_S * len(run):
                return
            later = iter(beside[last + 1 :])
            while (missing := total_s - sum(map(duration, run))) > SLACK_S * len(run):
                if (file := next(later, None)) is None:
                    break
                run.append(file)
            if abs(missing) <= SLACK_S * len(run) and set(files) <= set(run):
                yield run


def _duration(source: LabelSource, place: int | str, file: str) -> float:
    if Path(file).suffix.lower() in VIDEOS and exists(file):
        from torchspot.io.video.index import played_seconds

        if seconds := played_seconds(Path(file)):
            return seconds
    timeline = source.timeline(file, place)
    if timeline.times is None:
        raise source.error(
            place,
            f"counts its seconds through several recordings, but the duration of {file} is "
            "unknown. Give their folder as --recording, and --fps if they carry no time.",
        )
    return timeline.edges[-1]


def _parts(source: LabelSource, label: Label, chain: Chain) -> Iterator[Label]:
    """Yield a behaviour's part in each recording through which it runs."""
    ends = [begin for _, begin in chain[1:]] + [inf]
    parts = [
        (file, max(label.start_s, begin or -inf) - begin, min(label.stop_s, end) - begin, end)
        for (file, begin), end in zip(chain, ends, strict=True)
        if label.start_s < end and max(label.start_s, label.stop_s) >= (begin or -inf)
    ]
    shown = [part for part in parts if part[2] - part[1] >= SLIVER_S] or parts[:1]
    for file, start, stop, end in shown:
        if label.stop_s >= end:  # The sound, and so the player, may outlast the picture.
            timeline = source.timeline(file, label.place)
            stop = min(stop, max(start, timeline.zero_s(None) + timeline.duration))
        yield label._replace(file=file, start_s=round(start, 6), stop_s=round(stop, 6))
