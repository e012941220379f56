"""Front ends by name."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.recording import Recording

KINDS = ("hand", "motion", "mask", "pose", "signal")


def make_frontend(kind: str, **config: Any) -> FrontEnd:
    """Construct a built-in front end."""
    if kind not in KINDS:
        raise InputError(f"There is no front end {kind!r}. There are: {', '.join(KINDS)}.")
    module = import_module(f"torchspot.frontends.{kind}")
    return getattr(module, f"{kind.title()}FrontEnd")(**config)


def suitable_kinds(recordings: Sequence[Recording]) -> list[str]:
    """Return the kinds of front end that suit the recordings, best guess first."""
    filled = (recording for recording in recordings if recording.frame_count() != 0)
    if (first := next(filled, None)) is None:
        raise InputError("The recordings hold no frames.")
    if first.kind != "video":
        return ["pose" if first.kind == "pose" else "signal"]
    from torchspot.frontends.choice import video_kinds

    return video_kinds(recordings)
