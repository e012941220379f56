"""From a command's inputs to a session."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from torchspot.errors import InputError
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.frontends.registry import kinds
from torchspot.io.atomic import check_output
from torchspot.io.labels.reader import read_labels
from torchspot.io.live import is_live
from torchspot.io.options import ReadOptions
from torchspot.io.paths import IMAGES, VIDEOS, canonical, entries
from torchspot.io.recordings import open_recording
from torchspot.io.sources import listed_inputs, with_tracks
from torchspot.labelling.session import Session
from torchspot.labelling.table import check_name
from torchspot.models import new_model
from torchspot.pipeline.detector import Detector
from torchspot.spotting import inputs_for


def open_session(
    given: Sequence[str],
    out: Path,
    tracks: Path | None,
    options: ReadOptions,
    settings: Mapping[str, Any],
    device: torch.device,
    model: Detector | None = None,
) -> Session:
    """Open recordings, their folders or labels that list them. Refuse what cannot be trained on."""
    if any(map(is_live, given)):
        raise InputError("A live source cannot be labelled. Record it to a file first.")
    check_name(out)
    if model:
        inputs, settings = inputs_for(model, given, tracks, options), _like(model) | dict(settings)
    else:
        images = any(_holds_images(path) for path in map(Path, given) if path.is_dir())
        inputs = listed_inputs(given, tracks, options, images=images)
    check_output(out, [*inputs.names, *inputs.tracks.values()])
    listed = {}
    if out.exists() and out.stat().st_size:
        files = read_labels(out, overlaps=True, check_recordings=False, options=options)
        listed = {file.path: file.tracks for file in files}
    recordings = []
    for name in inputs.names:
        own = inputs.tracks_of(name) or listed.get(canonical(Path(name)))
        recordings.append(with_tracks(open_recording(name, options=options), own, options))
    if other := next((one for one in recordings if one.kind != recordings[0].kind), None):
        raise InputError(
            f"{recordings[0].name} is {recordings[0].kind}, but {other.name} is {other.kind}. "
            "One model reads one kind, so label them apart."
        )
    new_model(recordings, [[] for _ in recordings], None, settings)  # Refuses a bad setting early.
    session = Session(recordings, out, options, settings, device, is_review=model is not None)
    view = model.frontend.view if model and isinstance(model.frontend, PlayersFrontEnd) else None
    if view and any(one.given_tracks is None for one in recordings):
        session.names_ends = view.ends
    return session


def _like(model: Detector) -> dict[str, Any]:
    """Return the settings with which a new model sees what this one does."""
    frontend = model.frontend
    if frontend.kind not in kinds():
        return {}
    settings = model.settings.model_dump(include={*frontend.settings}, exclude_defaults=True)
    if isinstance(frontend, PlayersFrontEnd) and frontend.view:
        settings["players"] = frontend.view.players
    return settings | {"features": frontend.kind}


def _holds_images(folder: Path) -> bool:
    """Whether a folder is about video, and not about tables with a plot or two beside them."""
    paths = entries(folder)
    frames = [path for path in paths if path.suffix.lower() in IMAGES]
    inner = (entries(path, IMAGES) for path in paths if path.is_dir())
    return bool(entries(folder, VIDEOS)) or max(map(len, [frames, *inner])) > len(paths) / 2 + 2
