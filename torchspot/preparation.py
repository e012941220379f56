"""From labelled files and a file of settings to what `fit` needs."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from torchspot.errors import InputError
from torchspot.io.labels.reader import read_labels
from torchspot.io.labels.types import LabelledFile
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording
from torchspot.io.sources import with_tracks
from torchspot.recording import Recording


def read_settings(path: Path | None, **given: Any) -> dict[str, Any]:
    """Return the settings in a TOML file, overruled by those `given` that are not None."""
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    return settings | {name: value for name, value in given.items() if value is not None}


def read_examples(
    labels: Path, options: ReadOptions, settings: Mapping[str, Any]
) -> list[LabelledFile]:
    """Read labels to learn from. Where settings say what may overlap, training checks that."""
    overlaps = any(name.partition(".")[0] in ("kinds", "layers") for name in settings)
    if not (files := read_labels(labels, overlaps=overlaps, options=options)):
        raise InputError(f"{labels} lists no recordings. Add a row for each gesture.")
    return files


def read_tables(
    tables: Iterable[Path], options: ReadOptions, settings: Mapping[str, Any]
) -> list[LabelledFile]:
    """Join several `read_examples`. Each says what is background, so none may share a recording."""
    found: dict[Path, tuple[Path, LabelledFile]] = {}
    for table in tables:
        for file in read_examples(table, options, settings):
            first, known = found.setdefault(file.path, (table, file))
            if known != file:
                raise InputError(
                    f"{first} and {table} label {file.path} differently. Put its rows in one table."
                )
    return [file for _, file in found.values()]


def open_all(files: Iterable[LabelledFile], options: ReadOptions) -> list[Recording]:
    """Open the recording of each labelled file, with its tracks if it has any."""
    return [with_tracks(open_recording(f.path, options=options), f.tracks, options) for f in files]


def paths_of(files: Iterable[LabelledFile]) -> list[Path]:
    """Return all that `open_all` reads, and that no output may replace."""
    return [path for file in files for path in (file.path, file.tracks) if path]
