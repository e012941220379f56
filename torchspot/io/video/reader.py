"""Reading video files."""

import os
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from torchspot.errors import DamagedRecordingError
from torchspot.io.background import in_background
from torchspot.io.frames import Frame, fitted_size, gather
from torchspot.io.video.depth import narrowing
from torchspot.io.video.index import VideoIndex, is_raw, open_video, read_index
from torchspot.io.video.packets import joined
from torchspot.io.video.seeking import has_unshown_packets, pictures_near
from torchspot.io.video.sound import Sound
from torchspot.recording import Chunk, Recording, Times, usual_fps

CHUNK_PIXELS = 1 << 28
"""Decoded for one chunk. It bounds how long the decoding thread takes to notice a stop."""

COPIED_PIXELS = 1 << 24
"""Copied for one chunk. The copies of several chunks wait at once."""

DECODERS = min(2 * (os.cpu_count() or 1) + 1, 16)
"""Frames in flight. They wait for each other, so one a core would leave cores idle."""

SHARED_SCALING = 1 << 20
"""A picture with fewer pixels is scaled in less time than it takes to wake threads."""

DEEP_GREY = ("gray16le", "gray16be")

Viewer = Callable[[av.VideoFrame], np.ndarray]


class VideoRecording(Recording):
    """A video file as a player shows it: RGB, upright, with square pixels and its own times.

    A raw stream has no times. It takes `fps`, or else the rate that its encoder noted, if any.
    """

    kind = "video"
    _copies: "_Copies | None" = None

    def __init__(self, path: Path | str, fps: float | None = None) -> None:
        self.path, self.name = Path(path), str(path)
        container, stream = open_video(self.path)
        with container:
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            self._pixels = max(1, stream.codec_context.width * stream.codec_context.height)
            self._codec = stream.codec_context.name
            self._tick, self._start = float(stream.time_base or 0), stream.start_time or 0
            self._opening_s = max(0, container.start_time or 0) / av.time_base
            self._raw_fps, self.timed, self.timed_by = None, True, "its timestamps"
            if is_raw(container):
                self._raw_fps = fps or float(stream.codec_context.framerate or 0) or None
                self.timed = self._raw_fps is not None
                self.timed_by = "--fps" if fps else "its encoder's note"

    @cached_property
    def fps(self) -> float | None:  # type: ignore[override]
        return self._raw_fps or (usual_fps(self._index.times) if self.timed else None)

    @property
    def times(self) -> Times | None:  # type: ignore[override]
        """Every frame's time in seconds, found without decoding."""
        return self._index.times if self.timed else None

    @property
    def origin_s(self) -> float:  # type: ignore[override]
        """The first frame's time on a player's clock, which begins with the sound if that leads."""
        return max(0.0, round(self._first_s - self._opening_s, 5))

    def frame_count(self) -> int:
        return len(self._index.times)

    def sound(self, container: av.container.InputContainer) -> Sound | None:
        """Return the first sound track of this file, opened anew, on the clock of its frames."""
        heard = next((one for one in container.streams.audio if one.codec_context), None)
        if heard is None:
            return None
        packets = joined(container, container.demux(heard), heard, [*self._index.shifts])
        return Sound(packets, heard, self._first_s)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        most = min(
            CHUNK_PIXELS // self._pixels, self._copies.most if self._copies else CHUNK_PIXELS
        )
        chunks = gather(self.frames(max_side), max(1, most), first=32)
        with closing(in_background(chunks, 2)) as batches:
            yield from chain.from_iterable(batches)

    @contextmanager
    def copying(self, max_side: int) -> Iterator[deque[Frame]]:
        """Give a queue that gets each frame once, at a size of its own, when it is first read."""
        most = COPIED_PIXELS // min(self._pixels, max_side**2)
        self._copies = _Copies(partial(self._viewer, max_side=max_side), most)
        try:
            yield self._copies.frames
        finally:
            self._copies = None

    @cached_property
    def _index(self) -> VideoIndex:
        return read_index(self.path, self._raw_fps)

    @property
    def _first_s(self) -> float:
        stamps = self._index.stamps
        return self._tick * (self._start if stamps is None else int(stamps[0]))

    def frames(
        self, max_side: int | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[Frame]:
        """Yield the frames one by one, or only those that the mask `wanted` marks."""
        times, show = self._index.times, None
        damage = [] if self._index.damage_s is None else [self._index.damage_s]
        expected = unshown = 0
        for slot, picture in self._pictures():
            if picture is None or picture.is_corrupt:
                damage.append(times[min(slot, len(times) - 1)])
            if picture is None:
                continue
            if self._codec == "vp8" or picture.interlaced_frame:
                # Reference pictures and second fields have packets but are no frames.
                unshown += 0 if damage else slot - expected
            elif slot > expected:
                damage.append(times[expected])
            expected = slot + 1
            show = show or self._viewer(picture, max_side)
            number, time = slot - unshown, times[slot] if self.timed else None
            if copies := self._copies:
                copies.add(number, time, picture)
            if wanted is None or wanted[number]:
                yield Frame(number, time, show(picture))
        # Without true timestamps, a packet that gives no picture may be mere padding.
        if expected < len(times) and self._index.stamps is not None and not unshown:
            damage.append(times[expected])
        if damage or not expected:
            first = min(damage, default=0)
            where = f"{first:.2f} s" if self.timed else f"frame {times.searchsorted(first)}"
            raise DamagedRecordingError(
                f"{self.name} is damaged or cut off at {where}. "
                "Copy it again, or re-encode what is left."
            )

    def frames_from(self, first: int, max_side: int | None = None) -> Iterator[Frame]:
        """Yield what `frames` does from a frame on, where possible without decoding all before."""
        show, previous = None, None
        pictures = () if self._hides_frames else pictures_near(self.path, self._index, first)
        for slot, picture in pictures:
            if not show and picture.interlaced_frame and previous == slot - 2:
                break  # Second fields have packets, so only counting from the start tells frames.
            if first <= (previous := slot) < self.frame_count():
                show = show or self._viewer(self._opening or picture, max_side)
                yield Frame(slot, self._index.times[slot] if self.timed else None, show(picture))
        if not show:
            yield from self.frames(max_side, np.arange(self.frame_count()) >= first)

    @cached_property
    def _hides_frames(self) -> bool:
        return self._codec == "vp8" and has_unshown_packets(self.path)

    @cached_property
    def _opening(self) -> av.VideoFrame | None:
        return next((picture for _, picture in self._decode("SLICE") if picture), None)

    def _viewer(self, first: av.VideoFrame, max_side: int | None) -> Viewer:
        """Return what turns each picture into an upright RGB image, sized like the first."""
        threads = 0 if self._pixels > SHARED_SCALING else 1
        convert = partial(VideoReformatter().reformat, interpolation="AREA", threads=threads)
        size = fitted_size(first.width * self._pixel_aspect, first.height, max_side)
        narrow = narrowing(first.to_ndarray()) if first.format.name in DEEP_GREY else None
        # The display matrix takes a pixel (x, y) to (ax + cy, bx + dy).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else struct.unpack_from("5i", matrix)
        turned = abs(b) > abs(a)
        down, across = (-1 if sign < 0 else 1 for sign in ((b, c) if turned else (d, a)))

        def show(picture: av.VideoFrame) -> np.ndarray:
            if narrow and picture.format.name in DEEP_GREY:
                picture = av.VideoFrame.from_ndarray(narrow(picture.to_ndarray()), "gray")
            image = convert(picture, *size, "rgb24").to_ndarray()
            return (image.swapaxes(0, 1) if turned else image)[::down, ::across]

        return show

    def _pictures(self) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """Yield each picture with its place in the index, and None for each packet that fails."""
        # Frame threads are fast, but an error takes good frames with it. So at the first sign
        # of trouble the file is read again without them.
        done = 0
        for slot, picture in self._decode("AUTO"):
            if picture is None or slot != done:
                break
            yield slot, picture
            done += 1
        if done < self.frame_count():
            yield from (item for item in self._decode("SLICE") if item[0] >= done)

    def _decode(self, threads: str) -> Iterator[tuple[int, av.VideoFrame | None]]:
        stamps, slot = self._index.stamps, 0
        container, stream = open_video(self.path)
        stream.codec_context.thread_type, stream.codec_context.thread_count = threads, DECODERS
        with container:
            for packet in _packets(container, stream):
                try:
                    pictures = stream.decode(packet)
                except av.FFmpegError:
                    if stamps is None:
                        yield slot, None
                        slot += 1
                    elif packet and packet.pts is not None:
                        yield max(slot, int(stamps.searchsorted(packet.pts))), None
                    continue
                for picture in pictures:
                    if stamps is not None and picture.pts is not None:
                        if not len(stamps) or picture.pts < stamps[0]:
                            continue
                        slot = max(slot, int(stamps.searchsorted(picture.pts)))
                    if slot < self.frame_count():
                        yield slot, picture
                    slot += 1


class _Copies:
    def __init__(self, viewer: Callable[[av.VideoFrame], Viewer], most: int) -> None:
        self.most = most  # The frames in a chunk.
        self.frames: deque[Frame] = deque()
        self._viewer, self._next = viewer, 0
        self._show: Viewer | None = None

    def add(self, number: int, time: float | None, picture: av.VideoFrame) -> None:
        if number >= self._next:  # A glance at the opening may have come before.
            self._show, self._next = self._show or self._viewer(picture), number + 1
            self.frames.append(Frame(number, time, self._show(picture)))


def _packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.Packet | None]:
    """Yield the packets that can be read, then None to drain the decoder."""
    with suppress(av.FFmpegError):  # The index has recorded this damage.
        packets = joined(container, container.demux(stream), stream, [])
        yield from (packet for packet in packets if packet.size)
    yield None
