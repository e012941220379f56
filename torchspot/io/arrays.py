"""Recordings saved by NumPy."""

from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from torchspot.errors import InputError
from torchspot.io.paths import check_size
from torchspot.recording import ArrayRecording

MAX_ARCHIVE_BYTES = 1 << 32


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
    recording = ArrayRecording(frames, fps=fps, times=times, name=str(path))
    if recording.times is not None:
        recording.times = recording.times - recording.times[:1]
    elif own_fps is not None:
        recording.times = np.arange(len(frames)) / own_fps.item()
    return recording
