"""A file of labels, and the recordings that it is about."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from torchspot.errors import InputError
from torchspot.io.labels.signs import is_labels
from torchspot.io.labels.timeline import Timeline
from torchspot.io.options import ReadOptions
from torchspot.io.paths import (
    ARRAYS,
    IMAGES,
    MAX_TABLE_BYTES,
    RECORDINGS,
    TABLES,
    TEXTS,
    VIDEOS,
    canonical,
    entries,
    exists,
    read_bytes,
    text_lines,
)
from torchspot.io.tables.head import IsHeader
from torchspot.io.tables.table import Table

Check = bool | Literal["readable"]


class LabelSource:
    """What every reader needs: the file's content, the options, and the way to the recordings.

    `check` is `read_labels`'s `check_recordings`.
    """

    overlap_remedy = "name their layers in a table's column 'layer'"

    clock: Literal["start", "player"] | None = None
    """What the format's seconds count on. A table's may count on either of a recording's clocks."""

    def __init__(self, path: Path, options: ReadOptions, check: Check) -> None:
        self.path, self.options, self.check = path, options, check
        self._timelines: dict[str, Timeline] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._replaced: set[str] = set()

    @cached_property
    def content(self) -> bytes:
        """The whole file, read once, as it may be a pipe."""
        return read_bytes(self.path, MAX_TABLE_BYTES)

    def lines(self) -> Iterator[str]:
        """Yield the content's lines."""
        return text_lines(io.BytesIO(self.content), str(self.path))

    def table(self, is_header: IsHeader) -> Table:
        """Return the content as a table."""
        return Table(self.lines(), str(self.path), is_header)

    def error(self, place: int | str, problem: str) -> InputError:
        """Return an error that names the file and a row or other place in it."""
        return InputError(f"{self.path}, {place_name(place)}: {problem}")

    def recording(self, *names: str, search: bool = True) -> str:
        """Return the absolute path of the recording with these names, or with this file's stem.

        With `search`, it may have moved to this file's folder, or have another ending.
        """
        names = tuple(name.replace("\\", "/") for name in names if name) or (self.path.stem,)
        given, found = self.options.recording, None
        if given and given.is_dir():
            found = self.find(names, given)
        if given and not found and _is_recording(given):
            self._replaced.add(names[0])
            if len(self._replaced) > 1:
                raise InputError(
                    f"{self.path} names several recordings ({', '.join(sorted(self._replaced))}). "
                    "Give their folder as --recording."
                )
            found = given
        if search and not found:
            found = self.find(names, self.path.parent)
        return str(canonical(found or self.path.parent / names[0]))

    def find(self, names: Iterable[str], folder: Path) -> Path | None:
        """Return the first of these that exists, as named, or directly in `folder`, or by stem."""
        paths = [PurePosixPath(name.replace("\\", "/")) for name in names if name]
        places = [folder / path for path in paths] + [folder / path.name for path in paths]
        for place in places:
            if exists(place) and _is_recording(place) and not place.samefile(self.path):
                return place
        for place in places:
            twins = self._named(place.parent, place.name) or self._named(place.parent, place.stem)
            if len(twins) > 1:
                raise InputError(
                    f"{self.path} may be about {twins[0].name} or {twins[1].name}. "
                    "Name one with --recording."
                )
            if twins:
                return twins[0]
        return None

    def timeline(self, file: str, place: int | str) -> Timeline:
        """Return a recording's timeline. A failure names the place that refers to it."""
        if file not in self._timelines:
            if not (self.check is True or exists(file)):
                return Timeline(fps=self.options.fps)
            try:
                self._timelines[file] = Timeline.of(Path(file), self.options)
            except InputError as error:
                hint = "" if exists(file) else " If it lies elsewhere, give --recording."
                raise self.error(place, f"{error}{hint}") from error
        return self._timelines[file]

    def timeline_to_check(self, file: str, place: int | str) -> Timeline:
        """Return the timeline that labels in frames are checked against. It may be unknown."""
        if not (self.check is True or (self.check and exists(file))):
            return Timeline()
        try:
            return self.timeline(file, place)
        except InputError:
            if self.check is True:
                raise
            return Timeline()

    def _named(self, folder: Path, stem: str) -> list[Path]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for path in entries(folder) if exists(folder) and folder.is_dir() else ():
                if path.suffix.lower() in RECORDINGS and canonical(path) != canonical(self.path):
                    self._listings[folder][path.stem].append(path)
        # Tables of tracks, events and labels often share the stem of a video or an array.
        twins = self._listings[folder][stem]
        for suffixes in (VIDEOS | ARRAYS, TABLES - TEXTS, {".txt"}, TEXTS):
            fitting = [path for path in twins if path.suffix.lower() in suffixes]
            if fitting := [path for path in fitting if not is_labels(path)]:
                return fitting
        return []


def place_name(place: int | str) -> str:
    """Return a place in words. A number is a row."""
    return place if isinstance(place, str) else f"row {place}"


def _is_recording(path: Path) -> bool:
    return not path.is_dir() or any(entry.suffix.lower() in IMAGES for entry in entries(path))
