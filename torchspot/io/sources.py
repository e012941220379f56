"""Which recordings a list of inputs means."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torchspot.errors import InputError, untimed
from torchspot.io.folders import recordings_in
from torchspot.io.labels.reader import label_files, read_labels
from torchspot.io.labels.signs import is_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import canonical, exists
from torchspot.io.recordings import open_recording
from torchspot.recording import Recording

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


def listed_inputs(
    given: Sequence[str], tracks: Path | None, options: ReadOptions, *, images: bool
) -> Inputs:
    """Let labels and folders stand for their recordings. `tracks` are those of the only one.

    Of a folder, only those count that suit a model which reads `images`, or one that does not.
    """
    names: dict[Path, str] = {}
    tables: dict[Path, Path] = {}
    listings = []
    for path in map(Path, given):
        if recordings := _recordings(path, images, options):
            for recording in recordings:
                names.setdefault(canonical(recording), str(recording))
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
    from torchspot.tracking.footage import Footage

    return Footage(recording, open_recording(tracks, options=options))


def check_timed(recording: Recording, rate: float) -> None:
    """Refuse a recording with no time, which need not have the `rate` of a model's training."""
    if not recording.timed:
        raise untimed(recording.name, f"; the model was trained at {rate:g}")


def _recordings(path: Path, images: bool, options: ReadOptions) -> list[Path]:
    """Return the recordings that a path is or holds, which for labels are none."""
    if exists(path) and path.is_dir():
        return recordings_in(path, images, options)
    return [] if is_labels(path) else [path]
