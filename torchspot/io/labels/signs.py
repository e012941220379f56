"""Telling files of labels from each other, and from recordings."""

import re
from pathlib import Path

from torchspot.errors import InputError
from torchspot.io.paths import TABLES, read_start
from torchspot.io.tables.table import open_table

SIGNS = {
    "elan": rb"<(\?xml|!DOCTYPE|ANNOTATION_DOCUMENT)",
    "webvtt": rb"WEBVTT",
    "label-studio": rb'(?s)(\[\s*\{.*"data|[\[{].*"(annotations|predictions))"\s*:',
    "e2e-spot": rb'(?s)[\[{].*"(events|num_frames)"\s*:',
    "audacity": rb"-?[\d.,]+\t-?[\d.,]+(\t[^\t\r\n]*)?\s*([\r\n]|$)",
    "boris": rb"(?is)(?=.*\bbehavior\b)(.*\bobservation.id\b|(?!.*\blabel\b).*\bstop\W+s\b)",
    "csv": rb'(?ims).*(^|[,;\t|])[ "]*label[ "]*([,;\t|\r]|$)',
}
"""What the start of a file looks like."""


def recognise(path: Path, start: bytes) -> str | None:
    """Return the format that a file's name and first bytes show, if any."""
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if path.suffix.lower() == ".eaf":
        return "elan"
    if not text and path.suffix.lower() == ".txt":
        return "audacity"
    return next((name for name, sign in SIGNS.items() if re.match(sign, text)), None)


def is_labels(path: Path, has_recording: bool = False) -> bool:
    """Return whether a file holds labels. Audacity's pass for a signal unless `has_recording`."""
    if path.suffix.lower() not in TABLES or not path.is_file():
        return path.suffix.lower() in (".eaf", ".json")
    try:
        if (form := recognise(path, read_start(path))) in ("audacity", "boris"):
            return form == "boris" or has_recording
        with open_table(path, _heads_labels, numeric=True) as table:
            return _heads_labels(table.keys)
    except InputError:
        return False  # Reading it as a recording will name the cause.


def _heads_labels(keys: list[str]) -> bool:
    # A signal may have a column of labels too.
    return "label" in keys and not {"file", "start_frame", "start_s"}.isdisjoint(keys)
