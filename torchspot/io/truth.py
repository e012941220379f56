"""The true events of given recordings."""

from pathlib import Path

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels import read_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import canonical
from torchspot.io.sources import Inputs


def read_truths(
    inputs: Inputs, truth: Path | None, options: ReadOptions
) -> list[list[Event] | None]:
    """Return each recording's events, or None, from `truth` or else the labels among `inputs`."""
    tables = [truth] if truth else inputs.listings
    files = {
        canonical(file.path): file.events
        for path in tables
        for file in read_labels(path, check_recordings="readable", options=options)
    }
    truths = [files.get(canonical(Path(name))) for name in inputs.names]
    if truth and all(events is None for events in truths):
        raise InputError(
            f"{truth} has no row for {inputs.names[0]} or any other input. "
            "Make each `file` relative to the table's folder."
        )
    return truths


def with_true_tracks(inputs: Inputs, truth: Path, options: ReadOptions) -> Inputs:
    """Give recordings that have no tracks those that `truth` names for them."""
    files = read_labels(truth, check_recordings=False, options=options)
    named = {canonical(file.path): file.tracks for file in files if file.tracks}
    return inputs._replace(tracks=named | inputs.tracks)
