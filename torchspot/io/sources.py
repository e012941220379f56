"""Which recordings a list of inputs means."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torchspot.errors import InputError, warn
from torchspot.io.labels.reader import label_files, read_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import IMAGES, RECORDINGS, TABLES, canonical, entries, exists
from torchspot.io.recordings import open_recording
from torchspot.io.tables.table import open_table
from torchspot.recording import Recording

LISTING = {"file", "label"}

MISPLACED_TRACKS = "--tracks go with a hit model and one recorded video. Give only that."


class Inputs(NamedTuple):
    """Recordings, each once, with the tracks that they were given and the labels that list them."""

    names: list[str]
    tracks: dict[Path, Path]
    listings: list[Path]

    @property
    def files(self) -> list[Path]:
        """All that is read, and so must not be overwritten."""
        labels = (file for listing in self.listings for file in label_files(listing))
        return [*map(Path, self.names), *self.tracks.values(), *labels]

    def tracks_of(self, name: str) -> Path | None:
        return self.tracks.get(canonical(Path(name)))


def listed_inputs(given: Sequence[str], tracks: Path | None, options: ReadOptions) -> Inputs:
    """Let labels stand for the recordings that they list. `tracks` are those of the only one."""
    names: dict[Path, str] = {}
    tables: dict[Path, Path] = {}
    listings = []
    for path in map(Path, given):
        if not _lists_recordings(path):
            names.setdefault(canonical(path), str(path))
            continue
        listings.append(path)
        files = read_labels(path, overlaps=True, check_recordings=False, options=options)
        if not files:
            raise InputError(f"{path} lists no recordings. Add a row for each.")
        for file in files:
            names.setdefault(canonical(file.path), str(file.path))
            if file.tracks:
                tables[canonical(file.path)] = file.tracks
    if tracks and len(names) != 1:
        raise InputError(MISPLACED_TRACKS)
    return Inputs([*names.values()], dict.fromkeys(names, tracks) if tracks else tables, listings)


def with_tracks(recording: Recording, tracks: Path | None, options: ReadOptions) -> Recording:
    """Pair a video with its table of tracks, if it has one."""
    if tracks is None:
        return recording
    from torchspot.hits.footage import Footage

    return Footage(recording, open_recording(tracks, options=options))


def doubt_rate(recording: Recording, rate: float) -> None:
    """Say that a file with no time will be read at a model's `rate`."""
    if not recording.timed:
        warn(
            f"Input with no time is read at the model's {rate:g} frames a second. "
            "Give its own rate with --fps."
        )


def _lists_recordings(path: Path) -> bool:
    if exists(path) and path.is_dir():
        # Labels that lie beside recordings may cover only some of them.
        others = {one.suffix.lower() for one in set(entries(path)) - set(label_files(path))}
        return others.isdisjoint(IMAGES | RECORDINGS - {".txt"})
    if path.suffix.lower() in (".eaf", ".json"):
        return True
    if path.suffix.lower() not in TABLES:
        return False
    try:
        with open_table(path, LISTING.issubset, numeric=True) as table:
            return LISTING.issubset(table.keys)
    except InputError:
        return False  # Reading it as a recording will name the cause.
