"""Reading labels and events, from a file of any format or from a folder."""

from collections.abc import Mapping
from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels.checks import Checked, check_overlaps, checked_files
from torchspot.io.labels.formats import FORMATS, format_named
from torchspot.io.labels.signs import recognise
from torchspot.io.labels.source import Check, LabelSource
from torchspot.io.labels.timeline import Timeline
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions, with_fps
from torchspot.io.paths import (
    MAX_DOCUMENT_BYTES,
    RECORDINGS,
    canonical,
    check_size,
    entries,
    read_start,
)
from torchspot.io.tables.cells import composed

BACKGROUND = "_background"
"""Clips in a folder of this name have no events."""

BY_SUFFIX = {".json": "label-studio", ".txt": "audacity"}
"""Whose reader says what is wrong with a file that looks like no format."""


def read_labels(
    path: Path | str,
    fps: float | None = None,
    *,
    overlaps: bool = False,
    layers: Mapping[str, str] | None = None,
    check_recordings: Check = True,
    format: str | None = None,
    options: ReadOptions | None = None,
) -> list[LabelledFile]:
    """Read a file of labels or events, a folder of such files, or one of `<label>/<clip>` files.

    Paths come back absolute. Events have seconds where the file or an opened recording gives
    them. Without `check_recordings`, a recording is opened only to turn seconds into frames, and
    `fps` stands in for one that is absent. With `"readable"`, those that can be opened are checked
    too. The content tells the format, unless `format` does.

    Intervals that overlap within a layer are refused, unless `overlaps` allows it. `layers` is the
    setting of that name, for this check alone: each event keeps the layer that the file gives it.
    """
    path, options = Path(path), with_fps(options, fps)
    paths = label_files(path, format)
    if not paths:
        return _read_clips(path, options)
    files: dict[Path, Checked] = {}
    for one in paths:
        for checked in _read_file(LabelSource(one, options, check_recordings), format):
            if (first := files.setdefault(checked.file.path, checked)) is not checked:
                raise InputError(
                    f"{first.source.path} and {one} are both about {first.file.path}. "
                    "Keep one of them."
                )
    if not overlaps:
        check_overlaps([*files.values()], layers)
    return [checked.file for checked in files.values()]


def label_files(path: Path, format: str | None = None) -> list[Path]:
    """Return the files of labels that `path` stands for, which for a folder of clips are none."""
    if not path.is_dir():
        return [path]
    suffixes = {form.suffix for form in FORMATS.values()}
    candidates = [one for one in entries(path) if one.is_file() and one.suffix.lower() in suffixes]
    # A table of our own lists a whole set, so two in a folder are not meant to be joined.
    wanted = {format} if format else FORMATS.keys() - {"csv", "webvtt"}
    return [one for one in candidates if recognise(one, read_start(one)) in wanted]


def _read_file(source: LabelSource, format: str | None) -> list[Checked]:
    path = source.path
    if format is None:
        start = read_start(path) if path.is_file() else source.content[:4096]
        format = recognise(path, start) or BY_SUFFIX.get(path.suffix.lower(), "csv")
    form = format_named(format)
    if form.read is None:
        raise InputError(
            f"{path}: {form.title} is only written. Give the events in another format."
        )
    if form.suffix not in (".csv", ".tsv"):
        check_size(path, MAX_DOCUMENT_BYTES)
    return checked_files(source, form.read(source))


def _read_clips(root: Path, options: ReadOptions) -> list[LabelledFile]:
    files = []
    for folder in filter(Path.is_dir, entries(root)):
        for clip in entries(folder):
            if not (clip.is_dir() or clip.suffix.lower() in RECORDINGS):
                continue
            timeline = Timeline.of(clip, options)
            if not timeline.frames:
                raise InputError(f"{clip} has no frames. Remove it.")
            last = timeline.frames - 1
            start_s, end_s = timeline.seconds([0, last]).tolist() if timeline.timed else [None] * 2
            event = Event(composed(folder.name), 0, last, start_s=start_s, end_s=end_s)
            files.append(LabelledFile(canonical(clip), [event] * (folder.name != BACKGROUND)))
    if not files:
        raise InputError(
            f"{root} holds no clips and no files of a labelling tool. "
            "Arrange clips as <label>/<clip>, or name a table."
        )
    return files
