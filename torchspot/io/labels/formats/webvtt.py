"""WebVTT subtitles, which show events in any video player."""

import html
import re
from collections.abc import Sequence

from torchspot.io.labels.export import Export, milliseconds


def write(exports: Sequence[Export]) -> str:
    """Return a cue for each event, with its actor as the voice."""
    cues = ["WEBVTT\n"]
    for event, *span in exports[0].spans():
        if not event.is_marker:
            start, stop = map(_timestamp, milliseconds(*span))
            voice = f"<v {_escaped(event.actor)}>" if event.actor else ""
            cues.append(f"{start} --> {stop}\n{voice}{_escaped(event.label)}\n")
    return "\n".join(cues)


def _timestamp(ms: int) -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"


def _escaped(text: str) -> str:
    # A blank line would end the cue.
    return re.sub(r"[\r\n]", lambda match: f"&#{ord(match[0])};", html.escape(text, quote=False))
