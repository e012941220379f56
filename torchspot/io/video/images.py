"""Folders of images, a file a frame."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from torchspot.errors import DamagedRecordingError, InputError
from torchspot.io.frames import Frame, fitted_size, gather
from torchspot.io.paths import IMAGES, entries
from torchspot.io.video.depth import narrowing
from torchspot.recording import Chunk, Recording


class ImageRecording(Recording):
    """A folder's images in natural order, all grey or all RGB and sized like the first."""

    kind, timed_by = "video", "--fps"

    def __init__(self, folder: Path, fps: float | None = None) -> None:
        self.name, self.fps, self.timed = str(folder), fps, fps is not None
        self.paths = entries(folder, IMAGES)
        if not self.paths:
            raise InputError(
                f"{folder} holds no images. Name a folder of frames, or recordings one by one."
            )

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        return gather(self.frames_from(0, max_side))

    def frame_count(self) -> int:
        return len(self.paths)

    def frames_from(self, first: int, max_side: int | None = None) -> Iterator[Frame]:
        """Yield the frames one by one, from a frame on."""
        mode, size, narrow, damaged = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH, None, None, []
        for number, path in enumerate(self.paths):
            if size and number < first:  # The first image sets the size and the depth of all.
                continue
            try:
                # imread cannot open every name on Windows.
                image = cv2.imdecode(np.fromfile(path, np.uint8), mode)
            except (OSError, cv2.error):
                image = None
            if image is None:
                damaged.append(f"{path.name} (frame {number})")
                continue
            if image.dtype not in (np.uint8, np.uint16):
                raise InputError(
                    f"{path} holds {image.dtype} pixels, whose range is unknown. Save the images "
                    "with 8 bits, or with 16 for depth in millimetres."
                )
            if image.dtype == np.uint16 and image.ndim == 2:
                narrow = narrow or narrowing(image)
                image = narrow(image)
            elif image.dtype == np.uint16:
                image = (image // 256).astype(np.uint8)
            if size is None:
                size = fitted_size(image.shape[1], image.shape[0], max_side)
                mode = cv2.IMREAD_ANYDEPTH if image.ndim == 2 else cv2.IMREAD_COLOR
            if number >= first:
                yield Frame(number, number / self.fps if self.fps else None, to_rgb(image, size))
        if damaged:
            raise DamagedRecordingError(
                f"{self.name}: {len(damaged)} of its images cannot be read, first {damaged[0]}. "
                "Replace them."
            )


def to_rgb(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return an OpenCV image at `(width, height)`, in RGB unless it is grey."""
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
