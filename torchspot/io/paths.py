"""Finding and ordering input files."""

import re
from pathlib import Path

from torchspot.errors import InputError

TABLES = {".csv", ".tsv", ".txt"}
ARRAYS = {".npy", ".npz"}
IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".flv"}
VIDEOS |= {".ts", ".mts", ".m2ts", ".3gp", ".ogv", ".gif", ".mxf", ".h264"}


def natural_key(name: str) -> list[str | int]:
    """Return a sort key that compares runs of digits as numbers.

    >>> sorted(["a10", "a2"], key=natural_key)
    ['a2', 'a10']
    """
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def entries(folder: Path) -> list[Path]:
    """Return what a folder holds in natural order, without hidden files."""
    try:
        visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    except OSError as error:
        raise unreadable(folder, error) from error
    return sorted(visible, key=lambda path: natural_key(path.name))


def canonical(path: Path) -> Path:
    """Return one absolute spelling of a path. A link keeps its own name, which tells its format."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def unreadable(path: Path | str, error: OSError) -> InputError:
    """Return the error for a file that the system refuses to open."""
    return InputError(f"{path} cannot be read: {error.strerror}. Check the path.")
