"""Which files in a folder are recordings, among the labels, notes and pictures beside them."""

import re
from collections import Counter
from pathlib import Path

from torchspot.errors import InputError, listed, warn
from torchspot.io.labels.signs import is_labels
from torchspot.io.options import ReadOptions
from torchspot.io.paths import (
    ARRAYS,
    IMAGES,
    RECORDINGS,
    TABLES,
    TEXTS,
    VIDEOS,
    entries,
    read_start,
)
from torchspot.io.tables.head import holds_values

LEAST_FRAMES = 10
"""Fewer images than this beside recordings are pictures of something else."""


def recordings_in(folder: Path, images: bool, options: ReadOptions) -> list[Path]:
    """Return the recordings directly in a folder, for a model that reads `images` or numbers.

    A folder of frames is its own only recording. One of labels or of `<label>/<clip>` has none.
    """
    paths = entries(folder)
    stems = Counter(path.stem for path in paths)
    others = [
        path
        for path in paths
        if (path.is_dir() or path.suffix.lower() in RECORDINGS)
        and not is_labels(path, stems[path.stem] > 1 or options.recording is not None)
    ]
    own = [path for path in others if _is_recording(path, images)]
    if _is_frames(paths, len(own)) and (images or not own):
        return [folder]
    about_others = {path for path in paths if path.suffix == ".eaf" and stems[path.stem] == 1}
    unread = [path.name for path in sorted(set(others) - set(own) | about_others)]
    named = listed(unread)
    wanted = "videos, arrays and folders of frames" if images else "tables and arrays of numbers"
    if own and unread:
        warn(f"{folder}: the model reads the {wanted} directly in it, and passes over {named}.")
    elif not own and any(_is_recording(path, not images) for path in others if path.is_file()):
        raise InputError(f"{folder} holds {named}, but the model reads {wanted}.")
    return own


def _is_frames(paths: list[Path], recordings: int) -> bool:
    videos = {path.stem for path in paths if path.suffix.lower() in VIDEOS}
    frames = sum(path.suffix.lower() in IMAGES and path.stem not in videos for path in paths)
    return frames >= (max(recordings, LEAST_FRAMES) if recordings else 1)


def _is_recording(path: Path, images: bool) -> bool:
    suffix = path.suffix.lower()
    if path.is_dir():
        inside = entries(path) if images else []
        return _is_frames(inside, sum(one.suffix.lower() in VIDEOS for one in inside))
    if suffix in TEXTS and not images:  # It may be notes.
        start = read_start(path).decode("utf-8-sig", "replace")
        has_digits = len(re.findall(r"\d", start)) > len(re.findall("[A-Za-z]", start)) / 2
        return has_digits and any(map(holds_values, start.splitlines()))
    return suffix in ARRAYS | (VIDEOS if images else TABLES)
