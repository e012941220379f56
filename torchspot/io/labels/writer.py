"""Writing events, as files of any format, as JSON lines and as a pandas table."""

import io
import json
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event, Ongoing
from torchspot.io.atomic import atomic_path, check_output, encoded, is_device
from torchspot.io.labels.export import EVENT_COLUMNS, OPTIONAL_COLUMNS, Export, record
from torchspot.io.labels.formats import output_format
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions
from torchspot.io.paths import bare, canonical
from torchspot.lazy import pd

TYPES = dict.fromkeys(("start_s", "end_s", "confidence", "emitted_s"), "float64")
TYPES |= {"start_frame": "Int64", "end_frame": "Int64", "emitted_frame": "Int64"}


def write_events(
    files: Sequence[LabelledFile],
    out: Path | str | None,
    *,
    format: str | None = None,
    options: ReadOptions | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Write events to `out` or else to standard output, in `format` or the one that `out` implies.

    For a format that holds one recording, `out` may be a folder. No recording and none of
    `inputs` is overwritten. `options` are those that the recordings are read with.
    """
    out = None if out is None else Path(out)
    form = output_format(out, format)
    assert form.write is not None
    folder = Path.cwd()
    targets = event_outputs([file.path for file in files], out, format, inputs)
    if targets and not is_device(targets[0]):
        folder = targets[0].parent.resolve()
    exports = [Export(file, folder, options or ReadOptions()) for file in files]
    if out is None:
        _print(form.write(exports))
        return
    groups = [[export] for export in exports] if form.single else [exports]
    with ExitStack() as stack:  # No file is replaced until all are written.
        for target, group in zip(targets, groups, strict=True):
            stack.enter_context(atomic_path(target)).write_bytes(encoded(form.write(group)))


def event_outputs(
    recordings: Sequence[Path],
    out: Path | None,
    format: str | None = None,
    inputs: Iterable[Path] = (),
) -> list[Path]:
    """Return the files that `write_events` would write, or refuse them before any long work."""
    form = output_format(out, format)
    targets = [] if out is None else [out]
    if form.single and out is not None and (out.is_dir() or not (out.suffix or out.exists())):
        targets = [out / f"{stem}{form.suffix}" for stem in _distinct_stems(recordings)]
    elif form.single and len(recordings) != 1:
        raise InputError(
            f"A file for {form.title} holds one recording, not {len(recordings)}. "
            f"Give a folder as the output, with --format {form.name}."
        )
    protected = [*recordings, *inputs]
    for target in targets:
        check_output(target, protected)
    return targets


def event_json(file: str, event: Event | Ongoing, phase: str | None = None) -> str:
    """Return an event as one line of JSON, with an event table's columns that have a value.

    >>> event_json("-", Event("tap", 3, 3, 0.5))
    '{"file": "-", "label": "tap", "start_frame": 3, "end_frame": 3, "confidence": 0.5}'
    """
    line = ({"phase": phase} if phase else {}) | record(file, event)
    if isinstance(event, Ongoing):
        line["progress"] = round(event.progress, 6)
    return json.dumps(line)


def _print(text: str) -> None:
    """Tables are UTF-8, whatever encoding the caller's standard output has and keeps."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.flush()
        sys.stdout.buffer.write(encoded(text))
        sys.stdout.buffer.flush()
    else:
        sys.stdout.write(text)


def events_table(events: Iterable[Event] | Iterable[LabelledFile]) -> "pd.DataFrame":
    """Return a row for each event, with an event table's columns. Labelled files add `file`.

    >>> events_table([Event("wave", 10, 19, 0.9)])
      label  start_frame  end_frame  start_s  end_s  confidence
    0  wave           10         19      NaN    NaN         0.9
    """
    names = [field.name for field in fields(Event)]
    rows = []
    for item in events:
        file, subject, tracks, found = None, None, None, [item]
        if isinstance(item, LabelledFile):
            file, subject, found = str(item.path), item.subject, [*item.events]
            tracks = item.tracks and str(item.tracks)
        rows += [(file, subject, tracks, *(getattr(e, name) for name in names)) for e in found]
    table = pd.DataFrame(rows, columns=["file", "subject", "tracks", *names]).astype(TYPES)
    unused = [name for name in ("file", *OPTIONAL_COLUMNS) if table[name].isna().all()]
    return table[[name for name in EVENT_COLUMNS + OPTIONAL_COLUMNS if name not in unused]]


def _distinct_stems(recordings: Sequence[Path]) -> list[str]:
    paths = [canonical(path) for path in recordings]
    stems = [bare(path).name for path in paths]
    if len({stem.casefold() for stem in stems}) < len(stems):
        root = os.path.commonpath([path.parent for path in paths])
        stems = ["-".join(path.relative_to(root).parts) for path in paths]
    if len(set(stems)) < len(stems):
        raise InputError(
            "Two recordings would share an output file. Give each once, by its own name."
        )
    return stems
