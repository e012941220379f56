"""Which detector suits a user's recordings, labels and settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.spotter import GestureSpotter
from torchspot.hits.detector import HitDetector
from torchspot.hits.glimpse import shows_two_players
from torchspot.hits.settings import HitSettings
from torchspot.layers import instant_labels
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.settings import DetectorSettings
from torchspot.recording import Recording

RACKET_SETTINGS = HitSettings.model_fields.keys() - GestureSettings.model_fields.keys()


def new_model(
    recordings: Sequence[Recording],
    labels: Sequence[Sequence[Event]],
    fps: float | None,
    settings: Mapping[str, Any],
) -> Detector:
    """Return an unfitted `HitDetector` for racket sport, and else a `GestureSpotter`."""
    model_class = HitDetector if racket_reason(recordings, labels, settings) else GestureSpotter
    # Checking first refuses a setting that is named like an argument, such as `fps`.
    model_class.settings_type.checked(dict(settings))
    return model_class(fps, **settings)


def racket_reason(
    recordings: Sequence[Recording], labels: Sequence[Sequence[Event]], settings: Mapping[str, Any]
) -> str | None:
    """Say why this is taken for racket sport, if it is."""
    events = [event for own in labels for event in own if not event.is_marker]
    given = DetectorSettings.checked({"kinds": settings.get("kinds", {})}).kinds
    instants = instant_labels(labels) - {*given} | {x for x in given if given[x] == "instant"}
    preset, features = settings.get("preset"), settings.get("features")
    intervals = {event.label for event in events} - instants
    if (preset == "pers" and not instants) or (preset == "morguet-lang" and not intervals):
        raise InputError(
            f"The preset {preset} does not suit these labels: morguet-lang learns from intervals, "
            "and pers from instants, which last a single frame."
        )
    if features or preset:
        return "the settings ask for it" if features == "players" or preset == "pers" else None
    if own := RACKET_SETTINGS & settings.keys():
        return f"the setting {min(own)} is given"
    named = any(event.actor for event in events)
    if any(recording.given_tracks is not None for recording in recordings) and (named or instants):
        return "the video comes with tracks"
    if not instants:
        return None
    first = recordings[0]
    if first.kind == "tracks":
        return "the labels are instants on tracks"
    if first.kind == "video" and not named:
        moments = [event.start_frame for event in labels[0] if not event.is_marker]
        has_players = shows_two_players(first, min(moments, default=0))
        return "the labels are instants where two players move about" if has_players else None
    lacks_actors = first.actors is None and first.channels is None
    # An array `(time, players, 2)` looks like one pose.
    is_scene = first.kind == "video" or (
        first.kind == "pose" and len(first.frame_shape() or ()) == 2
    )
    return (
        "the labels are instants by named players" if named and lacks_actors and is_scene else None
    )
