"""Finding, ordering and reading input files."""

import io
import os
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO

from torchspot.errors import InputError

TEXTS = {".txt", ".log", ".dat"}
"""These may hold a table, or anything else."""

TABLES = {".csv", ".tsv"} | TEXTS
ARRAYS = {".npy", ".npz"}
IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".flv"}
VIDEOS |= {".ts", ".mts", ".m2ts", ".3gp", ".ogv", ".gif", ".mxf", ".y4m", ".ivf", ".vob", ".asf"}
VIDEOS |= {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".m2v", ".obu"}
RECORDINGS = TABLES | ARRAYS | VIDEOS

DECIMAL = r"(?<!\d\.)(?<!\d)\d+\.\d+(?!\.?\d)"
"""A number with a fraction, but no part of a date such as 2024.1.15."""

MAX_TABLE_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 1 << 27
"""XML and JSON take many times their size in memory."""


def natural_key(name: str, number: str = r"\d+") -> list[str | Decimal]:
    """Return a sort key that compares runs of digits, or what else `number` matches, by value.

    >>> sorted(["a10", "a2"], key=natural_key)
    ['a2', 'a10']
    """
    parts = re.split(f"({number})", name.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def entries(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Return what a folder holds in natural order, without hidden files or other `suffixes`."""
    try:
        paths = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    except OSError as error:
        raise unreadable(folder, error) from error
    paths = [path for path in paths if suffixes is None or path.suffix.lower() in suffixes]
    # Decimals are written with equal lengths, or else without trailing zeros. So 1.10 beside
    # 1.9 is the tenth of a series, while 1.05, 1.1 and 1.15 are fractions.
    decimals = (number for path in paths for number in re.findall(DECIMAL, path.name))
    series = any(re.search(r"\.\d+0$", number) for number in decimals)
    number = r"\d+" if series else rf"{DECIMAL}|\d+"
    return sorted(paths, key=lambda path: natural_key(path.name, number))


def canonical(path: Path) -> Path:
    """Return one absolute spelling of a path. A link keeps its own name, which tells its format."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def bare(path: Path) -> Path:
    """Return a recording's path without its ending."""
    return path.with_suffix("") if path.suffix.lower() in RECORDINGS else path


def exists(path: Path | str) -> bool:
    """Return whether a path exists. A name that the system refuses does not."""
    return os.path.exists(path)  # noqa: PTH110


def check_size(path: Path, limit: int, size: int = 0) -> None:
    """Refuse a file that holds more than `limit` bytes, on disk or as its unpacked `size`."""
    if max(size, path.stat().st_size if exists(path) else 0) > limit:
        raise InputError(f"{path} holds more than the limit of {limit >> 20} MiB. Split it.")


def open_binary(path: Path) -> BinaryIO:
    """Open a file to read, or say why the system refuses."""
    try:
        return path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error


def text_lines(file: BinaryIO, name: str) -> Iterator[str]:
    """Yield the lines of a UTF-8 file as they arrive."""
    try:
        with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
            yield from text
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


def read_start(path: Path, size: int = 4096) -> bytes:
    """Return a file's first bytes."""
    with open_binary(path) as file:
        return file.read(size)


def read_bytes(path: Path, limit: int) -> bytes:
    """Return a whole file or pipe of at most `limit` bytes."""
    check_size(path, limit)
    content = read_start(path, path.stat().st_size if path.is_file() else limit + 1)
    check_size(path, limit, len(content))
    return content


def unreadable(path: Path | str, error: OSError) -> InputError:
    """Return the error for a file that the system refuses to open."""
    return InputError(f"{path} cannot be read: {error.strerror}. Check the path.")
