"""Outputs that are written whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from torchspot.errors import InputError


@contextmanager
def atomic_path(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path with the same name, which replaces `path` if the block succeeds."""
    path = Path(path)
    check_output(path)
    device, target = is_device(path), path.resolve()
    with _writing(path):
        if not device:
            target.parent.mkdir(parents=True, exist_ok=True)
        # A file in a temporary folder gets normal permissions; a temporary file would not.
        with TemporaryDirectory(prefix=".", dir=None if device else target.parent) as folder:
            temporary = Path(folder, path.name)
            yield temporary
            if device:
                with temporary.open("rb") as source, path.open("ab") as sink:
                    shutil.copyfileobj(source, sink)
            else:
                if target.exists():
                    shutil.copymode(target, temporary)
                temporary.replace(target)


def write(path: Path | str, content: str | bytes) -> None:
    """Write a whole file. Text is UTF-8, and keeps its line ends."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(encoded(content) if isinstance(content, str) else content)


def encoded(text: str) -> bytes:
    """Return UTF-8. A file's name may hold bytes that are no text, and those are spelt out."""
    return text.encode("utf-8", "backslashreplace")


def append(path: Path, data: bytes) -> None:
    """Add to a file. Where the disk cannot take it all, the file stays as it was."""
    with _writing(path), path.open("ab", buffering=0) as file:
        size, rest = file.tell(), memoryview(data)
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(size)
            raise


def create(path: Path) -> bool:
    """Make an empty file and return True, unless there is one. Of two processes, one succeeds."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            return True
    return False


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process holds this lock on a file, and hold it."""
    from filelock import FileLock

    lock = path.with_name(f".{path.name}.lock")
    with _writing(path), FileLock(lock):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows deletes no open file.
                lock.unlink()


def check_output(path: Path | str, inputs: Iterable[Path | str] = ()) -> None:
    """Refuse an output that is one of the inputs, a folder or unwritable, before any long work."""
    path = Path(path)
    with _writing(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.is_file() and any(Path(one).exists() and path.samefile(one) for one in inputs):
            raise InputError(f"{path} is also an input and would be lost. Choose another output.")
        if path.exists() and not os.access(path, os.W_OK):
            raise _unwritable(path, "it is read-only")
        if not is_device(path):
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
                raise _unwritable(path, f"{folder} is no writable folder")


def is_device(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or a name for an open stream."""
    # /dev/stdout looks like a regular file when the shell redirects it to one.
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from error


def _unwritable(path: Path, cause: str) -> InputError:
    return InputError(f"{path} cannot be written: {cause}. Choose another output.")
