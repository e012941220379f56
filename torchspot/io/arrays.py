"""Recordings saved by NumPy."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from torchspot.errors import InputError
from torchspot.io.paths import check_size
from torchspot.recording import ArrayRecording, Chunk

MAX_ARCHIVE_BYTES = 1 << 32


class _MappedRecording(ArrayRecording):
    """Hands back the pages that it has read, which would otherwise count as memory in use."""

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        mapping = getattr(self.frames, "_mmap", None)
        for chunk in super().chunks(max_side):
            if hasattr(mapping, "madvise"):
                mapping.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]
            yield chunk


def open_array(path: Path, fps: float | None) -> ArrayRecording:
    """Map an `.npy` file, or load an `.npz` file with its `times` or `fps`."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = {"frames": loaded}
        else:
            with loaded:
                unpacked = sum(entry.file_size for entry in loaded.zip.infolist())
                check_size(path, MAX_ARCHIVE_BYTES, unpacked)
                arrays = dict(loaded)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, BadZipFile, ZlibError) as error:
        raise InputError(
            f"{path} is no whole NumPy array of numbers. Save it again with numpy.save."
        ) from error
    times, own_fps = arrays.pop("times", None), arrays.pop("fps", None)
    if "frames" not in arrays and len(arrays) != 1:
        raise InputError(f"{path} holds the arrays {list(arrays)}. Name the recording 'frames'.")
    frames = arrays["frames"] if "frames" in arrays else arrays.popitem()[1]
    for array in (frames, times, own_fps):
        if array is not None and np.asarray(array).dtype.kind not in "buif":
            raise InputError(f"{path} holds more than plain numbers. Save it as numeric arrays.")
    if own_fps is not None and not (own_fps.size == 1 and 0 < own_fps.item() < np.inf):
        raise InputError(f"{path}: 'fps' is {own_fps}. Make it one positive number.")
    rate = fps if own_fps is None else own_fps.item()
    recording = _MappedRecording(frames, fps=rate, times=times, name=str(path))
    recording.timed_by = "--fps" if own_fps is None else "the array 'fps'"
    if recording.times is not None and len(frames):
        recording.origin_s, recording.timed_by = float(recording.times[0]), "the array 'times'"
        recording.times = recording.times - recording.origin_s
    elif own_fps is not None:
        recording.times = np.arange(len(frames)) / own_fps.item()
    return recording
