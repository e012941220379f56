"""From labelled files and a file of settings to what `fit` needs."""

import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from torchspot.detection.base import Detector
from torchspot.errors import InputError
from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import has_instants
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.spotter import GestureSpotter
from torchspot.hits.detector import HitDetector
from torchspot.hits.settings import HitSettings
from torchspot.io.labels.reader import LabelledFile, read_labels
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


def read_examples(labels: Path, options: ReadOptions) -> list[LabelledFile]:
    """Read labels to learn from."""
    if not (files := read_labels(labels, options=options)):
        raise InputError(f"{labels} lists no recordings. Add a row for each gesture.")
    return files


def new_model(
    files: Sequence[LabelledFile], fps: float | None, settings: dict[str, Any]
) -> Detector:
    """Return an unfitted model of the kind that the labels call for: instants are hits."""
    # Checking first refuses a setting that is named like an argument, such as `fps`.
    if has_instants(Comparison(file.events, []) for file in files):
        HitSettings.checked(settings)
        return HitDetector(fps, **settings)
    if settings.get("preset") == "pers":
        raise InputError("The preset pers finds instants. Give each label a single frame.")
    GestureSettings.checked(settings)
    return GestureSpotter(fps, **settings)


def open_all(files: Iterable[LabelledFile], options: ReadOptions) -> list[Recording]:
    """Open the recording of each labelled file, with its tracks if it has any."""
    return [with_tracks(open_recording(f.path, options=options), f.tracks, options) for f in files]


def paths_of(files: Iterable[LabelledFile]) -> list[Path]:
    """Return all that `open_all` reads, and that no output may replace."""
    return [path for file in files for path in (file.path, file.tracks) if path]
