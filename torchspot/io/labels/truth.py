"""The true events of given recordings."""

from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels.reader import read_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import canonical
from torchspot.io.sources import Inputs


def read_truths(
    inputs: Inputs, truth: Path | None, options: ReadOptions
) -> tuple[Inputs, dict[str, list[Event] | None]]:
    """Read `truth`, or else the labels among `inputs`.

    Returns the inputs, with the tracks that it names for those that have none, and each one's
    events or None.
    """
    files = {
        canonical(file.path): file
        for path in ([truth] if truth else inputs.listings)
        for file in read_labels(path, check_recordings="readable", options=options)
    }
    listed = {name: files.get(canonical(Path(name))) for name in inputs.names}
    if truth and not any(listed.values()):
        raise InputError(
            f"{truth} has no row for {inputs.names[0]} or any other input. "
            "Make each `file` relative to the table's folder."
        )
    tracks = {path: file.tracks for path, file in files.items() if file.tracks}
    truths = {name: file.events if file else None for name, file in listed.items()}
    return inputs._replace(tracks=tracks | inputs.tracks), truths
