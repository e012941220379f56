"""Front ends by name. `--features`, settings, checkpoints and `train`'s choice all follow it."""

from collections.abc import Collection, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from torchspot.errors import InputError

if TYPE_CHECKING:
    from torchspot.frontends.base import FrontEnd


class _Row(NamedTuple):
    frontend: "type[FrontEnd] | str"
    reads: Collection[str]


_ROWS: dict[str, _Row] = {}


def register(kind: str, frontend: "type[FrontEnd] | str", reads: Collection[str] = ()) -> None:
    """Make a front end known by the name `kind`.

    `frontend` is its class, or `"module:Class"` to import it only when it is needed. `train`
    considers it for the kinds of recording in `reads`, such as `["signal"]`, as far as it `suits`.
    """
    _ROWS[kind] = _Row(frontend, reads)


# Of those that suit equally well, the earlier is the first guess.
register("hand", "torchspot.frontends.hand:HandFrontEnd", ["video"])
register("subject", "torchspot.frontends.subject:SubjectFrontEnd", ["video"])
register("motion", "torchspot.frontends.motion:MotionFrontEnd", ["video"])
register("mask", "torchspot.frontends.mask:MaskFrontEnd", ["video"])
register("players", "torchspot.frontends.players:PlayersFrontEnd")
register("path", "torchspot.frontends.path:PathFrontEnd", ["tracks", "signal", "pose"])
register("pose", "torchspot.frontends.pose:PoseFrontEnd", ["pose", "signal", "tracks"])
register("signal", "torchspot.frontends.signal:SignalFrontEnd", ["signal", "tracks"])


def kinds(reading: str | None = None) -> list[str]:
    """Return the names of all front ends, or of those that read one kind of recording.

    >>> kinds("video")
    ['hand', 'subject', 'motion', 'mask']
    """
    return [kind for kind, row in _ROWS.items() if reading is None or reading in row.reads]


def checked_kind(kind: str) -> str:
    """Return a name that is registered."""
    if kind not in _ROWS:
        raise InputError(f"There is no front end {kind!r}. There are: {', '.join(_ROWS)}.")
    return kind


def frontend_class(kind: str) -> "type[FrontEnd]":
    """Return the class of a front end, importing it if need be."""
    frontend = _ROWS[checked_kind(kind)].frontend
    if not isinstance(frontend, str):
        return frontend
    module, _, name = frontend.partition(":")
    return getattr(import_module(module), name)


def frontend_settings() -> set[str]:
    """Return the names of the settings that any front end takes."""
    return {name for kind in _ROWS for name in frontend_class(kind).settings}


def make_frontend(kind: str, settings: Mapping[str, Any]) -> "FrontEnd":
    """Construct a front end to be fitted, with those of a model's `settings` that it takes."""
    taken = frontend_class(kind).settings.items()
    return restore_frontend(kind, **{to: settings[name] for name, to in taken if name in settings})


def restore_frontend(kind: str, **config: Any) -> "FrontEnd":
    """Construct a front end from its `config`, to take its `state_dict`."""
    frontend = frontend_class(kind)(**config)
    frontend.kind = kind
    return frontend
