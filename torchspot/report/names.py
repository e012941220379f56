"""Files' names as pages and pictures show them, which gives away no folder needlessly."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from torchspot.io.paths import canonical


def short_names(names: Sequence[str]) -> list[str]:
    """Return each file's name, with only as many folders as tell it from the others.

    >>> short_names(["/home/ann/a/x.mp4", "/home/ann/b/x.mp4", "/home/ann/y.mp4"])
    ['a/x.mp4', 'b/x.mp4', 'y.mp4']
    """
    paths = [PurePath(name).parts for name in names]
    tails = Counter(parts[n:] for parts in set(paths) for n in range(len(parts)))
    distinct = (
        next((parts[n:] for n in reversed(range(len(parts))) if tails[parts[n:]] == 1), parts)
        for parts in paths
    )
    return [PurePath(*parts).as_posix() if parts else "" for parts in distinct]


def without_folders(message: str, paths: Sequence[Path]) -> str:
    """Return a message that gives away no folder of these files.

    >>> without_folders("/home/ann/a.mp4 is damaged.", [Path("/home/ann/a.mp4")])
    'a.mp4 is damaged.'
    """
    spellings = {
        str(way): path.name for path in paths for way in (path, path.absolute(), canonical(path))
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        message = message.replace(spelling, spellings[spelling])
    return message
