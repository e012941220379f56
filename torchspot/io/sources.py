"""Which recordings a list of inputs means."""

from collections.abc import Sequence
from pathlib import Path

from torchspot.errors import InputError
from torchspot.io.labels import read_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import TABLES, canonical
from torchspot.io.recordings import open_recording
from torchspot.io.table import open_table
from torchspot.recording import Recording

LISTING = {"file", "label"}


def listed_sources(names: Sequence[str], options: ReadOptions) -> list[str]:
    """Return each recording once. A label table stands for the recordings that it lists."""
    sources: dict[Path, str] = {}
    for name in names:
        paths = [Path(name)]
        if _lists_recordings(Path(name)):
            files = read_labels(name, overlaps=True, check_recordings=False, options=options)
            paths = [file.path for file in files]
        for path in paths:
            sources.setdefault(canonical(path), str(path))
    return list(sources.values())


def listed_tracks(names: Sequence[str], options: ReadOptions) -> dict[Path, Path]:
    """Return the tracks that label tables among the inputs give their recordings."""
    return {
        file.path: file.tracks
        for name in names
        if _lists_recordings(Path(name))
        for file in read_labels(name, overlaps=True, check_recordings=False, options=options)
        if file.tracks
    }


def with_tracks(recording: Recording, tracks: Path | None, options: ReadOptions) -> Recording:
    """Pair a video with its table of tracks, if it has one."""
    if tracks is None:
        return recording
    from torchspot.hits.footage import Footage

    return Footage(recording, open_recording(tracks, options=options))


def _lists_recordings(path: Path) -> bool:
    if path.suffix.lower() not in TABLES:
        return False
    try:
        with open_table(path, LISTING.issubset, numeric=True) as table:
            return LISTING.issubset(table.keys)
    except InputError:
        return False  # Reading it as a recording will name the cause.
