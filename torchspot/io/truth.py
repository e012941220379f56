"""The true events of given recordings."""

from collections.abc import Sequence
from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels import LabelledFile, read_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import canonical
from torchspot.io.recordings import timeline
from torchspot.io.sources import listed_sources


def read_truths(
    recordings: Sequence[str], inputs: Sequence[str], truth: Path | None, options: ReadOptions
) -> list[list[Event] | None]:
    """Return each recording's events, or None, from `truth` or else the tables among `inputs`."""
    tables = [truth] if truth else [Path(name) for name in inputs if _is_table(name, options)]
    files = {canonical(file.path): file.events for path in tables for file in _read(path, options)}
    truths = [files.get(canonical(Path(name))) for name in recordings]
    if truth and all(events is None for events in truths):
        raise InputError(
            f"{truth} has no row for {recordings[0]} or any other input. "
            "Make each `file` relative to the table's folder."
        )
    return truths


def _is_table(name: str, options: ReadOptions) -> bool:
    return listed_sources([name], options) != [str(Path(name))]


def _read(path: Path, options: ReadOptions) -> list[LabelledFile]:
    """Check labels against their recordings, unless one that is unreadable would cost them all."""
    files = read_labels(path, check_recordings=False, options=options)
    try:
        for file in files:
            timeline(file.path, options=options)
    except InputError:
        return files
    return read_labels(path, options=options)
