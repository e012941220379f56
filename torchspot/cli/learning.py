"""What the commands that learn from labels share."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

if TYPE_CHECKING:
    from torchspot.detection.base import Detector
    from torchspot.io.labels import LabelledFile
    from torchspot.recording import Recording

Labels = Annotated[Path, typer.Argument(help="A label table, or a folder of LABEL/CLIP files.")]
Features = Annotated[
    str | None, typer.Option(help="hand, motion, mask, pose or signal.", show_default="chosen")
]
Preset = Annotated[
    str | None, typer.Option(help="A paper's method: morguet-lang, or for hits pers.")
]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]
MaxDelay = Annotated[float | None, typer.Option(help="The most seconds from an end to its event.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same model on a CPU.")]


def read_settings(config: Path | None, **given: Any) -> dict[str, Any]:
    """Return the settings in a file, overruled by the options that were given."""
    settings = {} if config is None else read_toml(config)
    return settings | {name: value for name, value in given.items() if value is not None}


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or say why that fails."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error


def new_model(
    files: Sequence["LabelledFile"], fps: float | None, settings: dict[str, Any]
) -> "Detector":
    """Return an unfitted model of the kind that the labels call for: instants are hits."""
    if not files:
        raise InputError("The labels list no recordings. Add a row for each gesture.")
    if {event.length for file in files for event in file.events if not event.is_marker} == {1}:
        from torchspot.hits.detector import HitDetector
        from torchspot.hits.settings import HitSettings

        HitSettings.checked(settings)
        return HitDetector(fps, **settings)
    from torchspot.gestures.settings import GestureSettings
    from torchspot.gestures.spotter import GestureSpotter

    if settings.get("preset") == "pers":
        raise InputError("The preset pers finds instants. Give each label a single frame.")
    GestureSettings.checked(settings)
    return GestureSpotter(fps, **settings)


def open_all(files: Sequence["LabelledFile"], options: ReadOptions) -> list["Recording"]:
    """Open the recording of each labelled file, with its tracks if it has any."""
    from torchspot.io.recordings import open_recording
    from torchspot.io.sources import with_tracks

    return [with_tracks(open_recording(f.path, options=options), f.tracks, options) for f in files]
